"""The two means against the line that a shadow's edge leaves."""

import torch

from train.losses import LiveLoss
from train.networks.live import ForeignNet
from train.synthesis.pairs import of_crops


def test_a_line_costs_more_on_smooth_skin_than_in_a_beard_or_spread_out():
    smooth = torch.full((1, 3, 64, 64), 0.5)
    beard = smooth + 0.6 * (torch.rand(1, 1, 64, 64, generator=torch.Generator().manual_seed(0)) - 0.5)
    line = torch.zeros_like(smooth).index_fill(3, torch.tensor([30, 31]), 0.1)

    def cost(target, error):
        with_lines, without = (LiveLoss(lines)(target + error, of_crops(target, target)) for lines in (1, 0))
        return with_lines - without

    assert cost(smooth, line) > 3 * cost(beard, line) > 3 * cost(smooth, line.mean()) > 0


@torch.no_grad()
def test_healing_blurs_the_crop_only_where_detail_is_held_back():
    network = ForeignNet([16, 16], [0, 0], [0, 0], head=1, healing=True).eval()
    image = torch.full((1, 3, 32, 32), 0.4).index_fill(3, torch.tensor([16]), 0.9)

    def left_of_the_line(flatten):
        network.body.head.bias[-4:] = flatten
        scale, offset = network(image)
        return (scale * image + offset).max() - 0.4

    assert left_of_the_line(0) > 0.49 and abs(left_of_the_line(4) - 0.1) < 0.001
