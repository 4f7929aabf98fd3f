"""Name what an input holds and its output does not, whatever their formats."""

from collections.abc import Iterable

#: A name for the user, and a value by which the part is recognised in another file.
Part = tuple[str, object]

_TAG = "tag "


def losses(before: Iterable[Part], after: Iterable[Part]) -> list[str]:
    """A notice for each part that did not arrive. Those named "tag NAME" share one."""
    arrived = {value for _, value in after}
    lost = dict.fromkeys(name for name, value in before if value not in arrived)
    notices = [f"{name} is left out" for name in lost if not name.startswith(_TAG)]
    if tags := [name.removeprefix(_TAG) for name in lost if name.startswith(_TAG)]:
        notices.append(f"these tags are left out: {', '.join(tags)}")
    return notices
