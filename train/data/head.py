"""The ICT morphable head, fitted to a face's landmarks and rasterised.

Positions are in a picture's pixels: x to the right, y down, and z toward the camera.
"""

from pathlib import Path

import numba
import numpy as np

from rtshadow.face.finder import Finder, still_passes
from rtshadow.pipeline.geometry import Array

#: The mesh's depths are less certain than its positions.
_AXIS_WEIGHTS = np.array([1.0, 1.0, 0.35])
#: How strongly shape weights are held near 0, against squared errors in centimetres.
_IDENTITY_PRIOR, _EXPRESSION_PRIOR = 0.6, 1.0
#: Width in centimetres of the warp that takes up what the shapes leave.
_WARP_WIDTH = 2.0


class Head:
    def __init__(self, path: Path, finder: Finder) -> None:
        model = np.load(path)
        y_down = np.array([1, -1, 1], np.float32)
        self._neutral = model["neutral"] * y_down
        self._shapes = np.concatenate([model["identity"], model["expression"]]).astype(np.float32) * y_down
        self._triangles = model["triangles"].astype(np.int32)
        counts = [len(model["identity"]), len(model["expression"])]
        self._prior = np.diag(np.repeat([_IDENTITY_PRIOR, _EXPRESSION_PRIOR], counts))
        self._anchors, self._lift = self._match(finder)
        self._anchor_shapes = self._shapes[:, self._anchors]
        near = self._neutral[self._anchors[::3]]
        self._warp = np.exp(-((self._neutral[:, None] - near) ** 2).sum(-1) / (2 * _WARP_WIDTH**2))
        basis = self._warp[self._anchors]
        self._warp_solver = np.linalg.solve(basis.T @ basis + 0.3 * np.eye(len(near)), basis.T)

    def _match(self, finder: Finder) -> tuple[Array, Array]:
        """The vertex under each landmark, and the landmark's offset from it, from a picture of the head."""
        scale, side = 12.0, 384
        vertices = self._neutral * scale + (side / 2, side / 2, 0)
        depth, normals = self._draw(vertices, side)
        shading = (normals @ (0, -0.3, 0.95)).clip(0) ** 1.5 * np.isfinite(depth)
        picture = (shading[..., None] * (225, 175, 150) + 20).astype(np.uint8)
        points = finder.find(picture, still_passes(picture.shape))[0].landmarks * (1, 1, -1)
        points[:, 2] += np.median(depth[points[:, 1].astype(int), points[:, 0].astype(int)] - points[:, 2])
        anchors = np.array([(((vertices - point) * _AXIS_WEIGHTS) ** 2).sum(1).argmin() for point in points])
        return anchors, (points - vertices[anchors]) / scale

    def render(self, landmarks: Array, side: int) -> tuple[Array, Array]:
        """Depth (S×S, −inf off the head) and normals (S×S×3) of the head that fits 468×3 `landmarks`."""
        target = landmarks * (1, 1, -1)
        rest = self._neutral[self._anchors] + self._lift
        weights = np.zeros(len(self._shapes))
        for _ in range(3):
            pose, shift = _similarity(rest + np.tensordot(weights, self._anchor_shapes, 1), target)
            fair = _AXIS_WEIGHTS / np.linalg.norm(pose[0])
            basis = (self._anchor_shapes @ pose * fair).reshape(len(weights), -1)
            wanted = ((target - shift - rest @ pose) * fair).ravel()
            weights = np.linalg.solve(basis @ basis.T + self._prior, basis @ wanted)
        vertices = (self._neutral + np.tensordot(weights.astype(np.float32), self._shapes, 1)) @ pose + shift
        left = (target - vertices[self._anchors] - self._lift @ pose) * (1, 1, 0)
        return self._draw(vertices + self._warp @ (self._warp_solver @ left).astype(np.float32), side)

    def _draw(self, vertices: Array, side: int) -> tuple[Array, Array]:
        depth, normals = rasterise(vertices.astype(np.float64), self._triangles, side)
        return depth, normals / np.linalg.norm(normals, axis=-1, keepdims=True).clip(1e-9)


def _similarity(source: Array, target: Array) -> tuple[Array, Array]:
    """The scaled rotation and the shift for which `source @ pose + shift` is nearest to `target`."""
    a, b = source - source.mean(0), target - target.mean(0)
    u, _, vt = np.linalg.svd(a.T @ b)
    turned = a @ u @ vt
    pose = u @ vt * (turned * b)[:, :2].sum() / (turned**2)[:, :2].sum()
    return pose, target.mean(0) - source.mean(0) @ pose


@numba.njit(cache=True, nogil=True)
def rasterise(vertices: Array, triangles: Array, side: int) -> tuple[Array, Array]:
    """Depth (S×S, −inf where nothing is) and normals (S×S×3) of the triangles that face the camera."""
    smooth = np.zeros_like(vertices)
    for a, b, c in triangles:
        for axis in range(3):
            p, q = (axis + 1) % 3, (axis + 2) % 3
            # With y down, the triangles wind the other way round.
            normal = (vertices[c, p] - vertices[a, p]) * (vertices[b, q] - vertices[a, q])
            normal -= (vertices[c, q] - vertices[a, q]) * (vertices[b, p] - vertices[a, p])
            for corner in (a, b, c):
                smooth[corner, axis] += normal
    for normal in smooth:
        normal /= np.sqrt(normal[0] ** 2 + normal[1] ** 2 + normal[2] ** 2) + 1e-12
    depth, normals = np.full((side, side), -np.inf, np.float32), np.zeros((side, side, 3), np.float32)
    for a, b, c in triangles:
        (ax, ay, az), (bx, by, bz), (cx, cy, cz) = vertices[a], vertices[b], vertices[c]
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if area > -1e-9:  # faces away
            continue
        for i in range(max(int(min(ay, by, cy)), 0), min(int(max(ay, by, cy)) + 1, side)):
            for j in range(max(int(min(ax, bx, cx)), 0), min(int(max(ax, bx, cx)) + 1, side)):
                v = ((j + 0.5 - ax) * (cy - ay) - (cx - ax) * (i + 0.5 - ay)) / area
                w = ((bx - ax) * (i + 0.5 - ay) - (j + 0.5 - ax) * (by - ay)) / area
                u = 1 - v - w
                if min(u, v, w) >= 0 and u * az + v * bz + w * cz > depth[i, j]:
                    depth[i, j] = u * az + v * bz + w * cz
                    for axis in range(3):
                        normals[i, j, axis] = u * smooth[a, axis] + v * smooth[b, axis] + w * smooth[c, axis]
    return depth, normals
