import os
from contextlib import closing

import av
import numpy as np
import pytest

from rtshadow.errors import InputError
from rtshadow.media.camera.types import Mode
from rtshadow.media.recording import CONTAINERS, Recording
from tests.live.support import near, played

MODE = Mode(64, 48, 30)
each_container = pytest.mark.parametrize("suffix", CONTAINERS)


def noise(count):
    return enumerate(np.random.default_rng(0).integers(0, 256, (count, 48, 64, 3), np.uint8))


@each_container
def test_colours_and_times_are_kept_and_repeated_times_do_no_harm(tmp_path, suffix):
    path, colour = tmp_path / f"a{suffix}", (200, 40, 90)
    with closing(Recording(path, MODE)) as recording:
        for seconds in (500, 500.04, 500.04, 499, 500.5, 503):
            recording.write(np.full((48, 64, 3), colour, np.uint8), seconds)
    frames = played(path)
    assert [frame.time for frame in frames] == pytest.approx([0, 0.04, 0.04, 0.04, 0.5, 3], abs=0.003)
    assert (frames[0].colorspace, frames[0].color_range) == (1, 1)
    assert near(frames[-1].to_ndarray(format="rgb24"), colour)


@each_container
def test_a_recording_that_is_never_closed_plays_but_for_its_last_second(tmp_path, suffix):
    with closing(Recording(tmp_path / f"a{suffix}", MODE)) as recording:
        for index, rgb in noise(90):
            recording.write(rgb, index / 30)
        assert len(played(recording.path)) >= 60


@pytest.mark.skipif(os.name != "posix", reason="file size limits")
@pytest.mark.parametrize("room", [2000, 100_000, 137_111])
@each_container
def test_a_full_disk_leaves_what_plays_or_nothing(tmp_path, suffix, room):
    import resource

    path = tmp_path / f"a{suffix}"
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with closing(Recording(path, MODE)) as recording, pytest.raises(OSError, match="too large"):
            for index, rgb in noise(300):
                recording.write(rgb, index / 30)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not path.exists() if room == 2000 else len(played(path)) >= 15


@pytest.mark.skipif(os.name != "posix", reason="links, and colons in names")
def test_nothing_is_overwritten_and_a_name_is_only_a_name(tmp_path, monkeypatch):
    (tmp_path / "link.mp4").symlink_to(tmp_path / "target")
    with pytest.raises(InputError, match="overwrites nothing"):
        Recording(tmp_path / "link.mp4", MODE)
    monkeypatch.chdir(tmp_path)
    with closing(Recording((tmp_path / "10:30 call.mp4").relative_to(tmp_path), MODE)) as recording:
        recording.write(next(noise(1))[1], 0)
    with av.open(tmp_path / "10:30 call.mp4") as container:
        assert len(list(container.decode())) == 1
