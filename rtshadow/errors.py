"""Errors that a user can cause."""

from typing import Self


class Error(Exception):
    """Base of every error that a user can cause. Its message is one line: "cause" or "cause; fix"."""

    def __init__(self, cause: str, fix: str = "") -> None:
        super().__init__(f"{cause}; {fix}" if fix else cause)
        #: What went wrong.
        self.cause = cause
        #: What the user can do about it, or "" if the cause says enough.
        self.fix = fix

    def within(self, context: str) -> Self:
        """The same error, with `context` and a colon in front of its cause."""
        return type(self)(f"{context}: {self.cause}", self.fix)


class InputError(Error, ValueError):
    """A picture, a file or a value that cannot be used."""


class ModelError(Error):
    """A model folder that is missing, damaged or from a newer release."""


class DeviceError(Error):
    """A device that was asked for and cannot be used."""


def one_line(error: object) -> str:
    """A library's message without its line breaks."""
    return " ".join(str(error).split())
