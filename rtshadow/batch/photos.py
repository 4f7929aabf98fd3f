"""One photo through the enhancer."""

from rtshadow.batch.closeups import close_ups, is_visible
from rtshadow.batch.cuts import VideoAnalyser
from rtshadow.batch.losses import losses
from rtshadow.batch.plan import MUXERS
from rtshadow.batch.task import Result, Task
from rtshadow.enhancer import Enhancer
from rtshadow.errors import InputError
from rtshadow.media.photo.formats import BY_SUFFIX, PhotoFormat
from rtshadow.media.photo.metadata import MOTION_CLIP
from rtshadow.media.photo.page import PagePicture, Photo


def enhance_photo(task: Task, kind: PhotoFormat) -> Result:
    if task.job.suffix in MUXERS:
        raise InputError(f"a photo cannot be written as {task.job.suffix}")
    target = BY_SUFFIX.get(task.job.suffix or "", kind)
    source = task.job.source.read_bytes()
    photo = kind.read(source)
    originals = [page.pixels.copy() for page in photo.pages] if task.compare else []
    with task.enhancers.borrow() as enhancer:
        result = _enhance_pages(task, photo, enhancer)
    if not result.changed and target is kind and not task.compare:
        return task.copy(result.has_face)
    for page, original in zip(photo.pages, originals, strict=False):
        page.pixels, page.edits = page.orientation.side_by_side(original, page.pixels), []
    # A BMP can bring a profile that its writer cannot keep.
    if target is not kind or task.compare or (photo.pages[0].icc and "icc" not in kind.holds):
        from rtshadow.media.photo.convert import converted  # Loads libheif, which most runs do not need.

        photo = converted(photo, target)
    data = target.write(photo, task.quality)
    before, after = kind.parts(source), target.parts(data)
    photo.notices += losses(zip(before, before, strict=True), zip(after, after, strict=True))
    if MOTION_CLIP in after:
        photo.notices.append("the motion clip in it is not enhanced")
    task.progress(1)
    with task.writing() as draft:
        draft.write_bytes(data)
    result.notices = photo.notices
    return result


def _enhance_pages(task: Task, photo: Photo, enhancer: Enhancer) -> Result:
    result = Result(task.job.source)
    analyser, seconds = VideoAnalyser(enhancer), 0.0
    for number, page in enumerate(photo.pages):
        task.progress(number / len(photo.pages))
        picture = PagePicture(page)
        corrections = (
            analyser.analyse(picture, seconds) if photo.animated else enhancer.analyse_still(picture)
        )
        result.has_face |= bool(corrections)
        result.changed = result.changed or any(is_visible(picture, correction) for correction in corrections)
        if task.report and not (photo.animated and result.close_ups):
            result.close_ups += close_ups(picture, corrections)
        for correction in corrections:
            picture.edit(correction.rect, correction.apply)
        seconds += (page.duration or 100) / 1000  # Browsers give a frame with no duration 100 ms.
    return result
