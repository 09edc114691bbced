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
