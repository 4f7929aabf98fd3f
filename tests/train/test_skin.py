"""What the shadow networks do by construction, whatever their weights."""

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import avg_pool2d, interpolate, one_hot

from train.data import parts
from train.networks.live import ForeignNet
from train.networks.pooling import box_blur, doubled, halved
from train.networks.skin import Skin
from train.settings import Settings

SEEDS = st.integers(0, 999)


def labelled(left, right):
    labels = torch.where(torch.arange(64) < 32, left, right).expand(1, 64, 64)
    return one_hot(labels, parts.CLASSES).permute(0, 3, 1, 2).float()


@torch.no_grad()
def corrected(recipe, seed, image, labels, fill=0.5):
    """The crop through a small network with random weights."""
    torch.manual_seed(seed)
    network = Settings.of(recipe, width=0.25).network().eval()
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, 0, 0.3)
    more = [image.flip(3), torch.tensor([[0.7, fill, 0]])] if recipe == "live-facial" else []
    scale, offset = network(image, *more, labels)
    return image * scale + offset


def noise(seed, channels=3):
    return torch.rand(1, channels, 128, 128, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("recipe", ["live-foreign", "live-facial"])
@settings(max_examples=10)
@given(SEEDS, st.sampled_from([parts.OTHER, parts.HAT, parts.SUNGLASSES, parts.HAND]))
def test_only_the_skin_changes(recipe, seed, thing):
    change = (corrected(recipe, seed, noise(seed), labelled(parts.FACE, thing)) - noise(seed)).abs()
    assert change[..., :64].max() > 0.01 and change[..., 66:].max() < 1e-6


@pytest.mark.parametrize("recipe", ["live-foreign", "live-facial"])
@settings(max_examples=10)
@given(SEEDS, st.floats(0, 1))
def test_a_grey_picture_stays_grey(recipe, seed, fill):
    grey = noise(seed, 1).expand(-1, 3, -1, -1)
    result = corrected(recipe, seed, grey, labelled(parts.FACE, parts.HAIR), fill)
    assert (result - grey).abs().max() > 0.01 and (result - result[:, :1]).abs().max() < 1e-4


@pytest.mark.parametrize(("blur", "left"), [(True, 0.1), (False, 0.5)])
@torch.no_grad()
def test_only_a_foreign_network_with_blur_spreads_a_line(blur, left):
    network = ForeignNet([16, 16], [0, 0], [0, 0], head=1, parts=False, blur=blur).eval()
    network.body.head.bias[-4:] = 4  # holds back all detail
    image = torch.full((1, 3, 32, 32), 0.4).index_fill(3, torch.tensor([16]), 0.9)
    scale, offset = network(image)
    assert (scale * image + offset).max() - 0.4 == pytest.approx(left, abs=0.001)


def test_hair_is_protected_once_a_hat_is_in_view():
    bare, hatted = (Skin(noise(0), labelled(parts.HAIR, other)).gate(64) for other in (parts.FACE, parts.HAT))
    assert (bare == 1).all() and (hatted == 0).all()


def test_a_white_thing_changes_neither_the_skins_level_nor_its_colour():
    skin = torch.tensor([0.3, 0.2, 0.15])[None, :, None, None].expand(1, 3, 128, 128)
    with_cup = torch.where(torch.arange(128) < 64, skin, 1.0)
    plain, covered = (Skin(image, labelled(parts.FACE, parts.OTHER)) for image in (skin, with_cup))
    torch.testing.assert_close(covered.level, plain.level, rtol=0, atol=0.002)
    torch.testing.assert_close(covered.lit_colour(), plain.lit_colour(), rtol=0, atol=0.02)


@given(SEEDS)
def test_the_quick_means_equal_the_exported_ones(seed):
    image = noise(seed)[..., :12, :20]
    torch.testing.assert_close(halved(image), avg_pool2d(image, 2))
    torch.testing.assert_close(doubled(image), interpolate(image, scale_factor=2, mode="bilinear"))
    torch.testing.assert_close(box_blur(image), avg_pool2d(image, 5, 1, 2, count_include_pad=False))
