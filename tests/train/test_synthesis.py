import functools
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.backends.cpu import ops as cpu
from rtshadow.pipeline.geometry import Box
from train.data import parts
from train.data.portraits import SIDE
from train.data.store import held_out
from train.recipes import SYNTHESES
from train.synthesis import facial, light, psm
from train.synthesis.assets import Assets
from train.synthesis.batch_rng import BatchRng
from train.synthesis.brim_rows import BrimRows
from train.synthesis.foreign import Foreign, Mix, Style
from train.synthesis.framing import Framing
from train.synthesis.pairs import of_crops
from train.synthesis.portrait_batch import GAMMA, decode, encode
from train.synthesis.twins import Twins

CPU = torch.device("cpu")
DRAWN = [name for name in SYNTHESES if name != "pairs"]
#: `labelled` has the switches of `sun`.
SWITCHES = [(name, part) for name in DRAWN if name != "labelled" for part in SYNTHESES[name].parts]


@pytest.fixture(scope="module")
def assets_for(faces, cache, data):
    @functools.cache
    def make(name):
        people = SYNTHESES[name].people(SYNTHESES[name].load([faces], cache), CPU)
        return Assets(people, data / "silhouettes", CPU, True, 128, 1.6)

    return make


@pytest.fixture(scope="module")
def synthesis(assets_for):
    return lambda name, *without: SYNTHESES[name].of(assets_for(name), list(without))


@pytest.fixture
def batch(assets_for):
    return assets_for("sun").people.pick(torch.tensor([0]), torch.zeros(1, 1, 1, 1))


def test_both_pictures_of_a_person_fall_on_the_same_side():
    sides = [{held_out(Path(f"london/{n:03}_{shot}.jpg")) for shot in ("03", "08")} for n in range(200)]
    assert all(len(side) == 1 for side in sides) and 3 < sides.count({True}) < 25


@pytest.mark.parametrize("name", DRAWN)
def test_pairs_depend_only_on_the_seed(synthesis, name):
    make = synthesis(name)
    first, other, again = (make(BatchRng(seed, 4, CPU)) for seed in (1, 2, 1))
    assert torch.equal(first.source, again.source) and torch.equal(first.target, again.target)
    assert not torch.equal(first.source, other.source)
    assert all(0 <= x.min() <= x.max() <= 1.0001 for x in (first.source, first.target, first.inputs[0]))


def test_a_cast_shadow_only_darkens_and_some_faces_have_none(synthesis):
    pairs = synthesis("sun", "camera", "photographs")(BatchRng(0, 32, CPU))
    taken = pairs.target - pairs.source
    assert taken.min() > -1e-3
    assert 2 <= (taken.amax((1, 2, 3)) == 0).sum() <= 14


def test_the_target_keeps_the_shadow_on_hats_and_things(assets_for):
    pairs, framing = Foreign(assets_for("sun"), Style(camera=False), Mix(outfits=1)).framed(
        BatchRng(0, 32, CPU)
    )
    lifted, batch = (pairs.target - pairs.source).abs().amax(1, keepdim=True), framing._batch
    things = batch.shows(parts.OTHER, parts.HAT, parts.SUNGLASSES)
    assert batch.hatted.any() and lifted[things].max() == 0 and lifted[batch.shows(parts.FACE)].mean() > 0.02


def test_the_rows_under_a_real_brim_want_the_light_of_the_rows_below(batch):
    shade = torch.where(torch.arange(SIDE)[:, None] < SIDE // 2, 0.5, 1.0)
    lit, everywhere = batch.linear ** (1 / GAMMA), torch.tensor(True)
    assert not BrimRows.of(batch, lit * shade, everywhere).weight.any()
    batch = batch._replace(brim_shadow=everywhere)
    rows = BrimRows.of(batch, lit * shade, everywhere)
    assert rows.error(lit) < 0.4 * rows.error(lit * shade) and rows.error(lit) < rows.error(lit * 1.2)
    assert not BrimRows.of(batch, lit, everywhere).weight.any()


def test_two_copies_of_a_photograph_must_be_lifted_alike():
    photograph, skin = torch.full((2, 3, 4, 4), 0.3), torch.ones(2, 1, 4, 4)

    def error(gains, repeated=True, drawn=False):
        gains = torch.tensor(gains, requires_grad=True)
        twins = Twins.of(torch.tensor(repeated), torch.tensor([False, drawn]).view(2, 1, 1, 1), skin)
        (value := twins.error(photograph, photograph * gains.view(2, 1, 1, 1))).backward()
        return value.item(), gains.grad.sign().tolist()

    assert error([1.0, 1.0])[0] == error([2.0, 2.05])[0] == error([1.0, 2.0], repeated=False)[0] == 0
    assert error([1.0, 0.5])[1] == [1, -1] and error([1.0, 0.5], drawn=True)[1] == [0, -1]


def test_where_the_label_is_unsure_any_share_of_the_lift_is_right():
    source, target, unsure = torch.zeros(1, 3, 1, 4), torch.ones(1, 3, 1, 4), torch.arange(4) > 0
    result = torch.tensor([0.3, 0.3, -0.5, 1.5]).expand(1, 3, 1, 4)
    wanted = of_crops(source, target)._replace(unsure=unsure).wanted(result)
    assert wanted[0, 0, 0].tolist() == pytest.approx([1, 0.3, 0, 1], abs=1e-5)


@pytest.mark.parametrize(("name", "part"), SWITCHES)
def test_each_switch_changes_the_pairs(synthesis, name, part):
    whole, less = (synthesis(name, *without)(BatchRng(0, 8, CPU)) for without in ([], [part]))
    assert max((a - b).abs().max() for a, b in zip(whole.inputs, less.inputs, strict=True)) > 0.01


def test_the_papers_plainest_shadow_takes_half_of_the_light_from_the_person_alone(synthesis):
    pairs = synthesis("psm", "colour", "scattering", "variation")(BatchRng(0, 16, CPU))
    left = ((pairs.source / pairs.target.clamp(min=0.01)) ** 2.2).where(pairs.target > 0.01, 1)
    assert left.min() == pytest.approx(0.5, abs=0.01) and left.max() < 1.001
    assert left[..., :4, :4].mean() > 0.98


def test_in_the_papers_shadows_red_scatters_furthest(assets_for):
    outline = (torch.arange(256) > 128).float().expand(16, 1, 256, 256)
    mask = psm.Psm(assets_for("psm"), psm.Style(variation=False))._soft(BatchRng(0, 16, CPU), outline)
    red, green, blue = (mask - outline).abs().mean((0, 2, 3))
    assert red - green > 5 * (green - blue) > 0


@given(st.integers(0, 999), st.sampled_from([2, 4, 8]))
def test_perlin_noise_is_smooth_bounded_and_zero_on_its_grid(seed, cells):
    noise = psm.perlin(BatchRng(seed, 1, CPU), cells, 1, 1.0, 256)[0, 0]
    step = 3 * cells / 256
    assert 0.2 < noise.abs().max() <= 1 and noise.diff().abs().max() < step
    assert noise[:: 256 // cells, :: 256 // cells].abs().max() < step


def test_the_brush_is_at_most_45_percent_opaque(synthesis):
    pairs = synthesis("asfw", "texture")(BatchRng(0, 32, CPU))
    paint = (1 - pairs.source / pairs.target).where(pairs.target > 0.01, 0).amax((1, 2, 3))
    assert paint.min() > 0.05 and paint.max() <= 0.451


def test_the_papers_stage_takes_the_papers_knobs(synthesis):
    soften, fill, brighten = synthesis("stage")(BatchRng(1, 32, CPU)).inputs[2].T
    assert set((1 + 39 * soften).round().tolist()) == {5, 10, 20, 30, 40}
    assert 1 < fill.max() <= 2 and not brighten.any()


@given(st.floats(0, 0.3))
def test_a_cameras_curve_undoes_the_decoding(toe):
    values, toe = torch.linspace(0.01, 1, 50), torch.tensor(toe)
    torch.testing.assert_close(encode(decode(values, toe), GAMMA, toe), values, atol=1e-4, rtol=0)


def test_the_nose_shades_the_cheek_away_from_the_light(batch):
    from_right = light.direction(torch.zeros(1, 1, 1, 1), torch.full((1, 1, 1, 1), 1.0))
    hidden = (light.horizon(batch.horizons, from_right) > torch.pi / 2 - 1.0)[0, 0, 44:52].float()
    assert hidden[:, 39:45].mean() > 0.7 and hidden[:, 52:60].mean() < 0.1


def test_the_stage_covers_the_sphere_evenly():
    lights = facial.stage(CPU)
    gaps = (lights @ lights.T).topk(2).values[:, 1].acos()
    assert len(lights) == 304 and gaps.min() > 0.8 * gaps.max()


def test_training_crops_and_upsamples_as_the_product_does(batch):
    batch = batch._replace(frame=torch.tensor([[0.0, 0, SIDE, SIDE]]))
    rng, compared = np.random.default_rng(0), 0
    frame, change = rng.random((SIDE, SIDE, 3), np.float32), rng.random((6, 128, 128), np.float32)
    for seed in range(8):
        framing = Framing(BatchRng(seed, 1, CPU), batch, 128, 1.6)
        pairs = framing.pairs((), batch.linear, batch.linear)
        (x, y), step = framing._centre.flatten().tolist(), framing._step.flatten()[0].item()
        counted = pairs.weight[0, 0].numpy() > 0
        if step < 0 or counted.sum() < 0.99 * min(step * 128, SIDE) ** 2:  # mirrored, or in a tighter frame
            continue
        box, image = Box(x, y, step * 128), torch.from_numpy(frame).permute(2, 0, 1)[None]
        np.testing.assert_allclose(framing.crop(image), cpu.crop(frame, box, 128), atol=1e-3)
        maps, applied = (
            pairs.upsample(torch.from_numpy(change)[None])[0].permute(1, 2, 0).numpy(),
            frame.copy(),
        )
        cpu.composite(applied, change, box)
        np.testing.assert_allclose(
            applied[counted], (frame * (1 + maps[..., :3]) + maps[..., 3:])[counted], atol=1e-3
        )
        compared += 1
    assert compared
