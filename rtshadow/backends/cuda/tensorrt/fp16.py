"""An ONNX model with its convolutions in FP16. TensorRT takes its precisions from the file alone.

Only the trunk is converted: the convolutions, the matrix products, and the simple steps between them. The
last convolutions stay in FP32, since FP16 would round a landmark to an eighth of a pixel. So do the inputs,
the outputs and all other arithmetic, since sums, exponentials and powers overflow at 65504. The converters
in ONNX Runtime and onnxconverter-common round to FP16 even between two steps that they are told to leave
alone.
"""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

#: Steps that gain from FP16 by themselves. On Turing, TensorRT-RTX has no FP32 matrix product at all.
_HEAVY = {"Conv", "MatMul"}
#: Steps that can follow a convolution in FP16, and how many of their inputs hold the values (None: all).
_SIMPLE = {
    "Add": None,
    "Concat": None,
    "DepthToSpace": 1,
    "Identity": 1,
    "LeakyRelu": 1,
    "MaxPool": 1,
    "PRelu": None,
    "Relu": 1,
    "Resize": 1,
}


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    before_a_convolution = _before_a_convolution(graph)
    constants = {tensor.name: tensor for tensor in graph.initializer}
    # For each value, its name in the precisions in which it exists.
    singles: set[str] = {value.name for value in graph.input} | set(constants)
    halves: set[str] = set()
    nodes: list[onnx.NodeProto] = []

    def as_half(name: str) -> str:
        if name not in halves:
            halves.add(name)
            if name in constants:
                values = numpy_helper.to_array(constants[name]).astype(np.float16)
                graph.initializer.append(numpy_helper.from_array(values, _half(name)))
            else:
                nodes.append(helper.make_node("Cast", [name], [_half(name)], to=TensorProto.FLOAT16))
        return _half(name)

    def as_single(name: str) -> None:
        if name in halves and name not in singles:
            singles.add(name)
            nodes.append(helper.make_node("Cast", [_half(name)], [name], to=TensorProto.FLOAT))

    for original in model.graph.node:
        node = onnx.NodeProto()
        node.CopyFrom(original)
        values = _values(node)
        from_trunk = any(node.input[i] in halves and node.input[i] not in singles for i in values)
        in_half = (node.op_type in _HEAVY or from_trunk) and node.output[0] in before_a_convolution
        for index, name in enumerate(original.input):
            if in_half and index in values:
                node.input[index] = as_half(name)
            else:
                as_single(name)
        if in_half:
            halves.add(node.output[0])
            node.output[0] = _half(node.output[0])
        else:
            singles.update(node.output)
        nodes.append(node)
    for output in graph.output:
        as_single(output.name)

    used = {name for node in nodes for name in node.input} | {v.name for v in (*graph.input, *graph.output)}
    kept = [tensor for tensor in graph.initializer if tensor.name in used]
    for field, items in (("node", nodes), ("initializer", kept), ("value_info", [])):
        graph.ClearField(field)
        getattr(graph, field).extend(items)
    return result


def _half(name: str) -> str:
    return f"{name}/fp16"


def _values(node: onnx.NodeProto) -> list[int]:
    """Which of the node's inputs would be in FP16: none if it cannot be, and never sizes or scales."""
    if node.op_type == "Pad":
        return [index for index, name in enumerate(node.input) if name and index in (0, 2)]
    count = None if node.op_type in _HEAVY else _SIMPLE.get(node.op_type, 0)
    return [index for index, name in enumerate(node.input[:count]) if name]


def _before_a_convolution(graph: onnx.GraphProto) -> set[str]:
    """The values from which a convolution is still to come."""
    names: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type == "Conv" or names.intersection(node.output):
            names.update(node.input)
    return names
