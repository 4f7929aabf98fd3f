"""Decode a JPEG, and refuse one with a hole in it. Most decoders fill the hole with grey and say nothing."""

import re

import numpy as np
import simplejpeg

from rtshadow.errors import InputError

#: libjpeg's warnings that mean lost data. Its others are about habits of cameras that do no harm.
_LOST_DATA = re.compile(r"premature end|bad \w+ code|instead of RST|before marker 0xd[0-7]", re.IGNORECASE)
#: Cameras leave a little. Zeros that pass for a flat area leave the rest of the real data.
_MUCH_LEFT_OVER = re.compile(r"\d{4} extraneous")
#: What an unfinished download or a bad sector leaves in place of the data.
_ZEROS = bytes(256)
_DAMAGED = "the picture is damaged or truncated"


def decode(
    data: bytes, tables: bytes, scan: int, end: int, mode: str, progressive: bool
) -> np.ndarray | None:
    """H×W×C pixels, or None if the file is whole but needs a more lenient decoder.

    `tables` are its Huffman tables. The coded pixels lie from `scan` to `end`.
    `mode` is Pillow's: L, RGB or CMYK.
    """
    hole = data.find(_ZEROS, scan, end)
    has_zeros = hole >= 0 and len(data[hole:end].lstrip(b"\0")) > 2  # Before the end marker they are padding.
    # Zeros can also be a flat area, but only with tables that were made for it.
    if has_zeros and not progressive and not _zeros_end_a_block(tables):
        raise InputError(_DAMAGED)
    try:
        pixels: np.ndarray = simplejpeg.decode_jpeg(data, "GRAY" if mode == "L" else mode, strict=True)
    except ValueError as warning:
        if _LOST_DATA.search(str(warning)) or (has_zeros and _MUCH_LEFT_OVER.search(str(warning))):
            raise InputError(_DAMAGED) from warning
        return None
    return pixels


def _zeros_end_a_block(tables: bytes) -> bool:
    """Whether the all-zero code of the first AC table is the one for a block with no detail."""
    while len(tables) > 17 and tables[0] < 0x10:
        tables = tables[17 + sum(tables[1:17]) :]
    return tables[17:18] == b"\0"
