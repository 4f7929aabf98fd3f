"""Turn the inputs of a call into a list of files, each with its output."""

import os
import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from rtshadow.errors import Error, InputError, one_line
from rtshadow.media.photo.formats import BY_SUFFIX, HEAD, RAW_SUFFIXES, identify

#: FFmpeg's muxer for each suffix of a video that is written.
MUXERS = {
    ".mp4": "mp4",
    ".m4v": "mp4",
    ".mov": "mov",
    ".mkv": "matroska",
    ".webm": "webm",
    ".avi": "avi",
    ".3gp": "3gp",
    ".ts": "mpegts",
    ".mts": "mpegts",
    ".m2ts": "mpegts",
    ".flv": "flv",
    ".wmv": "asf",
}
_WRITTEN = {*BY_SUFFIX, *MUXERS}
_MEDIA = {*_WRITTEN, *RAW_SUFFIXES, ".mpg", ".mpeg", ".ogv", ".mxf"}
#: The first bytes of MP4, MOV, MKV, WebM and AVI, for those that a folder holds under another suffix.
_VIDEO = re.compile(rb"....ftyp(?!M4[ABP])|\x1aE\xdf\xa3|RIFF....AVI ", re.DOTALL)
_MARK = ".enhanced"
#: Near the start of a report, so that a later one may replace it.
REPORT_MARK = "<!-- rtshadow report 1 -->"


class UsageError(Error):
    """Inputs and an output that do not go together."""


@dataclass(frozen=True)
class Job:
    source: Path
    target: Path
    #: The suffix of the format that the user chose by naming the output. None keeps the source's.
    suffix: str | None = None


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    #: Inputs that cannot become a job, and why.
    refused: list[tuple[Path, str]] = field(default_factory=list)
    #: Files in folders that are neither photos nor videos, or are earlier outputs.
    skipped: list[Path] = field(default_factory=list)


def make_plan(inputs: list[Path], output: str | None) -> Plan:
    """`output` is as it was typed, since a final slash makes it a folder."""
    folder = Path(output) if output else None
    if output and folder and _is_file(output, inputs):
        return Plan([Job(inputs[0], folder, folder.suffix.lower())])
    plan = Plan()
    several = sum(path.is_dir() for path in inputs) > 1
    owners: dict[Path, Path] = {}
    for path in inputs:
        # Several folders keep their names, or their files would mix.
        inside = Path(Path(os.path.abspath(path)).name if several else "")  # noqa: PTH100
        files = _files_in(path, folder, plan) if path.is_dir() else [path]
        for source in files:
            if folder is None:
                target = source.with_name(source.stem + _MARK + source.suffix)
            else:
                target = folder / (inside / source.relative_to(path) if path.is_dir() else source.name)
            place = _real(target.parent) / target.name
            if place not in owners:
                owners[place] = source
                plan.jobs.append(Job(source, target))
            elif _real(owners[place]) != _real(source):
                plan.refused.append((source, f"its output {target} is that of {owners[place]} too"))
    return plan


def check_report(path: Path, plan: Plan, overwrite: bool) -> None:
    """Refuse a report that could not be written, before the work and not after it."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UsageError(f"{path} does not end in .html")
    if _real(path) in {_real(other) for job in plan.jobs for other in (job.source, job.target)}:
        raise UsageError(f"{path} is an input or an output")
    if os.path.lexists(path) and not (
        path.is_file() and (overwrite or REPORT_MARK.encode() in read_head(path))
    ):
        raise UsageError(f"{path} exists", "give --overwrite to replace it")


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))  # `resolve` raises on a loop of links.


def _is_file(output: str, inputs: list[Path]) -> bool:
    path, suffix = Path(output), Path(output).suffix.lower()
    if path.is_dir() or output.endswith(("/", os.sep)):
        return False
    if len(inputs) > 1 or inputs[0].is_dir():
        if suffix in _WRITTEN or path.exists():
            raise UsageError(f"{output} is a file, but several inputs need a folder")
        return False
    if suffix and suffix not in _WRITTEN and suffix != inputs[0].suffix.lower():
        known = " ".join(sorted(_WRITTEN))
        raise UsageError(f"{suffix} is not a known format ({known})", "end a folder's name with /")
    return bool(suffix) or path.exists()


def _files_in(root: Path, output: Path | None, plan: Plan) -> Iterator[Path]:
    """Photos and videos at any depth, without hidden files, linked folders and earlier outputs."""

    def refuse(error: OSError) -> None:
        plan.refused.append((Path(error.filename), describe(error)))

    before = len(plan.refused)
    found = False
    for parent, folders, names in os.walk(root, onerror=refuse):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".") and not (output and _real(Path(parent, name)) == _real(output))
        )
        for path in (Path(parent, name) for name in sorted(names) if not name.startswith(".")):
            if _is_media(path) and not (output is None and _MARK in path.suffixes[-2:]):
                found = True
                yield path
            else:
                plan.skipped.append(path)
    if not found and len(plan.refused) == before:
        plan.refused.append((root, "no photos or videos in this folder"))


def _is_media(path: Path) -> bool:
    if path.suffix.lower() in _MEDIA:
        return True
    try:
        head = read_head(path)
        return identify(path, head) is not None or bool(_VIDEO.match(head))
    except InputError:
        return path.is_file()  # RAW, which is refused by name later.
    except OSError:
        return False


def read_head(path: Path) -> bytes:
    """The first bytes of an input. A pipe or a device is refused, as reading it could wait for ever."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise InputError("not a regular file")
    with path.open("rb") as file:
        return file.read(HEAD)


def describe(error: BaseException) -> str:
    """The cause of a failure, in one line and without the file's name."""
    if isinstance(error, MemoryError):
        return "not enough memory"
    if isinstance(error, FileNotFoundError):
        return "no such file or directory"  # Windows has several wordings.
    text = one_line(getattr(error, "strerror", None) or str(error) or type(error).__name__)
    return text[0].lower() + text[1:] if isinstance(error, OSError) else text
