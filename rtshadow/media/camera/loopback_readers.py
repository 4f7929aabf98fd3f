"""Tells whether a program reads a v4l2loopback device."""

import ctypes
import os
import time
from contextlib import suppress

from rtshadow.media.camera import ioctl as v4l2

_CLIENT_USAGE = 0x10E00001
_SEND_INITIAL = 1
_IN_OPEN_OR_CLOSE = 0x20 | 0x08 | 0x10


class UsageEvents:
    """From 0.13 on, the driver says when a reader starts and stops streaming."""

    def __init__(self, fd: int) -> None:
        v4l2.ioctl(fd, v4l2.SUBSCRIBE_EVENT, v4l2.Subscription(type=_CLIENT_USAGE, flags=_SEND_INITIAL))
        self._fd = fd
        self._present = False

    def present(self) -> bool:
        with suppress(OSError):  # ENOENT: no more events.
            while True:
                self._present = v4l2.ioctl(self._fd, v4l2.DQEVENT, v4l2.Event()).payload[0] != 0
        return self._present

    def close(self) -> None:
        """Does nothing: the subscription ends when the device is closed."""


class OpenFiles:
    """Looks through /proc, which shows this user's programs only. That is slow, so inotify says when to."""

    def __init__(self, path: str) -> None:
        libc = ctypes.CDLL(None)
        self._path = path
        self._inotify = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        self._notified = libc.inotify_add_watch(self._inotify, os.fsencode(path), _IN_OPEN_OR_CLOSE) >= 0
        self._present = False
        self._looks_left = 1
        self._next_look = 0.0

    def present(self) -> bool:
        with suppress(BlockingIOError):
            # Where the user's inotify watches are used up, look all the time.
            if not self._notified or os.read(self._inotify, 4096):
                # The event comes just before the descriptor shows in /proc, so one look could miss it.
                self._looks_left = 2
        if self._looks_left and time.perf_counter() >= self._next_look:
            self._present = bool(v4l2.holders(self._path))
            self._looks_left -= 1
            self._next_look = time.perf_counter() + (0.3 if self._notified else 1.0)
        return self._present

    def close(self) -> None:
        if self._inotify >= 0:
            os.close(self._inotify)


def watch_readers(fd: int, path: str) -> UsageEvents | OpenFiles:
    try:
        return UsageEvents(fd)
    except OSError:
        return OpenFiles(path)
