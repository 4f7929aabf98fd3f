"""The shape of a whole person in a portrait, and the light that the portrait already has."""

import math

import cv2
import numba
import numpy as np

from rtshadow.pipeline.geometry import Array

#: Directions around the view axis in which each pixel's horizon is stored.
AZIMUTHS = 16


def blur(image: Array, sigma: float) -> Array:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma, borderType=cv2.BORDER_REPLICATE)


def blur_within(image: Array, mask: Array, sigma: float) -> Array:
    """A blur that takes only from `mask`, and so also carries its values outward."""
    return blur(image * mask, sigma) / blur(mask, sigma).clip(1e-6)


def snap(mask: Array, rgb: Array) -> Array:
    """A soft mask moved onto the picture's own edges by a guided filter, then made crisper."""
    guide = rgb.astype(np.float32) / 255
    mean, level = blur(guide, 2.5), blur(mask, 2.5)
    products = (guide[..., None] * guide[..., None, :]).reshape(*mask.shape, 9)
    covariance = blur(products, 2.5).reshape(*mask.shape, 3, 3) - mean[..., None] * mean[..., None, :]
    shared = blur(guide * mask[..., None], 2.5) - mean * level[..., None]
    slope = np.linalg.solve(covariance + 1e-3 * np.eye(3, dtype=np.float32), shared[..., None])[..., 0]
    fitted = (blur(slope, 2.5) * guide).sum(-1) + blur(level - (slope * mean).sum(-1), 2.5)
    return ((fitted - 0.55) * 2.5 + 0.5).clip(0, 1)


def complete(depth: Array, normals: Array, person: Array, face: Array, size: float) -> tuple[Array, Array]:
    """The head's depth and normals, with hair and clothes as a cushion in the person's outline.

    `face` masks the landmarks' hull, and `size` is the face's in pixels. Depth 0 is the face's mean.
    """
    covered = np.isfinite(depth)
    depth = np.where(covered, depth - depth[covered & (face > 0.5)].mean(), 0)
    # The head has no teeth, so an open mouth is a pit.
    level = blur_within(depth, covered, 0.06 * size)
    pit = (face > 0.5) & (~covered | (depth < level - 0.1 * size)) & (blur(face, 0.05 * size) > 0.95)
    depth, normals = np.where(pit, level - 0.02 * size, depth), np.where(pit[..., None], (0, 0, 1), normals)
    covered |= pit

    radius = 0.4 * size
    inside = cv2.distanceTransform((person > 0.5).astype(np.uint8), cv2.DIST_L2, 5).clip(0, radius)
    cushion = blur(np.sqrt(inside * (2 * radius - inside)), 0.03 * size) - 0.9 * size
    down, across = np.gradient(cushion)
    puffed = unit(np.dstack([-across, -down, np.ones_like(down)]))
    on_head = covered & ((depth > cushion) | (face > 0.5))
    share = np.maximum((blur(on_head, 0.035 * size) * 2 - 1).clip(0), face * on_head)[..., None]
    return np.where(on_head, depth, cushion).astype(np.float32), unit(puffed + share * (normals - puffed))


def roughen(normals: Array, grey: Array) -> Array:
    """Normals with the picture's fine dark lines taken as creases, which hard light brings out."""
    down, across = np.gradient(blur(np.log(grey + 0.08), 0.7) - blur(np.log(grey + 0.08), 2.5))
    return unit(blur(normals, 0.6) - 1.2 * np.dstack([across, down, np.zeros_like(down)]).clip(-0.15, 0.15))


def unit(vectors: Array) -> Array:
    return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-6)).astype(np.float32)


@numba.njit(cache=True, nogil=True, fastmath=True)
def horizons(depth: Array) -> Array:
    """For every second pixel and each azimuth, the elevation in radians below which a light is hidden."""
    side = len(depth)
    out = np.empty((AZIMUTHS, side // 2, side // 2), np.float32)
    for k in range(AZIMUTHS):
        dx, dy = math.cos(2 * math.pi * k / AZIMUTHS), math.sin(2 * math.pi * k / AZIMUTHS)
        for i in range(side // 2):
            for j in range(side // 2):
                here = depth[2 * i, 2 * j] + depth[2 * i + 1, 2 * j + 1]
                here = (here + depth[2 * i + 1, 2 * j] + depth[2 * i, 2 * j + 1]) / 4
                steepest, distance = -3.0, 2.5
                while True:
                    x, y = 2 * j + 0.5 + distance * dx, 2 * i + 0.5 + distance * dy
                    if not (0 <= x < side - 1 and 0 <= y < side - 1):
                        break
                    u, v = int(x), int(y)
                    top = depth[v, u] + (x - u) * (depth[v, u + 1] - depth[v, u])
                    bottom = depth[v + 1, u] + (x - u) * (depth[v + 1, u + 1] - depth[v + 1, u])
                    steepest = max(steepest, (top + (y - v) * (bottom - top) - here - 0.4) / distance)
                    distance += 1 + 0.1 * distance
                out[k, i, j] = math.atan(steepest)
    return out


def own_light(grey: Array, normals: Array, skin: Array) -> Array:
    """The vector b for which linear brightness on the skin is proportional to 1 + b·(n − its mean)."""
    n, value = normals[skin], grey[skin] ** 2.2
    n, value = n - n.mean(0), value / value.mean().clip(1e-6) - 1
    return np.linalg.solve(n.T @ n / len(n) + 0.01 * np.eye(3), n.T @ value / len(n))


def asymmetry(grey: Array, mirrored: Array, skin: Array, size: float) -> float:
    """How unlike the two sides of the face are lit: the RMS of their smoothed log ratio."""
    ratio = blur_within(np.log((grey + 0.03) / (mirrored + 0.03)), skin, 0.03 * size)
    return float(np.sqrt((ratio[skin] ** 2).mean()))
