import pytest
import torch

from train import step
from train.optimiser import SteppedAdam


def test_a_share_of_a_step_is_a_step_at_that_share_of_the_rate():
    torch.manual_seed(0)
    ours, plain = torch.nn.Linear(4, 3), torch.nn.Linear(4, 3)
    plain.load_state_dict(ours.state_dict())
    optimiser, adam = SteppedAdam(ours, 0.1, 10), torch.optim.Adam(plain.parameters())
    for index, x in enumerate(torch.randn(10, 4)):
        for network in (ours, plain):
            network(x).square().sum().backward()
        optimiser.schedule(index)
        optimiser.step()
        adam.param_groups[0]["lr"] = 0.1 * 0.9**index
        adam.step()
        adam.zero_grad()
    torch.testing.assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU and a CUDA build of PyTorch")
@pytest.mark.parametrize(
    ("recipe", "synthesis"),
    [("live-foreign", name) for name in ("sun", "psm", "asfw")] + [("live-facial", "room")],
)
def test_replayed_steps_see_the_pairs_of_plain_ones(train, tmp_path, monkeypatch, recipe, synthesis):
    take, losses = step.Step.__call__, []
    monkeypatch.setattr(
        step.Step, "__call__", lambda *given: losses.append(take(*given).clone()) or losses[-1]
    )
    train(tmp_path / "replayed", recipe, synthesis=synthesis, steps=8, batch=4)
    monkeypatch.setattr(step, "_WARM_UP", 8)
    train(tmp_path / "plain", recipe, synthesis=synthesis, steps=8, batch=4)
    replayed, plain = torch.stack(losses).view(2, 8)
    assert plain.std() > 0.05 * plain.mean()
    torch.testing.assert_close(replayed, plain, rtol=0.02, atol=0)
