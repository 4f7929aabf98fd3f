"""A folder of paired pictures: `shadow/NAME`, `clean/NAME`, and if it says who is who, `pairs.csv`."""

import csv
from pathlib import Path
from typing import NamedTuple

from rtshadow.errors import InputError
from rtshadow.files import atomic_write
from train.data import store

INDEX = "pairs.csv"
KINDS = ("shadow", "clean")


class Pair(NamedTuple):
    shadow: Path
    clean: Path
    #: Empty where the folder does not say.
    subject: str


def _rows(folder: Path) -> list[dict[str, str]]:
    if not (folder / INDEX).exists():
        return []
    with (folder / INDEX).open(encoding="utf-8-sig", errors="surrogateescape", newline="") as index:
        return list(csv.DictReader(index, restval=""))


def subjects(folder: Path) -> dict[str, str]:
    """The index, from a file's name to its subject."""
    try:
        return {row["file"]: row["subject"] for row in _rows(folder)}
    except KeyError as error:
        raise InputError(f"{folder / INDEX} lacks the column {error}") from error


def add(folder: Path, more: dict[str, str]) -> None:
    """Add files and their subjects to the index, which keeps any other columns that it has."""
    rows = _rows(folder) + [{"file": name, "subject": subject} for name, subject in more.items()]
    with (
        atomic_write(folder / INDEX) as draft,
        draft.open("w", encoding="utf-8", errors="surrogateescape", newline="") as index,
    ):
        writer = csv.DictWriter(index, rows[0], extrasaction="ignore")
        writer.writeheader()
        writer.writerows(rows)


def listing(folder: Path) -> list[Pair]:
    who, pairs = subjects(folder), []
    for shadow in store.pictures(folder / "shadow"):
        name = shadow.relative_to(folder / "shadow")
        if not (clean := folder / "clean" / name).is_file():
            raise InputError(f"{shadow} has no partner {clean}")
        pairs.append(Pair(shadow, clean, who.get(name.as_posix(), "")))
    return pairs
