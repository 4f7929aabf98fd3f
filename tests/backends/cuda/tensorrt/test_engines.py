"""Building and caching real engines, which TensorRT-RTX does with no GPU."""

import dataclasses
import shutil
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from typer.testing import CliRunner

from rtshadow.backends.cuda.requirements import GpuInfo
from rtshadow.backends.cuda.tensorrt import builder, engine_cache
from rtshadow.backends.cuda.tensorrt.builder import (
    CURRENT,
    PORTABLE,
    Builder,
    builder_for,
    builders,
    read_source,
)
from rtshadow.backends.cuda.tensorrt.engine_cache import EngineCache
from rtshadow.backends.cuda.tensorrt.network import TensorRtNetwork
from rtshadow.backends.cuda.tensorrt.prebuild import build_engines
from rtshadow.cli import app
from rtshadow.errors import DeviceError, ModelError
from rtshadow.models import face_model, open_model
from tests.backends.drivers import driver, run

pytest.importorskip("tensorrt_rtx_bindings", reason="needs the cuda extra")
BUILD = [sys.executable, "-m", "rtshadow", "build", "--target", "sm86", "-o"]
#: The two detectors, the mesh and the segmenter, and the networks of `live`.
ENGINES = 4 + len(open_model("live").stages)


@pytest.fixture
def source():
    return read_source(face_model("detector_near"), "fp16")


@pytest.fixture
def cache(tmp_path, caplog):
    caplog.set_level("INFO", "rtshadow")
    return EngineCache(builder_for("sm89", "fp16"), tmp_path / "engines")


def tiny_model(folder, body="y = Relu(x)", kind="float[1,3,8,8]"):
    text = f'<ir_version: 8, opset_import: ["" : 17, "ours" : 1]> g ({kind} x) => ({kind} y) {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), folder / "tiny.onnx")
    return folder / "tiny.onnx"


@pytest.mark.parametrize(
    ("target", "precision"),
    [*((f"sm{number}", "fp16") for number in (75, 80, 89, 120, 121)), ("sm75", "fp32"), ("sm120", "fp32")],
)
def test_every_engine_builds(tmp_path, target, precision):
    assert target in build_engines(open_model("live"), precision, target, tmp_path)
    built = [engine_cache.read(entry) for entry in tmp_path.glob(f"*-{precision}-{target}-*.engine")]
    assert len(built) == ENGINES and all(len(engine) > 100_000 for engine in built)


def test_two_processes_build_each_engine_once_and_a_third_builds_none(tmp_path):
    def start():
        return subprocess.Popen(
            [*BUILD, tmp_path], cwd=Path(__file__).parents[4], stderr=subprocess.PIPE, text=True
        )

    racing = [start(), start()]
    said = "".join(process.communicate()[1] for process in racing)
    assert [process.returncode for process in racing] == [0, 0]
    assert said.count("Building the engine") == ENGINES and "again" not in said
    assert (
        sorted(path.suffix for path in tmp_path.iterdir() if path.suffix != ".lock") == [".engine"] * ENGINES
    )
    assert start().communicate()[1].startswith(f"{ENGINES} engines for sm86")


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: b"",
        lambda stored: stored[:-1],
        lambda stored: stored[:5000] + bytes([stored[5000] ^ 1]) + stored[5001:],
        lambda stored: stored.replace(b"engine 1\n", b"engine 2\n", 1),
    ],
    ids=["empty", "cut short", "one bit", "another format"],
)
def test_a_damaged_entry_is_rebuilt_with_a_notice(cache, source, caplog, damage):
    cache.get(source)
    entry = cache.entry(source)
    entry.write_bytes(damage(entry.read_bytes()))
    assert cache.get(source) == engine_cache.read(entry)
    assert caplog.messages[1:] == ["The engine for detector_near is damaged; building it again"]


def test_a_stale_entry_is_rebuilt_with_a_notice(cache, source, caplog):
    engine_cache.write(cache.entry(source), b"from before")
    engine = cache.get(source, lambda stored: None if stored == b"from before" else stored)
    assert len(engine) > 100_000 and engine == cache.get(source)
    assert caplog.messages == ["The engine for detector_near is stale; building it again"]


def test_an_interrupted_write_leaves_no_entry(cache, source, monkeypatch):
    def half_written(path, data):
        with path.open("wb") as file:
            file.write(data[:1000])
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "write_bytes", half_written)
        cache.get(source)
    assert not cache.entry(source).exists()
    assert cache.get(source) and not list(cache.folder.glob("*.part*"))


def test_the_key_holds_all_that_an_engine_depends_on(cache, source, tmp_path, monkeypatch):
    def key(source=source, **changes):
        return EngineCache(dataclasses.replace(cache.builder, **changes)).entry(source).stem[-24:]

    keys = [
        key(),
        key(read_source(source.path, "fp32")),
        key(read_source(face_model("mesh"), "fp16")),
        key(target="sm86"),
        key(target=CURRENT, gpu=GpuInfo("H100", 90, "13.0")),
        key(target=CURRENT, gpu=GpuInfo("H200", 90, "13.0")),
    ]
    assert key(read_source(Path(shutil.copy(source.path, tmp_path)), "fp16")) == keys[0]
    monkeypatch.setattr(cache.builder.trt, "__version__", "1.8")
    keys.append(key())
    monkeypatch.setattr(Builder, "rtx", False)
    keys.append(key())
    monkeypatch.setattr("platform.system", lambda: "Plan 9")
    keys.append(key())
    assert len(set(keys)) == len(keys)


def test_which_tensorrt_serves_which_gpu(monkeypatch, tmp_path):
    def order(capability):
        return [(one.rtx, one.target) for one in builders(GpuInfo("any", capability, "13.0"))]

    monkeypatch.setattr(builder, "CLASSIC", ("no_such_module",))
    assert order(89) == [(True, "sm89")] and order(90) == [(True, CURRENT), (True, PORTABLE)]
    assert builders(GpuInfo("any", 90, "13.0"))[1].build(read_source(tiny_model(tmp_path), "fp16"))
    monkeypatch.setattr(builder, "CLASSIC", ("os",))  # any module that is installed
    assert order(89) == [(True, "sm89"), (False, CURRENT)] and order(90)[0] == (False, CURRENT)


def test_an_engine_that_never_loads_is_one_error_with_tensorrts_reason(cache, tmp_path, capfd):
    path = tiny_model(tmp_path)
    cache.builder.build(read_source(path, "fp16"))
    with pytest.MonkeyPatch.context() as patch, pytest.raises(DeviceError) as caught:
        patch.setattr(Builder, "build", lambda *_: b"no engine" * 100)
        TensorRtNetwork(None, cache, path)
    assert "cannot load the engine for tiny" in str(caught.value) and "no reason" not in str(caught.value)
    assert capfd.readouterr() == ("", "")


def test_models_that_cannot_be_built(cache, tmp_path):
    with pytest.raises(DeviceError, match=r"cannot read .*tiny"):
        cache.get(read_source(tiny_model(tmp_path, "y = ours.Strange(x)"), "fp16"))
    for kind in ("float[N,3,8,8]", "double[1,3,8,8]"):
        with pytest.raises(ModelError, match="float32 and of a fixed shape"):
            read_source(tiny_model(tmp_path, kind=kind), "fp16")
    (tmp_path / "tiny.onnx").write_bytes(b"not a model")
    with pytest.raises(ModelError, match="cannot load"):
        read_source(tmp_path / "tiny.onnx", "fp16")


def test_a_folder_that_cannot_be_written(cache, source):
    cache.folder.touch()
    with pytest.raises(DeviceError, match="cannot write engines to"):
        cache.get(source)


def test_build_takes_this_machines_gpu_or_asks_for_a_target(tmp_path):
    done = run(tmp_path, "build")
    assert (done.returncode, done.stderr.count("\n")) == (1, 1) and "--target" in done.stderr
    driver(tmp_path, sm=120)
    assert "for Paper Card" in run(tmp_path, "build").stderr
    assert len(list(tmp_path.glob("*-fp16-sm120-*.engine"))) == ENGINES


def test_an_unknown_target_is_a_wrong_call():
    result = CliRunner().invoke(app, ["build", "--target", "sm61"])
    assert result.exit_code == 2 and "sm89" in result.stderr
