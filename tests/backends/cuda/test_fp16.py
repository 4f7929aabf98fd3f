"""The FP16 form of every model, run with real FP16 rounding on the CPU and through TensorRT on a GPU."""

import itertools

import numpy as np
import onnx
import pytest

from benchmarks.runners import need_gpu
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cuda.onnx_files import onnx_files
from rtshadow.models import PARTS_SHAPE, open_model
from rtshadow.pipeline import reference
from rtshadow.pipeline.geometry import Box
from tests.backends.cuda.gpus import make_gpu
from tests.backends.cuda.support import real_fp16, source_of

NAMES = ["detector_near", "detector_far", "mesh", "foreign", "facial", "fine", "parts"]


def path_of(name):
    return {path.stem: path for path in onnx_files(open_model("live"))}[name]


def through_tensorrt(path):
    info, gpu = need_gpu("TensorRT"), make_gpu("gpu")
    from rtshadow.backends.cuda.host_runner import HostRunner
    from rtshadow.backends.cuda.tensorrt.builder import builders
    from rtshadow.backends.cuda.tensorrt.engine_cache import EngineCache
    from rtshadow.backends.cuda.tensorrt.network import TensorRtNetwork

    with gpu.active():
        return HostRunner(gpu, TensorRtNetwork(gpu, EngineCache(builders(info, "fp16")[0]), path))


@pytest.fixture(params=[real_fp16, pytest.param(through_tensorrt, marks=pytest.mark.gpu)])
def load(request):
    return request.param


def hard_images(side):
    noise = np.random.default_rng(0).random((1, 3, side, side), np.float32)
    backlit = np.ones_like(noise)
    backlit[..., side // 4 : -side // 4, side // 4 : -side // 4] = 0
    return [noise * 0, noise * 0 + 1, noise, noise.round(), noise / 50, backlit, 1 - backlit]


@pytest.mark.parametrize("name", NAMES)
def test_only_the_trunk_is_in_fp16(name):
    model = onnx.load_model_from_string(source_of(path_of(name), "fp16").onnx)
    onnx.checker.check_model(model, full_check=True)
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    halves = {v.name for v in graph.value_info if v.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16}
    convolutions = [node.output[0] in halves for node in graph.node if node.op_type == "Conv"]
    assert np.mean(convolutions) > 0.8 and not convolutions[-1]
    delicate = {"Log", "Exp", "Sqrt", "Pow", "ReduceMean", "ReduceSum", "Reciprocal", "Div", "Sigmoid"}
    assert not any(halves.intersection(node.input) for node in graph.node if node.op_type in delicate)
    assert {v.type.tensor_type.elem_type for v in (*graph.input, *graph.output)} == {onnx.TensorProto.FLOAT}


@pytest.mark.parametrize("name", NAMES[3:6])
def test_no_nan_and_no_flash_on_black_white_and_noise(load, name):
    stage = getattr(open_model("live"), name)
    half, single = load(stage.path), onnxruntime.load(stage.path)
    settings = [[1, 1, 0], [0.01, 0, 0]] if "knobs" in stage.inputs else [None]
    for image, knobs in itertools.product(hard_images(stage.size), settings):
        given = {"knobs": np.float32([knobs]), "parts": np.full(PARTS_SHAPE, 1 / 7, np.float32)}
        coarse = np.ones((1, 3, stage.size // 2, stage.size // 2), np.float32)
        given |= {"scale": 1.5 * coarse, "offset": 0.02 * coarse, "noise": np.float32([[0.5]])}
        inputs = [given.get(key, image) for key in stage.inputs]
        maps = half(*inputs)
        assert np.isfinite(maps).all()
        off = reference.correct(image, *maps, 1.0) - reference.correct(image, *single(*inputs), 1.0)
        assert np.abs(off).mean() < 1 / 255 and np.abs(off).max() < 10 / 255


def test_the_parts_network_stays_finite_and_labels_the_same(load, portrait):
    path = path_of("parts")
    half, face = load(path), reference.crop(portrait, Box(225, 125, 160), 128)
    assert all(np.isfinite(half(image)).all() for image in hard_images(128))
    assert np.abs(half(face)[0] - onnxruntime.load(path)(face)[0]).max() < 0.02


def test_the_segmenter_stays_finite_and_sees_the_same(load, portrait):
    path = path_of("person")
    half, image = load(path), reference.crop(portrait, Box(256, 256, 512), 256)
    assert all(np.isfinite(half(hard)).all() for hard in hard_images(256)[1:3])
    assert np.abs(half(image)[0] - onnxruntime.load(path)(image)[0]).mean() < 0.002


@pytest.mark.parametrize("name", NAMES[:3])
def test_the_face_models_stay_finite_and_see_the_same(load, name, portrait):
    path = path_of(name)
    half, side = load(path), source_of(path, "fp32").inputs["image"][-1]

    def scaled(image):
        return image if name == "mesh" else image * 2 - 1

    for image in hard_images(side):
        assert all(np.isfinite(output).all() for output in half(scaled(image)))
    face = scaled(reference.crop(portrait, Box(225, 120, 160 if name == "mesh" else 300), side))
    (places, scores), (true_places, true_scores) = half(face), onnxruntime.load(path)(face)
    best, count = true_scores.argmax(), true_scores.size
    assert true_scores.max() > 0 and abs(scores.flat[best] - true_scores.max()) < 0.2
    assert np.abs(places - true_places).reshape(count, -1)[best].max() < 0.25  # of the crop's pixels
