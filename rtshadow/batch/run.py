"""Work through a plan: photos side by side on the cores, then videos, whose encoders use them all."""

import logging
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import closing
from functools import partial

from rtshadow.batch.enhancers import EnhancerPool
from rtshadow.batch.journal import Journal, stamp
from rtshadow.batch.outputs import Outputs
from rtshadow.batch.photos import enhance_photo
from rtshadow.batch.plan import Job, Plan, describe, read_head
from rtshadow.batch.task import Result, Task
from rtshadow.cores import cores
from rtshadow.enhancer import Enhancer
from rtshadow.errors import DeviceError, InputError, ModelError
from rtshadow.media.photo.formats import identify
from rtshadow.media.photo.pillow import without_pillows_size_limit

#: Each worker holds a whole photo, so their number also bounds the memory.
_MAX_WORKERS = 4
#: The fields of a result that a later run reports again.
_REMEMBERED = ("changed", "has_face", "notices")


class Batch:
    def __init__(
        self,
        plan: Plan,
        make_enhancer: Callable[..., Enhancer],
        *,
        overwrite: bool = False,
        compare: bool = False,
        quality: int | None = None,
        codec: str | None = None,
        report: bool = False,
        settings: str = "",
    ) -> None:
        """`settings` describes the enhancer. An earlier run's output counts as done only if it had the same.

        With `report`, the results have close-ups.
        """
        #: Grows as files are finished, so it also tells how far an interrupted batch came.
        self.results = [Result(path, failure=cause) for path, cause in plan.refused]
        self._jobs, self._enhancers = plan.jobs, EnhancerPool(make_enhancer)
        inputs = [job.source for job in plan.jobs] + [path for path, _ in plan.refused]
        self._journal, self._overwrite = Journal(repr((settings, quality, compare, codec))), overwrite
        self._outputs = Outputs(inputs, overwrite, self._journal)
        self._options = quality, compare, codec, report
        self._stopped = threading.Event()

    def run(self, progress: Callable[[Job, float], None] = lambda job, share: None) -> None:
        """A bad file becomes a failed result. A bad model or device, or Ctrl-C, ends the batch.

        `progress` is given a job and the share of it that is done, from any thread.
        """
        self._progress = progress
        # Decoders remark on odd files in their own words, without a file's name. The results say enough.
        for name in ("imagecodecs", "tifffile"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
        warnings.filterwarnings("ignore", module="PIL")
        with (
            without_pillows_size_limit(),
            closing(self._enhancers),
            ThreadPoolExecutor(min(cores(), _MAX_WORKERS)) as pool,
        ):
            try:
                videos = [job for job in pool.map(self._photo, self._jobs) if job]
                for job in videos:
                    self._attempt(job, self._video)
            finally:
                self._stopped.set()
                pool.shutdown(cancel_futures=True)

    def _photo(self, job: Job) -> Job | None:
        """Enhance the job's file if it is a photo. If it is not, return the job."""
        return None if self._attempt(job, self._if_photo) else job

    def _if_photo(self, task: Task) -> Result | None:
        head = read_head(task.job.source)
        if not head:
            raise InputError("the file is empty")
        kind = identify(task.job.source, head)
        self._outputs.check(task.job.target)
        self._journal.remove_draft(task.job.target)
        return enhance_photo(task, kind) if kind else None

    def _video(self, task: Task) -> Result:
        from rtshadow.batch.videos import enhance_video  # Loads FFmpeg, which photos do not need.

        return enhance_video(task)

    def _attempt(self, job: Job, work: Callable[[Task], Result | None]) -> bool:
        """Run `work` and record its result or its failure. False if `work` declined the job."""
        progress = partial(self._report, job)
        try:
            result = self._once(Task(job, self._outputs, self._enhancers, progress, *self._options), work)
        except (ModelError, DeviceError, CancelledError):
            raise
        except Exception as error:  # A codec can raise anything, and one bad file must not end the batch.
            logging.getLogger(__name__).debug("%s failed", job.source, exc_info=True)
            result = Result(job.source, failure=describe(error))
        if result:
            self.results.append(result)
            self._progress(job, 1)
        return result is not None

    def _once(self, task: Task, work: Callable[[Task], Result | None]) -> Result | None:
        """The result of an earlier run where that still holds; else that of `work`, which is then noted."""
        source, target = f"{stamp(task.job.source)} {task.job.suffix}", task.job.target
        if not self._overwrite and (outcome := self._journal.outcome(source, target)):
            return Result(task.job.source, earlier=True, **outcome)
        if result := work(task):
            self._journal.finish(source, target, {name: getattr(result, name) for name in _REMEMBERED})
        return result

    def _report(self, job: Job, share: float) -> None:
        if self._stopped.is_set():
            raise CancelledError
        self._progress(job, share)
