"""The fine network and its target."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import one_hot

import rtshadow
from export.model_folder import export
from rtshadow.models import open_model
from train.data import parts
from train.networks.fine import FLOOR
from train.networks.pooling import halved
from train.networks.skin import resized
from train.settings import Settings
from train.start import trained
from train.synthesis import edges
from train.synthesis.pairs import of_crops

SKIN = one_hot(torch.full((1, 64, 64), parts.FACE), parts.CLASSES).permute(0, 3, 1, 2).float()


def left_half(side, value, other):
    return torch.where(torch.arange(side) < side // 2, value, other).expand(1, 3, side, side)


@torch.no_grad()
def maps(seed, image, labels, noise=1.0):
    """What a network with random weights returns where the foreign network doubled the left half."""
    torch.manual_seed(seed)
    network = Settings.of("live-fine", width=0.25).network().eval()
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, 0, 0.3)
    foreign = left_half(64, 2.0, 1.0), torch.zeros(1, 3, 64, 64)
    return network(image, *foreign, torch.tensor([[noise]]), labels)


def change(seed, image, labels):
    scale, offset = maps(seed, image, labels)
    return image * (scale - 1) + offset


@settings(max_examples=5)
@given(st.integers(0, 999))
def test_it_changes_nothing_away_from_the_shadow_and_keeps_grey_grey(seed):
    grey = torch.rand(1, 1, 128, 128, generator=torch.Generator().manual_seed(seed)).expand(-1, 3, -1, -1)
    changed = change(seed, grey / 2, SKIN)
    assert changed[..., :64].abs().max() > 0.1 and changed[..., 72:].abs().max() < 1e-6
    assert (changed - changed[:, :1]).abs().max() < 1e-4


def test_the_finest_detail_is_held_back_only_under_noise():
    image = torch.rand(1, 3, 128, 128, generator=torch.Generator().manual_seed(0)) / 2

    def held_back(noise):
        scale, offset = maps(0, image, SKIN, noise)
        return ((image * scale + offset + FLOOR) / (image + FLOOR)).clamp(max=2) - scale

    assert held_back(0.0).max() < 1e-4 and held_back(1.0).max() > 0.05


def test_off_the_skin_its_weights_have_no_say():
    image, hat = torch.rand(1, 3, 128, 128), SKIN.roll(parts.HAT - parts.FACE, 1)
    torch.testing.assert_close(change(0, image, hat), change(1, image, hat))


@pytest.mark.parametrize(("lifted", "steepest"), [(0.0, 0.3), (0.7, 0.01), (1.0, 0.01)])
def test_the_target_has_the_foreign_light_and_no_edge_unless_nothing_was_lifted(lifted, steepest):
    truth, source = torch.full((1, 3, 384, 384), 0.6), left_half(384, 0.3, 0.6)
    gain = left_half(128, ((0.6 + FLOOR) / (0.3 + FLOOR)) ** lifted, 1.0)
    pairs = of_crops(source, truth)._replace(inputs=(resized(source, 256), torch.zeros(1, 1)))
    target = edges.aim(pairs, gain, (gain - 1) * FLOOR, SKIN).target[0, 1, 192]
    foreign = (halved(pairs.inputs[0]) * gain + (gain - 1) * FLOOR)[0, 1, 64]
    assert target[[60, -60]].tolist() == pytest.approx(foreign[[20, -20]].tolist(), abs=0.005)
    assert target.diff().abs().max() == pytest.approx(steepest, abs=0.01)


def test_a_run_names_its_guides_and_exports_to_a_folder_that_runs(train, tmp_path, shadowed):
    saved = train(tmp_path / "run", "live-fine", width=0.25, steps=2)
    assert saved.settings.guide == "+".join(trained("live", stage).digest() for stage in ("parts", "foreign"))
    export([tmp_path / "run"], folder := tmp_path / "model")
    assert open_model(folder).fine.path.parent == folder
    assert (rtshadow.enhance(shadowed, model=folder) != rtshadow.enhance(shadowed)).any()
