"""Changes of light: exposure, white balance and tone, applied in linear light."""

import torch
from torch import Tensor

from models.method import Batch
from models.regions import paste

EXPOSURE_STOPS = (0.4, 1.2)  # either way
WARMTH_STOPS = 0.45  # red up and blue down by this much, or the reverse
GAMMA = (0.85, 1.2)
SCENE_SHARE = 0.6  # of such a change, at most, for the whole of a training scene
UNCHANGED_SHARE = 0.2


def to_linear(image: Tensor) -> Tensor:
    """sRGB in [-1, 1] to linear light in [0, 1]."""
    x = (image + 1) / 2
    return torch.where(x <= 0.04045, x / 12.92, ((x.clamp_min(0.04045) + 0.055) / 1.055) ** 2.4)


def to_srgb(light: Tensor) -> Tensor:
    """Linear light to sRGB in [-1, 1]; brighter than white is clipped."""
    x = light.clamp(0, 1)
    return torch.where(x <= 0.0031308, x * 12.92, 1.055 * x.clamp_min(0.0031308) ** (1 / 2.4) - 0.055) * 2 - 1


def relight(image: Tensor, stops: Tensor, gamma: Tensor) -> Tensor:
    """2^stops × light^gamma. Both broadcast against the image."""
    return to_srgb(torch.exp2(stops + gamma * to_linear(image).clamp_min(1e-6).log2()))


def random_light(count: int, device: torch.device, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
    """Arguments for `relight` that change the light as a real paste does: (count, 3, 1, 1), (count, 1, 1, 1)."""
    size, sign, warmth, tone = torch.rand(4, count, 1, 1, 1, device=device, generator=generator)
    exposure = _between(EXPOSURE_STOPS, size) * torch.where(sign < 0.5, -1, 1)
    warmth = _between((-WARMTH_STOPS, WARMTH_STOPS), warmth)
    return torch.cat([exposure + warmth, exposure, exposure - warmth], 1), _between(GAMMA, tone)


def relight_leaves(batch: Batch) -> Batch:
    """Training pairs from the real photos alone: the leaf's light is changed, and the model is to undo that.

    Some leaves are left as they are, so that it learns to leave good photos alone. The whole scene's light and
    colours are varied first, so that it judges the leaf against its surroundings and not against one crop's green.
    """
    mask, count, device = batch.mask, len(batch.mask), batch.mask.device
    scene_stops, scene_gamma = random_light(count, device)
    share, kept = torch.rand(2, count, 1, 1, 1, device=device)
    real = relight(
        batch.target, scene_stops * share * SCENE_SHARE, torch.lerp(torch.ones_like(share), scene_gamma, share)
    )
    changed = paste(relight(real, *random_light(count, device)), real, mask)
    return Batch(torch.where(kept < UNCHANGED_SHARE, real, changed), mask, real, mask)


def _between(bounds: tuple[float, float], share: Tensor) -> Tensor:
    return bounds[0] + (bounds[1] - bounds[0]) * share
