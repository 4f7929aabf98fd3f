"""A batch can be stopped and run again."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from rtshadow.batch.plan import make_plan
from rtshadow.batch.report import summary
from tests.batch.photo_files import saved
from tests.batch.video_files import clip

KILLED = """
import os, sys
from pathlib import Path
from rtshadow.batch.journal import Journal
from rtshadow.batch.outputs import Outputs
with Outputs([], False, Journal("")).writing(*map(Path, sys.argv[1:])):
    os._exit(1)
"""


@pytest.fixture
def source(scene, tmp_path):
    return saved(tmp_path / "in.png", scene.shadowed)


def test_finished_files_are_done_and_the_rest_go_on(scene, source, tmp_path):
    inputs = [source, clip(tmp_path / "in.avi", [scene.shadowed] * 2, "mpeg4")]
    scene.run(*inputs)
    scene.seen.clear()
    inputs.append(saved(tmp_path / "new.png", scene.shadowed))
    lines = summary(make_plan(inputs, None), scene.run(*inputs))
    assert lines == [f"{inputs[1]}: mpeg4 video becomes h264", "1 enhanced, 2 already done"]
    assert len(scene.seen) == 1


@pytest.mark.parametrize("change", ["input", "output", "settings", "another input", "record"])
def test_an_output_that_is_not_this_inputs_result_is_neither_done_nor_replaced(scene, source, cache, change):
    target = scene.enhance(source)
    if change in ("input", "output"):  # With the same size and date.
        path = source if change == "input" else target
        status = path.stat()
        path.write_bytes(path.read_bytes()[:-1] + b"x")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    elif change == "another input":
        source = saved(source.with_name("other.png"), scene.shadowed)
    elif change == "record":
        (record,) = cache.rglob("*.json")
        record.write_bytes(record.read_bytes()[:20])
    before = target.read_bytes()
    (result,) = scene.run(source, output=target, compare=change == "settings")
    assert "--overwrite" in result.failure and target.read_bytes() == before


def test_a_later_run_removes_its_own_stale_part_and_no_other(scene, source, tmp_path):
    def killed(target):
        subprocess.run([sys.executable, "-c", KILLED, source, target], cwd=Path(__file__).parents[2])
        return set(tmp_path.glob(".*"))

    others = killed(tmp_path / "other.png")
    assert len(killed(tmp_path / "out.png")) == 2
    scene.enhance(source)
    assert set(tmp_path.glob(".*")) == others


def test_a_cache_that_cannot_be_written_fails_nothing(scene, source, cache):
    (cache / "rtshadow").touch()
    assert scene.enhance(source).is_file()


@pytest.mark.parametrize("has_face", [True, False])
def test_outputs_keep_the_files_date(scene, source, tmp_path, has_face):
    scene.has_face = has_face
    for path in (source, clip(tmp_path / "in.mp4", [scene.shadowed])):
        os.utime(path, (1_433_635_200, 1_433_635_200))
        assert scene.enhance(path).stat().st_mtime == 1_433_635_200
