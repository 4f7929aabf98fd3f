"""One video through the enhancer."""

import math
from collections.abc import Iterator
from pathlib import Path

import av

from rtshadow.batch.closeups import close_ups
from rtshadow.batch.cuts import VideoAnalyser
from rtshadow.batch.losses import losses
from rtshadow.batch.plan import MUXERS
from rtshadow.batch.task import Result, Task
from rtshadow.errors import InputError
from rtshadow.media.photo.formats import BY_SUFFIX
from rtshadow.media.video.encoders import own_priority
from rtshadow.media.video.parts import count_frames, parts
from rtshadow.media.video.picture import FramePicture, copied, side_by_side
from rtshadow.media.video.reader import VideoFile, time_of
from rtshadow.media.video.writer import SizeChangedError, VideoWriter


def enhance_video(task: Task) -> Result:
    suffix = task.job.suffix
    with VideoFile(task.job.source) as video:
        if suffix in BY_SUFFIX:
            raise InputError(f"a video cannot be written as {suffix}")
        muxer = MUXERS.get(suffix or "", video.muxer)
        # Most videos show a face at once. The others are cheaper to search than to encode in vain.
        if muxer == video.muxer and not (task.compare or task.codec) and not _shows_face(task, video):
            return task.copy()
    try:
        return _encode(task, muxer)
    except SizeChangedError:  # Rare, and finding it out first would mean decoding every video twice.
        with VideoFile(task.job.source) as video:
            width, height = video.largest_size()
    result = _encode(task, muxer, (width, height))
    result.notices.append(f"the frames change size; all are fitted into {width}×{height}")
    return result


def _encode(task: Task, muxer: str, size: tuple[int, int] | None = None) -> Result:
    with (
        task.enhancers.borrow() as enhancer,
        VideoFile(task.job.source, size) as video,
        task.writing() as draft,
        own_priority(),
    ):
        analyser, result, next_look = VideoAnalyser(enhancer), Result(task.job.source), -math.inf
        with VideoWriter(draft, video, muxer, task.quality, task.compare, task.codec) as writer:
            for frame in _reporting(task, video, video.frames(writer.tracks.write)):
                original = copied(frame) if task.compare else None
                picture = FramePicture(frame, video.orientation)
                corrections = analyser.analyse(picture, time_of(frame))
                if task.report and corrections and time_of(frame) >= next_look:
                    # The report shows the most changed face out of a few frames a second.
                    faces = result.close_ups + close_ups(picture, corrections)
                    result.close_ups = sorted(faces, key=lambda face: face.change)[-1:]
                    next_look = time_of(frame) + 0.25
                for correction in corrections:
                    picture.edit(correction.visible_rect(picture.white), correction.apply)
                    result.changed = result.has_face = True
                writer.write(side_by_side(original, frame, video.orientation) if original else frame)
        result.notices = writer.notices + _losses(video, writer, draft)
    return result


def _losses(video: VideoFile, writer: VideoWriter, draft: Path) -> list[str]:
    with VideoFile(draft) as output:
        notices, index = losses(parts(video, writer.written), parts(output)), output.stream.index
    if (missing := writer.count - count_frames(draft, index)) > 0:
        notices.append(f"{missing} of {writer.count} frames are left out")
    return notices


def _shows_face(task: Task, video: VideoFile) -> bool:
    with task.enhancers.borrow() as enhancer:
        analyser, frames = VideoAnalyser(enhancer), _reporting(task, video, video.frames())
        return any(
            analyser.analyse(FramePicture(frame, video.orientation), time_of(frame)) for frame in frames
        )


def _reporting(task: Task, video: VideoFile, frames: Iterator[av.VideoFrame]) -> Iterator[av.VideoFrame]:
    start = time_of(video.first)
    for frame in frames:
        task.progress(min((time_of(frame) - start) / video.duration, 1) if video.duration > 0 else 0)
        yield frame
