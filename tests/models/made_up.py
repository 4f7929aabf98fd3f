"""Tiny model folders with a `parts` stage, whose networks are a few lines of ONNX text."""

import json

import onnx

from rtshadow.models import open_model

_HEADER = '<ir_version: 8, opset_import: ["" : 17]> g '
_PARTS = "float[1,7,64,64] parts"
#: The class probabilities follow the crop's colours.
_LABELLER = """(float[1,3,96,96] image) => (float[1,7,SIDE,SIDE] parts)
    <int64[4] size = {1, 3, SIDE, SIDE}, int64[1] zero = {0}, int64[1] one = {1}, float half = {0.5},
     float two = {2}, float gain = {6}> {
    small = Resize <mode = "linear"> (image, , , size)
    red = Slice(small, zero, one, one)
    mean = ReduceMean <axes = [1]> (small)
    centred = Sub(small, mean)
    apart = Abs(centred)
    root = Sqrt(red)
    squared = Pow(small, two)
    all = Concat <axis = 1> (root, apart, squared)
    logits = Mul(all, gain)
    parts = Softmax <axis = 1> (logits)
}"""
#: Brightens by the share of class 0.
_USER = """(float[1,3,48,48] image, PARTS) => (float[1,3,48,48] scale, float[1,3,48,48] offset)
    <int64[4] size = {1, 1, 48, 48}, int64[1] zero = {0}, int64[1] one = {1}, float none = {0},
     float unit = {1}, float most = {0.4}> {
    first = Slice(parts, zero, one, one)
    total = ReduceSum(parts, one)
    share = Div(first, total)
    capped = Clip(share, , most)
    gain = Resize <mode = "linear"> (capped, , , size)
    offset = Mul(image, none)
    ones = Add(offset, unit)
    scale = Add(ones, gain)
}"""

#: Lifts by a tenth more than the foreign stage does, and by less under noise.
_FINE = """(float[1,3,96,96] image, float[1,3,48,48] scale, float[1,3,48,48] offset, float[1,1] noise)
    => (float[1,3,96,96] fine_scale, float[1,3,96,96] fine_offset)
    <int64[4] size = {1, 3, 96, 96}, float tenth = {0.1}, float less = {0.02}> {
    fine_scale = Resize <mode = "linear"> (scale, , , size)
    larger = Resize <mode = "linear"> (offset, , , size)
    taken = Mul(noise, less)
    share = Sub(tenth, taken)
    more = Mul(image, share)
    fine_offset = Add(larger, more)
}"""


def write_model(folder, stages=("foreign", "facial", "parts"), parts_side=64):
    """A folder in which `foreign` and `facial` both take `parts`."""
    folder.mkdir(exist_ok=True)
    entries = {}
    for name in stages:
        text, size, inputs = {
            "parts": (_LABELLER.replace("SIDE", str(parts_side)), 96, ["image"]),
            "fine": (_FINE, 96, ["image", "scale", "offset", "noise"]),
        }.get(name, (_USER.replace("PARTS", _PARTS), 48, ["image", "parts"]))
        graph = onnx.parser.parse_model(_HEADER + text)
        onnx.save(graph, folder / f"{name}.onnx")
        knobs = {"soften": [0, 1], "fill": [0, 1], "brighten": [0, 2]} if name == "facial" else {}
        entries[name] = {"size": size, "inputs": inputs, "knobs": knobs}
    card = {"format": 2, "margin": open_model("live").margin, "stages": entries}
    (folder / "card.json").write_text(json.dumps(card))
    return folder


def write_idle_model(folder):
    """As `write_model`, with a foreign network that never finds a shadow."""
    text = _USER.replace("PARTS", _PARTS).replace("most = {0.4}", "most = {0}")
    onnx.save(onnx.parser.parse_model(_HEADER + text), write_model(folder) / "foreign.onnx")
    return folder
