"""Carry the metadata boxes of MP4 and MOV into a new file as they are, understood or not.

FFmpeg writes only the tags that it knows, so XMP and what cameras add would be lost.
"""

import io
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

#: A box's type and its contents.
Box = tuple[bytes, bytes]

#: Boxes that hold or index the old streams, or only fill space.
_STRUCTURE = {b"ftyp", b"moov", b"mdat", b"moof", b"mfra", b"sidx", b"ssix", b"styp", b"mvex", b"iods"}
_STRUCTURE |= {b"mvhd", b"trak", b"tkhd", b"edts", b"mdia", b"tref", b"tapt", b"load", b"hnti", b"hinf"}
_STRUCTURE |= {b"free", b"skip", b"wide"}
#: A box with one of these shows the old picture, or points at places in the old file.
_UNSAFE_MARKS = (b"\xff\xd8\xff", b":Thumbnails", b"iloc", b"c2pa")
#: The way from `moov` down to the tables of where the samples lie, and the type of those tables' numbers.
_PARENTS, _OFFSETS = (b"trak", b"mdia", b"minf", b"stbl"), {b"stco": ">u4", b"co64": ">u8"}
_XMP_UUID = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_CHUNK = 1 << 22


def spans(file: BinaryIO) -> Iterator[tuple[bytes, int, int]]:
    """The type of each whole box in a file, and where its contents start and stop."""
    start, end = 0, file.seek(0, io.SEEK_END)
    while start + 8 <= end:
        file.seek(start)
        size, kind, large = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
        header, size = (16, large) if size == 1 else (8, size or end - start)
        if not header <= size <= end - start:
            return
        yield kind, start + header, start + size
        start += size


def parse(data: bytes) -> list[Box]:
    return [(kind, data[start:stop]) for kind, start, stop in spans(io.BytesIO(data))]


def pack(boxes: list[Box]) -> bytes:
    return b"".join(struct.pack(">I4s", len(body) + 8, kind) + body for kind, body in boxes)


def metadata(path: Path) -> list[tuple[str, bytes]]:
    """A name for the user, and the contents, of each metadata box of a file and of its tracks."""
    top = _read(path)
    movie = parse(dict(top).get(b"moov", b""))
    boxes = top + movie + [box for kind, body in movie if kind == b"trak" for box in parse(body)]
    boxes += [box for kind, body in boxes if kind == b"udta" for box in parse(body)]
    return [(_name(kind, body), body) for kind, body in boxes if kind not in {*_STRUCTURE, b"udta"}]


def carry_over(source: Path, target: Path, tracks: list[int]) -> None:
    """Add the source's metadata to a finished file whose index comes before its samples.

    `tracks` has the source's ID of each of the target's first tracks.
    """
    top = _read(source)
    old = parse(dict(top).get(b"moov", b""))
    old_tracks = {_track_id(body): parse(body) for kind, body in old if kind == b"trak"}
    ids = iter(tracks)
    with target.open("rb+") as file:
        start, stop = next((start, stop) for kind, start, stop in spans(file) if kind == b"moov")
        file.seek(start)
        movie = [
            (kind, pack(_merged(parse(body), old_tracks.get(next(ids, -1), []))) if kind == b"trak" else body)
            for kind, body in _merged(parse(file.read(stop - start)), old)
        ]
        # An index that shrinks is padded, so that the samples need not move.
        growth = len(pack(movie)) - (stop - start)
        if growth < 0:
            movie, growth = [*movie, (b"free", bytes(max(-growth - 8, 0)))], max(growth + 8, 0)
        try:
            index = pack([(b"moov", pack(_moved(movie, growth)))])
        except OverflowError:  # The samples would pass 4 GB. The loss is named when the files are compared.
            return
        _make_room(file, stop, growth)
        file.seek(start - 8)
        file.write(index)
        file.seek(0, io.SEEK_END)
        file.write(pack([box for box in top if _is_portable(*box)]))


def _read(path: Path) -> list[Box]:
    """A file's index and metadata boxes, without its samples."""
    boxes = []
    with path.open("rb") as file:
        for kind, start, stop in spans(file):
            if kind == b"moov" or (kind not in _STRUCTURE and any(kind)):
                file.seek(start)
                boxes.append((kind, file.read(stop - start)))
    return boxes


def _name(kind: bytes, body: bytes) -> str:
    if kind == b"XMP_" or body.startswith(_XMP_UUID):
        return "XMP"
    return f"the {kind.decode('latin-1').strip()} box" + f" {body[:4].hex()}" * (kind == b"uuid")


def _track_id(track: bytes) -> int:
    header = dict(parse(track)).get(b"tkhd", b"")
    return int.from_bytes(header[20:24] if header.startswith(b"\x01") else header[12:16])


def _is_portable(kind: bytes, body: bytes) -> bool:
    cover = kind == b"meta" and b"covr" in body  # A picture that the user chose, and no preview.
    return kind not in _STRUCTURE and (cover or not any(mark in body for mark in _UNSAFE_MARKS))


def _merged(new: list[Box], old: list[Box]) -> list[Box]:
    """The boxes in `new`, with the metadata in `old` in place of that of the same type."""
    carried = [box for box in old if box[0] != b"udta" and _is_portable(*box)]
    if user_data := b"".join(body for kind, body in old if kind == b"udta"):
        carried.append((b"udta", pack(_merged(parse(dict(new).get(b"udta", b"")), parse(user_data)))))
    return [box for box in new if box[0] not in dict(carried)] + carried


def _moved(boxes: list[Box], distance: int) -> list[Box]:
    """An index for samples that lie `distance` bytes later in the file."""
    moved = []
    for kind, body in boxes:
        if kind in _PARENTS:
            body = pack(_moved(parse(body), distance))
        elif kind in _OFFSETS:
            offsets = np.frombuffer(body, _OFFSETS[kind], offset=8).tolist()
            body = body[:8] + np.array([offset + distance for offset in offsets], _OFFSETS[kind]).tobytes()
        moved.append((kind, body))
    return moved


def _make_room(file: BinaryIO, position: int, size: int) -> None:
    """Move everything from `position` on by `size` bytes towards the end."""
    end = file.seek(0, io.SEEK_END)
    for start in reversed(range(position, end, _CHUNK) if size else ()):
        file.seek(start)
        data = file.read(min(_CHUNK, end - start))
        file.seek(start + size)
        file.write(data)
