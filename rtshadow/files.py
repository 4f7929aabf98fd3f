"""Writing a file so that readers see the old one or the whole new one, never a part."""

import os
import secrets
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path


@contextmanager
def atomic_write(
    target: Path, mode: int = 0o666, guard: AbstractContextManager[object] | None = None
) -> Iterator[Path]:
    """Yield an empty temporary file to fill. It replaces `target` if the block succeeds, or is removed.

        with atomic_write(path) as draft:
            draft.write_bytes(data)

    The temporary file is hidden, lies in `target`'s folder, which must exist, and has `target`'s suffix.
    `mode` is its permissions before the umask. `guard` is entered around the rename, and can stop it by
    raising. Raises OSError.
    """
    draft = target.with_name(f".rtshadow-{secrets.token_hex(6)}.part{target.suffix[:16]}")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # A full disk can show as late as this.
        with guard or nullcontext():
            draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()
