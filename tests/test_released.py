"""What each release stored still opens. The files are in `released/`, beside the data folder."""

import json
import shutil

import numpy as np
import pytest

import rtshadow
from rtshadow.live.settings import load_settings, save_settings
from rtshadow.models import open_model


@pytest.fixture(params=["652ec05"])
def release(request, data):
    folder = data.parent / "released" / request.param
    if not folder.is_dir():
        pytest.skip(f"needs {folder}")
    return folder


def test_its_model_folder_opens_whole_and_runs(release, shadowed, caplog):
    folder = release / "model"
    card, model = json.loads((folder / "card.json").read_bytes()), open_model(folder)
    assert model.margin == card["margin"] and {stage.path.parent for stage in model.stages} == {folder}
    for name, entry in card["stages"].items():
        stage = getattr(model, name)
        assert (stage.size, list(stage.inputs)) == (entry["size"], entry["inputs"])
        assert stage.knobs == {knob: highest for knob, (_, highest) in entry["knobs"].items()}
    for knobs in ({"soften": 0, "fill": 0}, {"remove": 0, "soften": 1, "fill": 1, "brighten": 1}):
        assert not np.array_equal(rtshadow.enhance(shadowed, model=folder, device="cpu", **knobs), shadowed)
    assert not caplog.messages


def test_its_settings_open_whole_and_survive_a_change(release, tmp_path, monkeypatch):
    stored = json.loads((release / "settings.json").read_bytes())
    del stored["version"]
    shutil.copyfile(release / "settings.json", tmp_path / "settings.json")
    monkeypatch.setenv("RTSHADOW_CONFIG", str(tmp_path))
    assert load_settings() == stored
    save_settings({"fill": 0.5})
    assert load_settings() == stored | {"fill": 0.5}
