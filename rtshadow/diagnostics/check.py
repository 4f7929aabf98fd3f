"""One finding of `doctor`."""

from dataclasses import dataclass

from rtshadow.errors import Error


@dataclass(frozen=True)
class Check:
    """`detail` says what was found. `fix` is the step or command that mends it, where there is one."""

    name: str
    ok: bool
    detail: str
    fix: str = ""

    @classmethod
    def failed(cls, name: str, error: Error) -> "Check":
        return cls(name, False, error.cause, error.fix)
