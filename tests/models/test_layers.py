from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from bench.models.convolutions import DoublingConv, HalvingConv, PartialConv
from bench.models.critics import VerificationCritic
from bench.models.layers import reflect_pad_as_volume
from bench.models.lighting import relight
from bench.models.losses import hinge
from bench.models.method import Scale
from bench.models.norms import InstanceNorm, LayerNorm, standardise
from bench.models.penalty import gradient_penalty, random_mix

LAST = torch.channels_last


def test_partial_convolution_rescales_by_the_valid_pixels():
    conv = PartialConv(1, 1, stride=2)
    torch.nn.init.ones_(conv.weight)
    torch.nn.init.constant_(conv.bias, 0.5)
    x, mask = torch.arange(15.0).view(1, 1, 3, 5), torch.zeros(1, 1, 3, 5)
    mask[0, 0, 0, 1] = mask[0, 0, 1, 0] = 1  # the values 1 and 5; the second window has none
    out, next_mask = conv(x, mask)
    assert out.flatten().tolist() == pytest.approx([9 / 2 * (1 + 5) + 0.5, 0])
    assert next_mask.flatten().tolist() == [1, 0]


def test_spectral_norm_divides_by_the_largest_singular_value():
    torch.manual_seed(0)
    conv, x = PartialConv(3, 4, 1, spectral=True).to(memory_format=LAST), torch.randn(1, 3, 5, 5)
    for _ in range(200):
        out, _ = conv(x, None)
    exact = F.conv2d(x, conv.weight / torch.linalg.matrix_norm(conv.weight.flatten(1), 2), conv.bias)
    torch.testing.assert_close(out, exact, atol=1e-4, rtol=0)
    gradients = (torch.autograd.grad(y.square().sum(), conv.weight)[0] for y in (out, exact))
    torch.testing.assert_close(*gradients, atol=1e-2, rtol=0)


@given(st.sampled_from([3, 4, 5]), st.integers(1, 7), st.integers(1, 7))
def test_matrix_products_equal_the_stock_convolutions(kernel, height, width):
    torch.manual_seed(0)
    down, up, x = HalvingConv(3, 5, kernel), DoublingConv(5, 2, kernel), torch.randn(2, 3, height, width)
    stock = up(down(x), x.shape[2:])
    assert stock.shape == (2, 2, height, width)
    down, up = (layer.to(memory_format=LAST) for layer in (down, up))
    torch.testing.assert_close(up(down(x), x.shape[2:]), stock)


def test_instance_norm_equals_the_stock_one_in_either_layout():
    x = torch.randn(3, 4, 5, 6)
    torch.testing.assert_close(InstanceNorm(4)(x.contiguous(memory_format=LAST)), F.instance_norm(x))
    torch.testing.assert_close(standardise(x, 1e-5)[0], F.instance_norm(x))


def test_instance_norm_has_the_right_first_and_second_derivatives():
    x = torch.randn(2, 3, 2, 3, dtype=torch.float64).contiguous(memory_format=LAST).requires_grad_()
    assert torch.autograd.gradcheck(InstanceNorm(3), x)
    assert torch.autograd.gradgradcheck(InstanceNorm(3), x)


@given(st.integers(1, 3), st.integers(1, 3))
def test_padding_as_a_volume_is_reflection_and_keeps_channels_last(count, width):
    x = torch.randn(count, 3, 5, 6).contiguous(memory_format=LAST)
    padded = reflect_pad_as_volume(x, width)
    assert torch.equal(padded, F.pad(x, [width] * 4, "reflect"))
    assert padded.is_contiguous(memory_format=LAST)


def test_layer_norm_uses_the_unbiased_deviation():
    norm, x = LayerNorm(2), torch.tensor([1.0, 3.0]).view(1, 2, 1, 1)
    torch.testing.assert_close(norm(x).flatten(), torch.tensor([-1, 1]) / (2**0.5 + 1e-5) * norm.gain.flatten())


def test_verification_is_the_inner_product_of_leaf_and_background():
    critic, image = VerificationCritic(Scale(size=32, width=0.1), learned_head=False), torch.randn(1, 3, 32, 32)
    mask = (torch.rand(1, 1, 32, 32) < 0.5).float()
    for _ in range(300):  # until spectral norm settles
        score = critic(image, mask)
    assert score.item() == pytest.approx((critic.trunk(image, mask) @ critic.trunk(image, 1 - mask).T).item(), rel=1e-2)


def test_hinge_and_gradient_penalty():
    assert hinge(torch.tensor([2.0, 0.0]), torch.tensor([-3.0, 1.0])) == 0.5 + 1.0
    images = torch.rand(2, 2, 1, 2, 2)
    assert gradient_penalty(lambda x: 1.5 * x.sum((1, 2, 3)), random_mix(*images)) == pytest.approx((3 - 1) ** 2)


@pytest.mark.parametrize("size", [64, 72])
def test_the_gradient_penalty_trains_a_critic_alike_in_either_layout(size):
    gradients = []
    for layout in torch.contiguous_format, LAST:
        torch.manual_seed(0)
        critic = VerificationCritic(Scale(size=size, width=0.1), learned_head=False).to(memory_format=layout)
        real, fake = (torch.randn(2, 3, size, size).contiguous(memory_format=layout) for _ in range(2))
        mask = (torch.rand(2, 1, size, size) < 0.3).float()
        penalty = gradient_penalty(partial(critic, mask=mask), random_mix(real, fake))
        gradients.append(torch.cat([x.flatten() for x in torch.autograd.grad(penalty, list(critic.parameters()))]))
    assert (gradients[1] - gradients[0]).norm() < 1e-3 * gradients[0].norm()


def test_one_stop_doubles_linear_light():
    grey = torch.full((1, 3, 1, 1), 128 / 127.5 - 1)  # 0.2159 in linear light; twice that is level 175.6
    assert (relight(grey, torch.ones(()), torch.ones(())).mean() + 1) * 127.5 == pytest.approx(175.6, abs=0.1)
