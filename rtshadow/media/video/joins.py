"""MPEG streams that were joined end to end, as `cat` or a recorder does with its segments."""

from fractions import Fraction
from pathlib import Path

import av
import numpy as np

#: The sizes that a transport stream's packets can have, and where in each its header starts.
TS_PACKETS = {188: 0, 192: 4, 204: 0}
TS_SYNC = 0x47
_NULL_PID = 0x1FFF
#: A longer gap in all tracks, in seconds, is the start of another segment.
_LONGEST_GAP = 10


class Timeline:
    """Moves the times of each segment so that it follows the one before, with its tracks in step."""

    def __init__(self) -> None:
        #: Seconds to add in each segment.
        self._offsets = [Fraction(0)]
        #: For each track: its segment, and the start and end of its last packet by the file's clock.
        self._tracks: dict[int, tuple[int, Fraction, Fraction]] = {}
        #: How far any track has come, by the new clock.
        self._end: Fraction | None = None

    def place(self, packet: av.Packet) -> None:
        if packet.dts is None or packet.stream is None:
            return
        tick = Fraction(packet.time_base.num, packet.time_base.den)
        segment, start = len(self._offsets) - 1, packet.dts * tick
        if packet.stream.type in ("audio", "video"):  # The others have long gaps of their own.
            segment, before, end = self._tracks.get(packet.stream_index, (segment, start, start))
            gap = 0 if self._end is None else start + self._offsets[segment] - self._end
            if start < before or (start > end and gap > _LONGEST_GAP):
                segment += 1
                if segment == len(self._offsets):
                    self._offsets.append(self._offsets[-1] + end - start)
            end = start + (packet.duration or 0) * tick
            self._tracks[packet.stream_index] = segment, start, end
            end += self._offsets[segment]
            self._end = end if self._end is None else max(self._end, end)
        if shift := round(self._offsets[segment] / tick):
            packet.dts += shift
            packet.pts = None if packet.pts is None else packet.pts + shift


def has_hole(path: Path) -> bool:
    """Whether a transport stream has lost packets. FFmpeg says so of every join too.

    Each track counts its packets. At a join the count jumps only where a frame or a table starts.
    """
    data = np.memmap(path, np.uint8, "r")
    for size, start in TS_PACKETS.items():
        if len(data) % size == 0 and (data[start::size] == TS_SYNC).all():
            flags, low, control = (np.array(data[start + byte :: size], np.uint16) for byte in (1, 2, 3))
            pids, has_payload = (flags & 0x1F) << 8 | low, control & 0x10 > 0
            for pid in set(np.unique(pids).tolist()) - {_NULL_PID}:
                own = (pids == pid) & has_payload
                jumps = np.diff(control[own]) & 0x0F > 1
                if (jumps & (flags[own][1:] & 0x40 == 0)).any():
                    return True
            return bool((flags & 0x80).any())  # A receiver's mark for a packet that it could not repair.
    return True
