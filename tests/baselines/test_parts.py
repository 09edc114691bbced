import math

import pytest
import torch

from bench.baselines.bargainnet import triplet_losses
from bench.baselines.cut import patch_nce
from bench.baselines.cyclegan import ImagePool
from bench.baselines.pctnet import PctNet, contrastive_loss
from bench.baselines.rainnet import Rain
from bench.models.method import Scale


def test_rain_gives_the_leaf_the_backgrounds_statistics():
    x, mask = torch.tensor([[[[0.0, 2.0], [10.0, 30.0]]]]), torch.tensor([[[[1.0, 1.0], [0.0, 0.0]]]])
    rain = Rain(1)
    assert rain(x, mask).flatten().tolist() == pytest.approx([10, 30, -1, 1], abs=1e-3)
    with torch.no_grad():
        rain.leaf_gain += 1
        rain.background_shift += 5
    assert rain(x, mask).flatten().tolist() == pytest.approx([20, 60, 4, 6], abs=1e-2)


def test_rain_is_the_same_in_either_layout_even_for_an_empty_region():
    torch.manual_seed(0)
    rain, x, mask = Rain(4), torch.randn(3, 4, 5, 6) + 2, (torch.rand(3, 1, 5, 6) < 0.5).float()
    mask[0], mask[1] = 0, 1
    for parameter in rain.parameters():
        torch.nn.init.normal_(parameter)
    torch.testing.assert_close(rain(x.contiguous(memory_format=torch.channels_last), mask), rain(x, mask))


def test_patch_nce_is_a_cross_entropy_within_each_image():
    key = torch.eye(2).repeat(2, 1, 1)
    query = torch.tensor([[[3.0, 4.0], [0.0, 2.0]]]).repeat(2, 1, 1)  # unit vectors (0.6, 0.8) and (0, 1)
    expected = (math.log1p(math.exp((0.8 - 0.6) / 0.07)) + math.log1p(math.exp(-1 / 0.07))) / 2
    assert patch_nce(query, key).item() == pytest.approx(expected, rel=1e-5)


def test_triplet_losses():
    codes = {"real": [0.0, 0], "output": [3.0, 4], "composite": [3.0, 0], "background": [3.0, 10]}
    loss = triplet_losses(**{name: torch.tensor([code]) for name, code in codes.items()})
    assert loss.item() == pytest.approx((5 - 3 + 0.1) + (6 - 4 + 0.1), abs=1e-4)


def test_the_pool_fills_and_then_swaps_half_of_the_time():
    torch.manual_seed(0)
    fakes = torch.arange(450.0).view(-1, 1, 1, 1).expand(-1, 3, 1, 1)
    shown = ImagePool(size=1)(fakes)[:, 0, 0, 0]
    assert shown[:50].tolist() == list(range(50))
    assert 0.4 < (shown[50:] < torch.arange(50, 450)).float().mean() < 0.6


def test_pctnets_contrastive_loss_compares_products_over_positions_and_gets_no_gradient_from_negatives():
    torch.manual_seed(0)
    anchor, positive, background, *negatives = torch.rand(5, 2, 4, 3, 3)
    anchor.requires_grad_()
    expected = 0
    for view in lambda x: x, lambda x: torch.einsum("bcij,bckl->bijkl", x, background):
        near, *far = ((view(anchor) - view(other)).abs().mean() for other in (positive, *negatives))
        expected = expected + near / (near + sum(far).item())
    loss = contrastive_loss(anchor, positive, negatives, background)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(*(torch.autograd.grad(x, anchor) for x in (loss, expected)))


def test_pctnet_starts_with_a_variance_of_two_over_the_mean_fan():
    torch.manual_seed(0)
    weight = PctNet(Scale()).net.encoder[3][0][0].weight  # 128 to 256 channels, 3×3
    assert weight.var().item() == pytest.approx(2 / (9 * (128 + 256) / 2), rel=0.02)
