import json
import shutil

import numpy as np
import pytest

import rtshadow
from rtshadow.models import open_model

LIVE = open_model("live").foreign.path.parent


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(LIVE, tmp_path / "model")


def edit(folder, change):
    card = json.loads((folder / "card.json").read_text())
    change(card)
    (folder / "card.json").write_text(json.dumps(card))


def test_a_folder_with_one_stage_takes_the_other_from_live(folder, shadowed):
    edit(folder, lambda card: card["stages"].pop("facial"))
    (folder / "facial.onnx").unlink()
    assert np.array_equal(rtshadow.enhance(shadowed, model=folder), rtshadow.enhance(shadowed))


def test_a_knob_that_the_model_lacks_is_named_once_when_it_is_set(folder, shadowed, caplog):
    edit(folder, lambda card: card["stages"]["facial"]["knobs"].pop("fill"))
    with rtshadow.Enhancer(model=folder, device="cpu", fill=0) as enhancer:
        enhancer.process(shadowed)
        assert not caplog.messages
        enhancer.fill = 1
        for _ in range(2):
            enhancer.process(shadowed)
    assert caplog.messages == [f"fill has no effect: {folder / 'facial.onnx'} lacks that knob"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_card_saved_by_a_windows_editor_opens(folder, encoding):
    card = folder / "card.json"
    card.write_text(card.read_text(), encoding, newline="\r\n")
    assert open_model(folder).margin == open_model("live").margin


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda f: edit(f, lambda card: card.update(format=3)), "format is 3"),
        (lambda f: edit(f, lambda card: card.pop("margin")), "lacks the entry 'margin'"),
        (lambda f: edit(f, lambda card: card.update(margin="wide")), "margin must be"),
        (lambda f: edit(f, lambda card: card["stages"]["foreign"].update(size=64)), "foreign.onnx"),
        (
            lambda f: edit(f, lambda card: card["stages"]["foreign"].update(inputs=["depth"])),
            "inputs of foreign",
        ),
        (lambda f: (f / "card.json").write_text("{\n,"), "line 2"),
        (lambda f: (f / "facial.onnx").unlink(), "facial.onnx is missing"),
        (lambda f: (f / "foreign.onnx").write_bytes(b"not a model"), "cannot load"),
    ],
)
def test_a_damaged_folder_gets_one_line_with_the_cause(folder, shadowed, damage, cause):
    damage(folder)
    with pytest.raises(rtshadow.Error, match=cause) as raised:
        rtshadow.enhance(shadowed, model=folder)
    assert "\n" not in str(raised.value)
