"""Statistics of the pixels under a mask."""

import torch.nn.functional as F
from torch import Tensor

EPS = 1e-5


def fit_mask(mask: Tensor, features: Tensor) -> Tensor:
    """Resize the mask to `features`, by nearest neighbour."""
    return F.interpolate(mask, features.shape[2:], mode="nearest")


def region_mean(x: Tensor, mask: Tensor) -> Tensor:
    """Average over the mask, to (B, C, 1, 1); 0 for an empty region."""
    return (x * mask).sum((2, 3), keepdim=True) / (mask.sum((2, 3), keepdim=True) + EPS)


def region_moments(x: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mean and the standard deviation, each (B, C, 1, 1); finite for an empty region."""
    mean = region_mean(x, mask)
    return mean, (region_mean((x - mean).square(), mask) + EPS).sqrt()


def match_moments(x: Tensor, mask: Tensor, reference: Tensor, reference_mask: Tensor) -> Tensor:
    """Scale and shift `x` so that its region has the moments of the reference's region."""
    mean, deviation = region_moments(x, mask)
    new_mean, new_deviation = region_moments(reference, reference_mask)
    return (x - mean) * (new_deviation / deviation) + new_mean


def paste(foreground: Tensor, background: Tensor, mask: Tensor) -> Tensor:
    return foreground * mask + background * (1 - mask)
