"""Losses that several methods share."""

from collections.abc import Callable

import torch
from torch import Tensor


def hinge(real_score: Tensor, fake_score: Tensor) -> Tensor:
    """Compute the discriminator's hinge loss: the study's equations 5 and 7."""
    return (1 - real_score).relu().mean() + (1 + fake_score).relu().mean()


def least_squares(score: Tensor, target: float) -> Tensor:
    """Compute the least-squares GAN loss (Mao et al., ICCV 2017)."""
    return (score.float() - target).square().mean()


def least_squares_critic(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """Sum a discriminator's squared errors to 1 on real images and to 0 on fakes."""
    real_score, fake_score = critic(torch.cat([real, fake.detach()])).chunk(2)
    return least_squares(real_score, 1) + least_squares(fake_score, 0)


def gradient_penalty(critic: Callable[[Tensor], Tensor], real: Tensor, fake: Tensor) -> Tensor:
    """Compute (‖∇‖₂ − 1)² at a random mix of each real and fake image (Gulrajani et al., NeurIPS 2017)."""
    mix = torch.lerp(real, fake.detach(), torch.rand_like(real[:, :1, :1, :1])).requires_grad_()
    (gradient,) = torch.autograd.grad(critic(mix).sum(), mix, create_graph=True)
    return (torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) - 1).square().mean()
