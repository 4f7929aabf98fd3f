"""What the work on one file is given, and what it reports."""

import shutil
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path

from rtshadow.batch.closeups import CloseUp
from rtshadow.batch.enhancers import EnhancerPool
from rtshadow.batch.outputs import Outputs
from rtshadow.batch.plan import Job


@dataclass
class Result:
    source: Path
    #: Whether a face was changed.
    changed: bool = False
    #: What the output does not keep.
    notices: list[str] = field(default_factory=list)
    #: Why there is no output.
    failure: str | None = None
    #: Tells a file whose faces need nothing from one with no face.
    has_face: bool = False
    #: Whether an earlier run wrote the output.
    earlier: bool = False
    close_ups: list[CloseUp] = field(default_factory=list)


@dataclass(frozen=True)
class Task:
    job: Job
    outputs: Outputs
    enhancers: EnhancerPool
    #: Takes the share of the file that is done, from 0 to 1. Raises if the batch was stopped.
    progress: Callable[[float], None]
    #: From 1 to 100; None for the format's default.
    quality: int | None = None
    compare: bool = False
    #: For videos; None keeps the source's where it can.
    codec: str | None = None
    #: Whether the result needs close-ups.
    report: bool = False

    def writing(self) -> AbstractContextManager[Path]:
        return self.outputs.writing(self.job.source, self.job.target)

    def copy(self, has_face: bool = False) -> Result:
        """For a file with nothing to change, where encoding it again could only lose."""
        with self.writing() as draft:
            shutil.copyfile(self.job.source, draft)
        return Result(self.job.source, has_face=has_face)
