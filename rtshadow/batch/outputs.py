"""Writes a batch's outputs atomically, and never over an input or another output."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from rtshadow.batch.journal import Journal
from rtshadow.errors import InputError
from rtshadow.files import atomic_write


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file: links, and other letter case where the disk ignores it."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino


class Outputs:
    """Checks and writes the output files. All threads of a batch share one."""

    def __init__(self, inputs: Iterable[Path], overwrite: bool, journal: Journal) -> None:
        self._overwrite, self._journal = overwrite, journal
        self._protected = {_identity(path): "is an input, and those are never overwritten" for path in inputs}
        self._protected.pop(None, None)
        self._lock = threading.Lock()

    def check(self, target: Path) -> None:
        if reason := self._protected.get(_identity(target)):
            raise InputError(f"{target} {reason}")
        if target.exists() and not target.is_file():
            raise InputError(f"{target} exists and is not a regular file")
        if os.path.lexists(target) and not self._overwrite:
            raise InputError(f"{target} exists", "give --overwrite to replace it")

    @contextmanager
    def writing(self, source: Path, target: Path) -> Iterator[Path]:
        """An empty file to fill. It becomes `target` if the block ends well, and is removed if not.

        It gets the date of `source`, by which file managers and galleries sort.
        """
        with ExitStack() as stack:
            try:
                target.parent.mkdir(parents=True, exist_ok=True)
                status = source.stat()
                # Others get no more access to it than to its source.
                mode = status.st_mode & 0o666 | 0o600
                draft = stack.enter_context(atomic_write(target, mode, self._claiming(target)))
            except OSError as error:
                raise InputError(f"cannot write in {target.parent}: {error.strerror}") from error
            stack.enter_context(self._journal.begun(target, draft))
            yield draft
            with suppress(PermissionError):  # Some network and FAT mounts let only their owner set a date.
                os.utime(draft, ns=(status.st_atime_ns, status.st_mtime_ns))

    @contextmanager
    def _claiming(self, target: Path) -> Iterator[None]:
        """Around the rename, so that no other thread can take the same name after the check."""
        with self._lock:
            self.check(target)
            yield
            self._protected[_identity(target)] = "is the output of another input"
