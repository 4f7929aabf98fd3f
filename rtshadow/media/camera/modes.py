"""Chooses among the sizes, rates and formats that a camera offers."""

from collections.abc import Iterable

from rtshadow.media.camera.types import Mode

COMPRESSED = ("MJPG", "JPEG")


def choose_mode(offered: Iterable[Mode], wanted: Mode) -> Mode:
    """The smallest mode that covers the wanted size at the wanted rate; MJPEG only where raw is slower.

    Of modes that are otherwise as good, the first is taken.
    """
    modes = list(offered)
    reachable = min(wanted.fps, max(mode.fps for mode in modes))

    def cost(mode: Mode) -> tuple[float, ...]:
        return (
            # 25 fps at full size beats 30 at a smaller one; 15 does not.
            mode.fps < 0.8 * reachable,
            -min(1, mode.width / wanted.width, mode.height / wanted.height),
            max(0, round(wanted.fps - mode.fps)),
            mode.width * mode.height,
            abs(round(mode.fps - wanted.fps)),
            mode.format in COMPRESSED,
        )

    return min(modes, key=cost)


def lighter_modes(offered: Iterable[Mode], refused: Mode) -> list[Mode]:
    """The modes that need less of the USB than `refused`: MJPEG if there is any, or else fewer pixels."""
    modes = list(offered)
    compressed = [mode for mode in modes if mode.format in COMPRESSED]
    if compressed and refused.format not in COMPRESSED:
        return compressed
    load = refused.width * refused.height * refused.fps
    return [mode for mode in modes if mode.width * mode.height * mode.fps < load]
