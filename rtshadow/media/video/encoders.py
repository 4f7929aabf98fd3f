"""Choose the codec, pixel format and settings with which a video is encoded again."""

import os
import struct
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction

import av
from av.sidedata.sidedata import Type as SideData

from rtshadow.errors import InputError
from rtshadow.media.video.picture import depth, has_alpha
from rtshadow.media.video.reader import VideoFile

# SVT-AV1 has no option for its banner; it reads this when an encoder opens.
os.environ.setdefault("SVT_LOG", "1")

DEFAULT_QUALITY = 80

_ENCODERS = {
    "h264": "libx264",
    "hevc": "libx265",
    "vp9": "libvpx-vp9",
    "av1": "libsvtav1",
    "prores": "prores_ks",
    "dnxhd": "dnxhd",
    "ffv1": "ffv1",
}
#: The codecs that players expect in each container.
_CODECS = {
    "mp4": ("h264", "hevc", "vp9", "av1"),
    "mov": ("h264", "hevc", "prores", "dnxhd"),
    "matroska": ("h264", "hevc", "vp9", "av1", "prores", "ffv1"),
    "webm": ("vp9", "av1"),
    "avi": ("h264", "vp9", "av1", "ffv1"),
    "mpegts": ("h264", "hevc"),
    "3gp": ("h264",),
    "flv": ("h264",),
    "asf": ("h264",),
    "h264": ("h264",),
    "hevc": ("hevc",),
}
#: Editors choose these for speed, so they stay even where their encoders take fewer bits than the source has.
_EDITING_CODECS = ("prores", "dnxhd")
_PRORES_PROFILES = {"Proxy": "0", "LT": "1", "Standard": "2", "HQ": "3", "4444": "4", "XQ": "5"}


@dataclass(frozen=True)
class Encoding:
    codec: str
    pixel_format: str
    #: Whether the file can say that its pixels are not square.
    keeps_aspect: bool

    @property
    def encoder(self) -> str:
        return _ENCODERS[self.codec]


@contextmanager
def own_priority() -> Iterator[None]:
    """Under root on Linux, SVT-AV1 gives the thread that opens it real-time priority. This takes it back."""
    if sys.platform != "linux":
        yield
        return
    policy, priority = os.sched_getscheduler(0), os.sched_getparam(0)
    try:
        yield
    finally:
        if os.sched_getscheduler(0) != policy:
            os.sched_setscheduler(0, policy, priority)


def source_codec(video: VideoFile) -> str:
    return video.stream.codec_context.codec.canonical_name


def choose(video: VideoFile, muxer: str, wanted: str | None = None) -> Encoding:
    """The source's own codec and pixel format where they fit; else what loses least.

    `wanted` is the user's choice of codec.
    """
    if muxer not in _CODECS:
        raise InputError(f"{muxer} files are not written", "name an output such as NAME.mp4")
    layout, own = video.first.format, source_codec(video)
    # Few players decode H.264 with more than 8 bits, but only its encoder of the four keeps interlacing.
    deep = depth(layout) > 8 and not video.first.interlaced_frame
    usual = ("hevc", "av1", "h264", "vp9") if deep else ("h264", "hevc", "vp9", "av1")
    codecs = [codec for codec in dict.fromkeys((own, *usual)) if codec in _CODECS[muxer]]
    if wanted:
        codecs = ["dnxhd" if wanted == "dnxhr" else wanted]  # FFmpeg has one name for DNxHD and DNxHR.
        if codecs[0] not in _CODECS[muxer]:
            suffix = "mkv" if codecs[0] in _CODECS["matroska"] else "mov"
            raise InputError(f"{muxer} files do not hold {wanted}", f"name an output such as NAME.{suffix}")
    fitting = [
        Encoding(codec, name, codec not in ("vp9", "av1") or muxer == "mp4")
        for name in _pixel_formats(layout)
        for codec in codecs
        if _takes(codec, name, video.first.width, video.first.height)
    ]
    if not fitting:
        size = f"{video.first.width}×{video.first.height}"
        if wanted:
            raise InputError(f"{wanted} does not take a video of {size}", "choose another --codec")
        raise InputError(f"no codec for {muxer} files takes this video", "choose .mkv")
    fitting.sort(key=lambda encoding: encoding.codec not in _EDITING_CODECS)
    return min(fitting, key=lambda encoding: video.pixel_aspect != 1 and not encoding.keeps_aspect)


def _pixel_formats(layout: av.VideoFormat) -> Iterator[str]:
    """From the source's own to those that lose more, and last those that only have more bits."""
    yield layout.name.replace("yuvj", "yuv")  # The range is a tag of its own.
    # By the chroma samples of 16×16 pixels. DV's 4:1:1 has as many as 4:2:0, which every player opens.
    orders = {256: ("444", "422", "420"), 128: ("422", "420", "444")}
    order = orders.get(layout.chroma_width(16) * layout.chroma_height(16), ("420", "422", "444"))
    for bits in ("10le", "") if depth(layout) > 8 else ("", "10le"):
        for alpha in ("a", "") if has_alpha(layout) else ("",):
            for chroma in order:
                yield f"yuv{alpha}{chroma}p{bits}"


def _takes(codec: str, name: str, width: int, height: int) -> bool:
    if name not in [layout.name for layout in av.Codec(_ENCODERS[codec], "w").video_formats or ()]:
        return False
    layout = av.VideoFormat(name)
    if codec in ("h264", "hevc"):
        odd = width % (16 // layout.chroma_width(16)) or height % (16 // layout.chroma_height(16))
        # x265 writes alpha, but few players show it.
        if odd or has_alpha(layout) or (codec == "hevc" and min(width, height) < 16):
            return False
    if codec == "dnxhd" and (width < 256 or height < 120):
        return False
    return codec == "ffv1" or not layout.is_rgb  # Players take the other codecs' planes for YUV.


def options(video: VideoFile, codec: str, muxer: str, quality: int, pixel_format: str = "") -> dict[str, str]:
    """The encoder's settings for a quality from 1 to 100, where 100 is lossless."""
    loss = 100 - quality
    if codec == "h264":
        settings = {"crf": f"{min(0.85 * loss, 51):.1f}", "preset": "fast"}
        if muxer in ("avi", "asf"):
            settings["bf"] = "0"  # These store no time of display, so frames must stay in order.
        if not loss:
            settings["qp"] = "0"
            del settings["crf"]
        params = {"x264-params": _hdr_params(video, "mastering-display", "cll")}
    elif codec == "hevc":
        settings = {"crf": f"{min(0.85 * loss, 51):.1f}", "preset": "fast"}
        hdr = _hdr_params(video, "master-display", "max-cll")
        params = {"x265-params": ["log-level=error", f"lossless={int(not loss)}", *hdr]}
    elif codec == "av1":
        settings = {"crf": str(min(max(loss, 1), 63)), "preset": "8"}
        hdr = _hdr_params(video, "mastering-display", "content-light", units=(1, 1))
        params = {"svtav1-params": [f"lossless={int(not loss)}", *hdr]}
    elif codec == "vp9":
        return {"crf": str(min(loss, 63)), "lossless": str(int(not loss)), "cpu-used": "4", "row-mt": "1"}
    elif codec == "prores":
        return {"profile": _PRORES_PROFILES.get(video.stream.codec_context.profile or "", "auto")}
    elif codec == "dnxhd":
        own = (video.stream.codec_context.profile or "").lower().replace(" ", "_")
        light = own if own in ("dnxhr_lb", "dnxhr_sq") else "dnxhr_hq"
        return {"profile": {"yuv422p": light, "yuv422p10le": "dnxhr_hqx"}.get(pixel_format, "dnxhr_444")}
    else:
        return {}
    return settings | {name: ":".join(values) for name, values in params.items() if values}


def _hdr_params(
    video: VideoFile, display: str, level: str, units: tuple[int, int] = (50000, 10000)
) -> list[str]:
    """HDR10's static metadata, by an encoder's names and its steps to 1 in xy and in cd/m²."""
    params = []
    if data := video.side_data.get(SideData.MASTERING_DISPLAY_METADATA):
        *fields, has_primaries, has_luminance = struct.unpack_from("22i", data)
        if has_primaries and has_luminance:
            values = [Fraction(*pair) for pair in zip(fields[::2], fields[1::2], strict=True)]
            rx, ry, gx, gy, bx, by, wx, wy = (_in_units(value, units[0]) for value in values[:8])
            low, high = (_in_units(value, units[1]) for value in values[8:])
            params.append(f"{display}=G({gx},{gy})B({bx},{by})R({rx},{ry})WP({wx},{wy})L({high},{low})")
    if data := video.side_data.get(SideData.CONTENT_LIGHT_LEVEL):
        params.append("{}={},{}".format(level, *struct.unpack_from("2I", data)))
    return params


def _in_units(value: Fraction, steps: int) -> str:
    return f"{float(value):.5f}" if steps == 1 else str(round(value * steps))
