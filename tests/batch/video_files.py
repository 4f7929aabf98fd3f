"""Make videos, and read them as other programs do."""

from fractions import Fraction

import av
import numpy as np

FINE = {
    "libx264": {"crf": "6", "preset": "ultrafast", "bf": "2"},
    "libx265": {"crf": "6", "preset": "ultrafast", "bf": "0", "x265-params": "log-level=none"},
    "libvpx-vp9": {"crf": "4", "cpu-used": "8"},
    "libsvtav1": {"crf": "4", "preset": "10"},
    "mpeg4": {"qmax": "2", "bf": "2"},
}


def clip(
    path,
    pictures,
    codec="libx264",
    pix_fmt="yuv420p",
    *,
    times=None,
    sound=None,
    dress=None,
    options=None,
    **tags,
):
    """`pictures` are RGB arrays, and `times` are in 30000ths of a second."""
    with av.open(
        path, "w", container_options={"movflags": "faststart"} if path.suffix == ".mp4" else {}
    ) as file:
        height, width = pictures[0].shape[:2]
        clock = Fraction(1, 30000) if path.suffix != ".avi" else Fraction(1001, 30000)
        settings = FINE.get(codec, {}) | (options or {})
        stream = file.add_stream(
            codec,
            Fraction(30000, 1001),
            settings,
            width=width,
            height=height,
            pix_fmt=pix_fmt,
            time_base=clock,
        )
        tags = {"colorspace": 1, "color_range": 1} | tags if "yuv" in pix_fmt else tags
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)
        audio = sound and file.add_stream(sound, 48000, layout="stereo")
        packets = (dress and dress(file, stream)) or []
        for number, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24" if picture.dtype == np.uint8 else "rgb48le")
            matrix = {1: "itu709", 6: "itu601", 9: "bt2020"}.get(tags.get("colorspace"))
            frame = frame.reformat(
                format=pix_fmt, dst_colorspace=matrix, dst_color_range=tags.get("color_range")
            )
            frame.pts, frame.time_base = times[number] if times else 1001 * number, Fraction(1, 30000)
            packets += stream.encode(frame)
        packets += stream.encode()
        if audio:
            tone = np.sin(np.arange(9600, dtype=np.float32) / 10)[None].repeat(2, axis=0) / 2
            frame = av.AudioFrame.from_ndarray(tone, "fltp", "stereo")
            frame.rate, frame.pts, frame.time_base = 48000, 0, Fraction(1, 48000)
            packets += audio.encode(frame) + audio.encode()
        file.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def decoded(path):
    with av.open(path) as file:
        return list(file.decode(video=0))


def rgb(frame, layout="rgb24"):
    """By FFmpeg's own conversion."""
    flags = av.video.reformatter.Interpolation
    return frame.to_ndarray(
        format=layout, interpolation=flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT
    )


def payloads(path, kind):
    with av.open(path) as file:
        return [bytes(packet) for packet in file.demux(**{kind: 0}) if packet.size]


def description(path):
    with av.open(path) as file:
        stream = file.streams.video[0]
        frame = next(file.decode(stream))
        names = "width", "height", "colorspace", "color_range", "color_primaries", "color_trc"
        layout = frame.format.name.replace("yuvj", "yuv")
        return (
            file.format.name,
            stream.codec_context.codec.canonical_name,
            layout,
            *(getattr(frame, name) for name in names),
        )


def as_hdr(picture, transfer):
    """sRGB with its white at 203 cd/m², as 16-bit BT.2100 (after BT.2087 and BT.2408)."""
    light = np.where(picture > 10, ((picture / 255 + 0.055) / 1.055) ** 2.4, picture / 255 / 12.92)
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    nits = 203 * light @ np.transpose(to_2020) + 1e-6
    if transfer == 16:
        power = (nits / 10000) ** 0.1593017578125
        signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    else:
        scene = nits / 1000 * (nits @ [0.2627, 0.6780, 0.0593] / 1000)[..., None] ** (-0.2 / 1.2)
        high = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-6)) + 0.55991073
        signal = np.where(scene > 1 / 12, high, np.sqrt(3 * scene))
    return (signal * 65535).round().astype(np.uint16)
