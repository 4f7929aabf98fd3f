"""An ONNX file run as PyTorch operations, one for each node.

onnx2torch and onnx2pytorch both import torchvision, which the project does not install.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor
from torch.nn import functional

_TYPES = {onnx.TensorProto.FLOAT: torch.float32, onnx.TensorProto.FLOAT16: torch.float16}
#: From which input on a node takes sizes, axes or limits. As Python values, those need no wait.
_PLAIN_FROM = dict.fromkeys(
    ["Clip", "Pad", "ReduceSum", "Reshape", "Resize", "Slice", "Split", "Unsqueeze"], 1
)


def _pad(x: Tensor, pads: list[int], value: float | None = None, mode: bytes = b"constant") -> Tensor:
    half = len(pads) // 2
    last_first = [pads[axis + end] for axis in reversed(range(half)) for end in (0, half)]
    return functional.pad(x, last_first, mode.decode(), value)


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    pads = given.get("pads", [0] * 4)
    if pads[:2] != pads[2:]:
        x, pads = _pad(x, pads), [0] * 4
    strides, dilations, groups = (given.get(name, 1) for name in ("strides", "dilations", "group"))
    return functional.conv2d(x, weight, bias, strides, pads[:2], dilations, groups)


def _average_pool(
    x: Tensor, kernel_shape: list[int], strides: list[int], pads: list[int], **flags: int
) -> Tensor:
    ceil, padded = (bool(flags.get(name)) for name in ("ceil_mode", "count_include_pad"))
    return functional.avg_pool2d(x, kernel_shape, strides, pads[:2], ceil, padded)


def _max_pool(
    x: Tensor, kernel_shape: list[int], strides: list[int], pads: list[int] | None = None
) -> Tensor:
    return functional.max_pool2d(
        _pad(x, pads, -torch.inf) if pads and any(pads) else x, kernel_shape, strides
    )


def _resize(
    x: Tensor, _: None, scales: list[float] | None, sizes: list[int] | None = None, **given: Any
) -> Tensor:
    how: dict[str, Any] = {"size": sizes[2:]} if sizes else {"scale_factor": (scales or [])[2:]}
    if given["mode"] == b"nearest":
        return functional.interpolate(x, **how)
    corners = given.get("coordinate_transformation_mode") == b"align_corners"
    return functional.interpolate(x, mode="bilinear", align_corners=corners, **how)


def _depth_to_space(x: Tensor, blocksize: int, mode: bytes = b"DCR") -> Tensor:
    if mode == b"DCR":
        x = x.unflatten(1, (blocksize**2, -1)).transpose(1, 2).flatten(1, 2)
    return functional.pixel_shuffle(x, blocksize)


def _slice(
    x: Tensor,
    starts: list[int],
    ends: list[int],
    axes: list[int] | None = None,
    steps: list[int] | None = None,
) -> Tensor:
    key = [slice(None)] * x.ndim
    for axis, *limits in zip(
        axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=True
    ):
        key[axis] = slice(*limits)
    return x[tuple(key)]


def _unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    for axis in axes:
        x = x.unsqueeze(axis)
    return x


#: Each takes a node's inputs in order, and its attributes by name.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "Abs": torch.abs,
    "Add": operator.add,
    "AveragePool": _average_pool,
    "Cast": lambda x, to: x.to(_TYPES[to]),
    "Clip": torch.clamp,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "ConvTranspose": lambda x, weight, bias, strides: functional.conv_transpose2d(x, weight, bias, strides),
    "DepthToSpace": _depth_to_space,
    "Div": operator.truediv,
    "Exp": torch.exp,
    "Flatten": lambda x, axis=1: x.reshape(x.shape[:axis].numel(), -1),
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSwish": functional.hardswish,
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: functional.leaky_relu(x, alpha),
    "Log": torch.log,
    "MatMul": torch.matmul,
    "Max": torch.maximum,
    "MaxPool": _max_pool,
    "Min": torch.minimum,
    "Mul": operator.mul,
    "Neg": operator.neg,
    "Pad": _pad,
    "Pow": torch.pow,
    "PRelu": lambda x, slope: functional.prelu(x, slope.flatten()),
    "Reciprocal": torch.reciprocal,
    "ReduceMax": lambda x, axes=(), keepdims=1: x.amax(axes, bool(keepdims)),
    "ReduceMean": lambda x, axes=None, keepdims=1: x.mean(axes, bool(keepdims)),
    "ReduceSum": lambda x, axes=None, keepdims=1: x.sum(axes, bool(keepdims)),
    "Relu": torch.relu,
    "Reshape": lambda x, shape, allowzero=0: x.reshape(shape),
    "Resize": _resize,
    "Sigmoid": torch.sigmoid,
    "Slice": _slice,
    "Softmax": lambda x, axis=-1: x.softmax(axis),
    "Softplus": functional.softplus,
    "Split": lambda x, sizes, axis=0: x.split(sizes, axis),
    "Sqrt": torch.sqrt,
    "Sub": operator.sub,
    "Tanh": torch.tanh,
    "Transpose": lambda x, perm: x.permute(perm),
    "Unsqueeze": _unsqueeze,
}


class TorchModel:
    """Knows the operations of the face models and the shipped networks, at opset 17."""

    def __init__(self, serialised: bytes, device: str) -> None:
        graph = onnx.shape_inference.infer_shapes(serialised, data_prop=True).graph
        shapes = {
            value.name: [axis.dim_value for axis in value.type.tensor_type.shape.dim]
            for value in (*graph.input, *graph.value_info)
        }
        arrays = {tensor.name: numpy_helper.to_array(tensor) for tensor in graph.initializer}
        self._inputs, self._outputs = ([value.name for value in side] for side in (graph.input, graph.output))
        self._constants: dict[Any, Any] = {"": None}
        self._steps: list[tuple[Callable[..., Any], list[Any], dict[str, Any], list[str]]] = []
        for node in graph.node:
            attributes = {entry.name: helper.get_attribute_value(entry) for entry in node.attribute}
            if node.op_type == "Constant":
                arrays[node.output[0]] = numpy_helper.to_array(attributes["value"])
            elif node.op_type == "Identity" and node.input[0] in arrays:
                arrays[node.output[0]] = arrays[node.input[0]]
            elif node.op_type == "Shape":
                arrays[node.output[0]] = np.array(shapes[node.input[0]])
            elif node.op_type in ("Slice", "Concat") and all(name in arrays for name in node.input):
                # These work out sizes, which must be known before a run.
                given = [torch.tensor(arrays[name]) for name in node.input]
                arrays[node.output[0]] = _OPERATIONS[node.op_type](*given, **attributes).numpy()
            elif node.op_type not in _OPERATIONS:
                raise NotImplementedError(f"the PyTorch runner has no {node.op_type}")
            else:
                keys: list[Any] = list(node.input)
                for index, name in enumerate(node.input):
                    if name and index >= _PLAIN_FROM.get(node.op_type, len(keys)):
                        keys[index] = ("plain", name)
                        self._constants[keys[index]] = arrays[name].tolist()
                    elif name in arrays:
                        self._constants[name] = torch.tensor(arrays[name], device=device)
                self._steps.append((_OPERATIONS[node.op_type], keys, attributes, list(node.output)))

    def __call__(self, *inputs: Tensor) -> list[Tensor]:
        values = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for operation, keys, attributes, names in self._steps:
            result = operation(*(values[key] for key in keys), **attributes)
            values.update(zip(names, result if isinstance(result, tuple) else [result], strict=True))
        return [values[name] for name in self._outputs]
