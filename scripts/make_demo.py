"""Makes the demo clip, and the README's before-and-after picture.

    python -m scripts.make_demo

Both portraits are in the public domain: NASA's of Eileen Collins ships with scikit-image, and the US Navy's
of Grace Hopper with Matplotlib. The shadow is synthetic: a window's bars and a few leaves, drawn here.
"""

import argparse
from fractions import Fraction
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from matplotlib.cbook import get_sample_data
from PIL import Image, ImageDraw, ImageFont
from skimage.data import astronaut

from rtshadow import enhance
from rtshadow.media.colour.spaces import light_to_srgb, srgb_to_light, to_codes, to_values

ROOT = Path(__file__).parents[1]
WIDTH, HEIGHT, FPS, FRAMES = 640, 480, 30, 240
#: The face in the portrait, where it goes in the clip, and by how much it is enlarged.
FACE, PLACE, ZOOM = (225, 122), (320, 220), 1.7
#: The share of red, green and blue light that is left in the shade. It comes from the sky, so it is bluer.
AMBIENT = np.array([0.27, 0.29, 0.34], np.float32)
#: The blur of the shadow's edge in pixels. Skin scatters red the furthest.
PENUMBRA = (5.0, 4.0, 3.6)
#: The corner of the README's picture in its portrait, and the shadow's phase there.
CORNER, STILL = (44, 10), -0.75


def occluder(phase: float) -> np.ndarray:
    """How much of the sun is hidden, H×W from 0 to 1, at `phase` radians into the loop."""
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    x, y = x - PLACE[0], y - PLACE[1]
    # The head stands out toward the sun, which bends the shadow over it.
    depth = 26 * np.exp(-((x / 95) ** 2) - (y / 130) ** 2) + 9 * np.exp(
        -((x / 16) ** 2) - ((y - 8) / 30) ** 2
    )
    x, y = x + depth, y + 0.5 * depth
    bar = 0.82 * x + 0.57 * y - 28 - 52 * np.sin(phase)
    hidden = np.abs((bar + 190) % 380 - 190) < 30
    for leaf in range(5):
        u = x + 250 - 38 * leaf - 75 * (1 - np.cos(phase)) - 7 * np.sin(3 * phase + leaf)
        v = y + 150 - 24 * leaf + 30 * (-1) ** leaf
        turn = 0.55 - 0.75 * (-1) ** leaf + 0.12 * np.sin(4 * phase + 2 * leaf)
        along, across = u * np.cos(turn) + v * np.sin(turn), v * np.cos(turn) - u * np.sin(turn)
        hidden |= np.abs(across) < 19 * (1 - (along / 42) ** 2)
    return hidden.astype(np.float32)


def frame_at(portrait: np.ndarray, phase: float) -> np.ndarray:
    sway = cv2.getRotationMatrix2D(FACE, 1.5 * np.sin(phase), ZOOM)
    sway[:, 2] += np.subtract(PLACE, FACE) + np.array([10 * np.sin(2 * phase), 3 * np.cos(phase)])
    lit = cv2.warpAffine(
        portrait, sway, (WIDTH, HEIGHT), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT
    )
    return shaded(lit, occluder(phase))


def shaded(lit: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    shade = np.dstack([cv2.GaussianBlur(hidden, (0, 0), sigma) for sigma in PENUMBRA])
    return to_codes(light_to_srgb(srgb_to_light(to_values(lit)) * (1 - shade * (1 - AMBIENT))), np.uint8)


def make_clip(path: Path) -> None:
    portrait = astronaut()
    with av.open(path, "w", options={"movflags": "faststart"}) as container:
        stream = container.add_stream("libx264", FPS, {"crf": "23", "preset": "slow"})
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        codec.thread_count = 1
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.IEC61966_2_1
        for index in range(FRAMES):
            frame = av.VideoFrame.from_ndarray(frame_at(portrait, 2 * np.pi * index / FRAMES), "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="itu709", dst_color_range=ColorRange.MPEG)
            frame.pts, frame.time_base = index, Fraction(1, FPS)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def make_picture(path: Path) -> None:
    """A photo at its own size, before and after `enhance` with its defaults."""
    x, y = CORNER
    photo = Image.open(str(get_sample_data("grace_hopper.jpg", asfileobj=False)))
    lit = np.asarray(photo)[y : y + 440, x : x + 440]
    before = shaded(lit, occluder(STILL)[20:460, 100:540])
    halves = before, enhance(before)
    image = Image.fromarray(np.hstack([halves[0], np.full((440, 6, 3), 255, np.uint8), halves[1]]))
    draw, font = ImageDraw.Draw(image, "RGBA"), ImageFont.load_default(18)
    for left, text in ((22, "Before (synthetic shadow)"), (468, "After")):
        x0, _, x1, _ = draw.textbbox((left, 412), text, font, anchor="lm")
        draw.rounded_rectangle((x0 - 10, 397, x1 + 10, 427), 15, (0, 0, 0, 170))
        draw.text((left, 412), text, "white", font, anchor="lm")
    image.save(path, quality=88)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--picture-only", action="store_true", help="keep the clip as it is")
    clip, picture = ROOT / "rtshadow/live/demo.mp4", ROOT / "docs/before-after.jpg"
    if not parser.parse_args().picture_only:
        make_clip(clip)
    make_picture(picture)


if __name__ == "__main__":
    main()
