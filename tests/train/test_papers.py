"""The papers' networks, losses and schedules."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import structural_similarity

import rtshadow
from export.model_folder import export
from rtshadow.models import open_model
from train import losses
from train.checkpoint import Checkpoint
from train.networks.fse import to_maps
from train.networks.windows import WindowBlock
from train.optimiser import CosineAdamW, SteppedAdam
from train.perceptual import Lpips
from train.recipes import RECIPES
from train.settings import Settings
from train.synthesis.batch_rng import BatchRng
from train.synthesis.pairs import hinted, of_crops

PAPERS = ["psm-foreign", "psm-facial", "fse"]


def noise(seed, *shape):
    return torch.rand(shape, generator=torch.Generator().manual_seed(seed))


def stirred(settings):
    """A network whose last layers are not zero, so that it changes the picture."""
    torch.manual_seed(0)
    network = settings.network()
    for weight in network.parameters():
        if not weight.any():
            torch.nn.init.normal_(weight, 0, 0.005)
    return network


@pytest.fixture(scope="module", params=PAPERS)
def full_size(request, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("run"), Settings.of(request.param)
    Checkpoint(settings, 0, stirred(settings).state_dict(), [], {}).save(folder)
    export([folder], folder / "model")
    return RECIPES[request.param].stage, folder / "model"


def test_a_full_size_network_exports_and_runs_in_the_product(full_size, shadowed):
    stage, model = full_size
    assert getattr(open_model(model), stage).size == 256
    knobs = {"soften": 0, "fill": 0} if stage == "foreign" else {"remove": 0}
    with rtshadow.Enhancer(model=model, device="cpu", **knobs) as enhancer:
        change = np.abs(enhancer.process(shadowed).astype(int) - shadowed)
    assert change[:220].max() > 0 and change[220:].max() == 0


def test_a_full_size_network_builds_into_an_engine(full_size):
    pytest.importorskip("tensorrt_rtx_bindings", reason="needs the cuda extra")
    from rtshadow.backends.cuda.tensorrt.builder import builder_for, read_source

    stage, model = full_size
    builder = builder_for("sm75", None)
    assert len(builder.build(read_source(getattr(open_model(model), stage).path, builder.precision))) > 10**6


def test_the_foreign_gridnet_has_the_size_that_its_widths_give():
    weights = sum(weight.numel() for weight in Settings.of("psm-foreign").network().parameters())
    assert weights == pytest.approx(12.9e6, rel=0.01)


def test_the_knobs_reach_the_facial_gridnet_at_its_input_and_where_its_encoder_ends():
    network, crop = stirred(Settings.of("psm-facial", width=0.25)), noise(0, 1, 3, 32, 32)
    network.stem[0].weight.data[:, 6:] = 0
    low, high, bright = (
        network(crop, crop, torch.tensor([k]))[0] for k in ([0.2, 0, 0], [1.0, 1, 0], [0.2, 0, 2])
    )
    assert not torch.equal(low, high) and torch.equal(low, bright)
    assert (network(crop, crop, torch.zeros(1, 3))[0] == 1).all()


@pytest.mark.parametrize("without", ["", "mask", "coarse", "refine", "mask refine", "mask coarse"])
def test_each_row_of_the_erasers_ablation_trains_every_weight_that_it_has(without):
    network = stirred(Settings.of("fse", width=0.25, without=without.split()))
    names = "".join(type(module).__name__.lower() for module in network.modules())
    assert all((part in names) != (part in without) for part in ("mask", "coarse", "refine"))
    with torch.autocast("cpu"):
        scale, offset = network(noise(0, 2, 3, 32, 32))
    (scale + offset).square().sum().backward()
    assert all(weight.grad is not None and weight.grad.isfinite().all() for weight in network.parameters())
    assert all(weight.grad.any() for name, weight in network.named_parameters() if ".dense." in name)


@given(st.integers(0, 999))
def test_the_erasers_maps_give_its_pixels_and_lift_finer_detail_with_the_skin(seed):
    image, result = noise(seed, 1, 3, 16, 16), noise(seed + 1, 1, 3, 16, 16)
    scale, offset = to_maps(image, result)
    torch.testing.assert_close(image * scale + offset, result)
    assert to_maps(0.2 + image / 5, 0.4 + image / 2.5)[0].mean() == pytest.approx(2, abs=0.1)


@given(st.sampled_from([0, 3]), st.integers(0, 15), st.integers(0, 23))
def test_a_pixel_attends_to_its_own_window_only(shift, row, column):
    x = noise(0, 1, 12, 16, 24).requires_grad_()
    WindowBlock(4, shift).attend(x)[0, 0, row, column].backward()
    rows, columns = (
        (torch.arange(n) - shift) // 8 == (at - shift) // 8 for n, at in ((16, row), (24, column))
    )
    assert torch.equal(x.grad[0, 8] > 1e-20, rows[:, None] & columns)


def test_half_of_the_erasers_training_pairs_get_the_mask_from_the_truth():
    target = torch.full((64, 3, 8, 8), 0.8)
    source = target * (torch.arange(8) > 2)
    masks = hinted(of_crops(source, target), BatchRng(0, 64, torch.device("cpu"))).inputs[1]
    assert 20 < masks[..., 0].any(2).sum() < 44 and not masks[..., 3:].any()


def test_ssim_is_scikit_images():
    one = noise(0, 1, 3, 40, 40)
    other = (one + noise(1, 1, 3, 40, 40)) / 2
    options = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 1, "channel_axis": 0}
    expected = structural_similarity(one[0].numpy(), other[0].numpy(), **options)
    assert losses.ssim(one, other).item() == pytest.approx(expected, abs=1e-4)


def test_lpips_and_the_losses_grow_with_the_shadow(vgg, portrait, shadowed):
    clean, dark = (
        torch.from_numpy(one[56:184, 160:288]).permute(2, 0, 1)[None] / 255 for one in (portrait, shadowed)
    )
    steps = [torch.lerp(clean, dark, share) for share in (0.0, 0.4, 1.0)]
    curves = [Lpips()(torch.cat(steps), clean).tolist()]
    for loss in (losses.PsmLoss("vgg16"), losses.FseLoss()):
        curves.append([loss(step, of_crops(dark, clean)).item() for step in steps])
    assert all(abs(none) < 1e-5 < some < much for none, some, much in curves)


def test_the_schedules_are_the_papers():
    network = torch.nn.Linear(1, 1)
    stepped, cosine = SteppedAdam(network, 1e-4, 500_000), CosineAdamW(network, 2e-4, 1000)
    assert [stepped.share(step) for step in (49_999, 50_000, 499_999)] == pytest.approx([1, 0.9, 0.9**9])
    assert [cosine.share(step) for step in (0, 500, 1000)] == pytest.approx([1, 0.5, 0])
