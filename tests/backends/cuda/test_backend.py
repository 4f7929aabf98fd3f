"""The whole GPU path against the CPU path: with the kernels on the host, and on a GPU."""

import json
from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

import numpy as np
import onnx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from benchmarks.runners import CustomEnhancer, need_gpu, need_torch_on_gpu
from rtshadow import Enhancer
from rtshadow.backends.cpu import onnxruntime
from rtshadow.errors import DeviceError, InputError, ModelError
from rtshadow.models import open_model
from rtshadow.pipeline.geometry import merged
from rtshadow.pipeline.state import MAX_REUSES, MAX_SKIPS
from tests.backends.cuda.gpus import HostGpu, OnHostGpu
from tests.backends.cuda.support import RUNNERS, assert_agrees, drifting, enhancer_through, on_host, real_fp16
from tests.models import made_up

KNOBS = {"remove": 0.9, "soften": 0.8, "fill": 0.3, "brighten": 0.5, "warmth": 0.3}


@pytest.fixture(params=RUNNERS)
def on_gpu(request):
    return partial(enhancer_through, request.param)


@pytest.fixture
def both(on_gpu):
    with on_gpu(**KNOBS) as gpu, Enhancer(device="cpu", **KNOBS) as cpu:
        assert (gpu.device, cpu.device) == ("cuda", "cpu")
        yield gpu, cpu


def assert_streams_agree(gpu, cpu, frames):
    for frame in frames:
        before = frame.copy()
        assert_agrees(gpu.process(frame), cpu.process(frame), frame)
        assert_array_equal(frame, before)
        for one, other in zip(gpu.last_faces, cpu.last_faces, strict=True):
            assert_allclose(one.landmarks, other.landmarks, atol=0.01 * other.box.size)


@pytest.mark.parametrize(
    "form",
    [lambda a: a, lambda a: a[..., ::-1].copy()[..., ::-1], lambda a: a * np.uint16(257), np.asfortranarray],
    ids=["rgb", "bgr", "uint16", "fortran"],
)
def test_a_stream_matches_the_cpu(both, shadowed, form):
    assert_streams_agree(*both, map(form, drifting(shadowed[:301, :403], 4)))


def test_two_heads_at_the_edge_match_the_cpu(both, shadowed):
    frame = np.hstack([shadowed[45:260, 165:290], shadowed[45:260, 165:300]])
    assert_streams_agree(*both, [frame] * 3)
    one, other = (face.head(open_model("live").margin) for face in both[0].last_faces)
    assert abs(one.x - other.x) < one.size and min(one.x, other.x) < one.size / 2


def test_each_set_of_stages_matches_the_cpu(both, shadowed):
    for knobs in ({"remove": 0}, {"soften": 0, "fill": 0}, {"remove": 1, "brighten": 0, "warmth": 0}):
        for enhancer in both:
            for name, value in knobs.items():
                setattr(enhancer, name, value)
        assert_streams_agree(*both, [shadowed] * 2)
    both[0].remove = 0
    assert_array_equal(both[0].process(shadowed), shadowed)
    assert len(both[0].last_faces) == 1


def test_a_face_leaves_and_returns_as_on_the_cpu(both, shadowed):
    empty = np.full_like(shadowed, 90)
    for index, frame in enumerate([empty, *[shadowed] * 6, *[empty] * 5, *[shadowed] * 6]):
        result, expected = (enhancer.process(frame, index / 10) for enhancer in both)
        assert len(both[0].last_faces) == len(both[1].last_faces)
        assert np.abs(result.astype(int) - expected).mean() < 0.1
    assert_agrees(result, expected, shadowed)


def test_both_backends_reuse_the_facial_maps_in_the_same_frames(shadowed):
    """Only on the host, since FP16 can tip a decision that is close."""
    both, used = (CustomEnhancer(on_host, **KNOBS), Enhancer(device="cpu", **KNOBS)), []
    for index, frame in enumerate([shadowed] * 12 + [shadowed // 2] * 4):
        for enhancer in both:
            enhancer.fill = 0.3 if index < 14 else 0.4
            enhancer.process(frame)
        on_gpu, on_cpu = (next(iter(one._planner._states.values())).facial for one in both)
        fetch = both[0]._backend._gpu.fetch
        assert fetch(on_gpu.reuses.owner) == on_cpu.reuses
        assert_allclose(fetch(on_gpu.crop.owner), on_cpu.crop, atol=0.05)
        used.append(int(on_cpu.reuses))
    assert max(used) == MAX_REUSES and used[0] == used[12] == used[14] == 0


def test_both_backends_skip_the_foreign_network_and_the_mesh_in_the_same_frames(portrait, shadowed, tmp_path):
    """Only on the host, as above."""
    model, skipped = made_up.write_idle_model(tmp_path), []
    both = CustomEnhancer(on_host, model=model), Enhancer(device="cpu", model=model)
    for frame in [portrait] * 16 + [shadowed] * 2:
        before = [enhancer.last_faces for enhancer in both]
        assert_streams_agree(*both, [frame])
        on_gpu, on_cpu = (next(iter(one._planner._states.values())).foreign.skips for one in both)
        assert both[0]._backend._gpu.fetch(on_gpu.owner) == on_cpu
        coasted = [enhancer.last_faces == faces for enhancer, faces in zip(both, before, strict=True)]
        assert coasted[0] == coasted[1]
        skipped.append((int(on_cpu), coasted[1]))
    assert max(skipped)[0] == MAX_SKIPS and skipped[16] == (0, False) and any(mesh for _, mesh in skipped)


def test_noise_is_averaged_as_on_the_cpu_also_when_analyse_comes_between(both, shadowed):
    rng = np.random.default_rng(0)
    frames = [
        (shadowed[:300, 100:350] // 2 + rng.integers(0, 6, (300, 250, 3))).astype(np.uint8) for _ in range(6)
    ]
    assert_streams_agree(*both, frames)
    assert len(both[0].analyse(frames[0])) == 2
    assert (both[0].process(frames[1]) != frames[1]).mean() > 0.3


def test_the_segmenter_is_loaded_and_checked_when_it_is_first_needed(shadowed):
    def load(path):
        return (lambda image: [1.0]) if path.stem == "person" else onnxruntime.load(path)

    with CustomEnhancer(partial(on_host, load=load)) as gpu:
        gpu.process(shadowed)
        gpu.brighten = 1
        with pytest.raises(DeviceError, match="the answer of person differs"):
            gpu.process(shadowed)


def test_in_place(both, shadowed):
    frame = shadowed.copy()
    assert both[0].process(frame, out=frame) is frame
    assert_agrees(frame, both[1].process(shadowed), shadowed)


class Lazy:
    def __init__(self, array):
        self._array, self.shape = array, array.shape

    def __getitem__(self, key):
        return self._array[key] / np.float32(255)


@pytest.mark.parametrize("method", ["analyse", "analyse_still"])
def test_corrections_of_a_lazy_picture_match_the_cpu(both, shadowed, method):
    picture = np.hstack([shadowed[:256, 100:350]] * 2)
    results = [picture.copy(), picture.copy()]
    for enhancer, result in zip(both, results, strict=True):
        corrections = getattr(enhancer, method)(Lazy(picture))
        getattr(enhancer, method)(Lazy(picture // 2))  # must not write into the earlier corrections
        assert len(corrections) == 3  # two heads, and the light that they share
        for correction in corrections:
            correction.apply(result)
    assert_agrees(*results, picture)


def test_a_head_larger_than_the_first_buffers(both, shadowed):
    frame = (shadowed[20:230, 120:330] * np.uint16(257)).repeat(7, 0).repeat(7, 1)
    assert_streams_agree(*both, [frame])


@pytest.mark.parametrize("kind", ["black", "white", "noise"])
def test_a_sudden_blank_or_noisy_frame_does_not_flash(both, shadowed, kind):
    noise = np.random.default_rng(0).integers(0, 256, shadowed.shape, np.uint8)
    frame = {"black": noise * 0, "white": noise | 255, "noise": noise}[kind]
    for picture in (shadowed, frame, frame, shadowed):
        result, expected = (enhancer.process(picture) for enhancer in both)
        assert np.percentile(np.abs(result.astype(int) - expected), 99.9) <= 8


def test_fp16_networks_stay_within_45_db(shadowed):
    with (
        CustomEnhancer(partial(on_host, load=real_fp16), **KNOBS) as gpu,
        Enhancer(device="cpu", **KNOBS) as cpu,
    ):
        assert_streams_agree(gpu, cpu, drifting(shadowed, 3))


def write_model(folder, facial_side=40):
    """Stages of different sizes, the facial one without a mirror."""
    for name, side in (("foreign", 56), ("facial", facial_side)):
        kind = f"float[1,3,{side},{side}]"
        text = f"""<ir_version: 8, opset_import: ["" : 17]> g ({kind} image) => ({kind} scale, {kind} offset)
            <float a = {{1.3}}, float b = {{0.1}}> {{ scale = Sub(a, image) offset = Mul(image, b) }}"""
        onnx.save(onnx.parser.parse_model(text), folder / f"{name}.onnx")
    stages = {
        name: {"size": n, "inputs": ["image"], "knobs": {}} for name, n in (("foreign", 56), ("facial", 40))
    }
    (folder / "card.json").write_text(json.dumps({"format": 1, "margin": 1.9, "stages": stages}))
    return folder


def test_stages_of_different_sizes_match_the_cpu(on_gpu, shadowed, tmp_path, monkeypatch):
    monkeypatch.setenv("RTSHADOW_ENGINES", str(tmp_path / "engines"))
    model = write_model(tmp_path)
    with on_gpu(model=model) as gpu, Enhancer(device="cpu", model=model) as cpu:
        assert_streams_agree(gpu, cpu, [shadowed] * 2)


def test_a_model_with_all_four_stages_matches_the_cpu(on_gpu, shadowed, tmp_path, monkeypatch):
    monkeypatch.setenv("RTSHADOW_ENGINES", str(tmp_path / "engines"))
    model = made_up.write_model(tmp_path, ["foreign", "fine", "facial", "parts"])
    with on_gpu(model=model) as gpu, Enhancer(device="cpu", model=model) as cpu:
        assert_streams_agree(gpu, cpu, drifting(np.hstack([shadowed[:260, 150:290]] * 2), 2))


def test_a_network_of_another_size_than_its_card_says_is_refused(shadowed, tmp_path):
    with CustomEnhancer(on_host, model=write_model(tmp_path, 32)) as gpu, pytest.raises(ModelError):
        gpu.process(shadowed)


def test_a_frame_is_one_graph_and_one_wait_and_moves_only_the_head(on_gpu, shadowed):
    frame = np.pad(shadowed.repeat(2, 0).repeat(2, 1), ((28, 28), (448, 448), (0, 0)))
    with on_gpu(**KNOBS | {"brighten": 0, "warmth": 0}) as enhancer, ExitStack() as stack:
        enhancer.process(frame, 0.0)
        gpu = enhancer._backend._gpu
        owners = dict.fromkeys(["capture", "launch", "pinned", "copy", "wait"], gpu)
        spies = {
            name: stack.enter_context(patch.object(owner, name, wraps=getattr(owner, name)))
            for name, owner in (owners | {"empty": gpu.xp, "zeros": gpu.xp}).items()
        }
        results = []
        for step in (1, 2):  # too soon for the next search
            enhancer.remove, enhancer.fill = 0.3 * step, 0.4 * step
            results.append(frame.copy())
            enhancer.process(results[-1], step / 100, out=results[-1])
    counts = {name: spy.call_count for name, spy in spies.items() if spy.called}
    assert counts == {"copy": 2 * 4, "wait": 2}
    assert sum(call.args[2] for call in spies["copy"].call_args_list) / 2 < frame.nbytes / 4
    assert (results[0] != results[1]).any()


def test_arrays_on_the_gpu_with_kernels_on_the_host(shadowed):
    with CustomEnhancer(on_host, **KNOBS) as gpu, Enhancer(device="cpu", **KNOBS) as cpu:
        first, second, third = (OnHostGpu(frame) for frame in drifting(shadowed, 3))
        expected = [cpu.process(frame) for frame in drifting(shadowed, 3)]
        out = OnHostGpu(np.zeros_like(shadowed)[..., ::-1])
        new = gpu.process(first)
        assert gpu.process(second, out=second) is second and gpu.process(third, out=out) is out
        for arguments in zip([new, second.array, out.array], expected, drifting(shadowed, 3), strict=True):
            assert_agrees(*arguments)
        assert_array_equal(first.array, shadowed)
        for enhancer, rgb, wrong in ((gpu, first, shadowed), (gpu, shadowed, out), (cpu, first, None)):
            with pytest.raises(InputError):
                enhancer.process(rgb, out=wrong)


@pytest.mark.gpu
@pytest.mark.parametrize("runner", ["tensorrt", "torch-captured"])
@pytest.mark.parametrize("library", ["cupy", "torch"])
def test_arrays_on_a_gpu_and_the_callers_stream(runner, library, shadowed):
    need_gpu()
    import cupy

    if library == "torch":
        need_torch_on_gpu()
    wrap = pytest.importorskip(library).from_dlpack
    with enhancer_through(runner, **KNOBS) as gpu, Enhancer(device="cpu", **KNOBS) as cpu:
        for frame in drifting(shadowed, 8):
            with cupy.cuda.Stream(non_blocking=True) as stream:
                pixels = 255 - cupy.asarray(255 - frame)  # still being made when `process` is called
                rgb = wrap(pixels)
                assert gpu.process(rgb, out=rgb) is rgb and cupy.cuda.get_current_stream() == stream
                assert_agrees(pixels.get(), cpu.process(frame), frame)
        assert_agrees(gpu.process(wrap(cupy.asarray(frame))).get(), cpu.process(frame), frame)


@pytest.mark.gpu
def test_auto_takes_tensorrt_and_only_the_first_run_builds(tmp_path, monkeypatch, caplog):
    need_gpu("TensorRT")
    monkeypatch.setenv("RTSHADOW_ENGINES", str(tmp_path))
    caplog.set_level("INFO", "rtshadow")
    for builds in (True, False):
        caplog.clear()
        with Enhancer() as enhancer:
            assert enhancer.device == "cuda", caplog.text
        assert ("uilding" in caplog.text) == builds


def test_the_start_up_check_passes_fp16_and_catches_a_broken_path():
    pytest.importorskip("cupy", reason="needs the cuda extra")
    from rtshadow.backends.cuda.startup import verify

    model, gpu = open_model("live"), HostGpu()
    verify(on_host(model, load=real_fp16), model)
    launch = gpu.launch
    gpu.launch = lambda kernel, *arguments: kernel == "composite" or launch(kernel, *arguments)
    with pytest.raises(DeviceError, match="a test picture differs"):
        verify(on_host(model, gpu), model)
    with pytest.raises(DeviceError, match="the answer of detector_near differs"):
        verify(on_host(model, load=lambda path: lambda *_: [np.nan, np.nan]), model)


@given(st.lists(st.tuples(*[st.integers(0, 30)] * 2, *[st.integers(1, 12)] * 2), max_size=8))
def test_patches_are_apart_and_hold_every_rectangle_whole(corners_and_sizes):
    rects = [(x, y, x + width, y + height) for x, y, width, height in corners_and_sizes]
    owner = np.zeros((42, 42), int)
    for number, (x0, y0, x1, y1) in enumerate(merged(rects), 1):
        assert not owner[y0:y1, x0:x1].any()
        owner[y0:y1, x0:x1] = number
    assert all(0 < owner[y0:y1, x0:x1].min() == owner[y0:y1, x0:x1].max() for x0, y0, x1, y1 in rects)
