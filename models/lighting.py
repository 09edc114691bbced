"""Changes of light: exposure, white balance and tone, applied in linear light."""

import math

import torch
from torch import Tensor

from bench.models.method import Batch
from bench.models.regions import paste, region_mean

EXPOSURE_STOPS = (0.4, 1.2)  # either way
WARMTH_STOPS = 0.45  # red up and blue down by this much, or the reverse
GAMMA = (0.85, 1.2)
SCENE_SHARE = 0.6  # of such a change, at most, for the whole of a training scene
UNCHANGED_SHARE = 0.2
YELLOWED_SHARE = 0.3


def to_linear(image: Tensor) -> Tensor:
    """Convert sRGB in [-1, 1] to linear light in [0, 1]."""
    x = (image + 1) / 2
    return torch.where(x <= 0.04045, x / 12.92, ((x.clamp_min(0.04045) + 0.055) / 1.055) ** 2.4)


def to_srgb(light: Tensor) -> Tensor:
    """Convert linear light to sRGB in [-1, 1]; brighter than white is clipped."""
    x = light.clamp(0, 1)
    return torch.where(x <= 0.0031308, x * 12.92, 1.055 * x.clamp_min(0.0031308) ** (1 / 2.4) - 0.055) * 2 - 1


def relight(image: Tensor, stops: Tensor, gamma: Tensor) -> Tensor:
    """Compute 2^stops × light^gamma. Both broadcast against the image."""
    return to_srgb(torch.exp2(stops + gamma * to_linear(image).clamp_min(1e-6).log2()))


def random_light(count: int, device: torch.device, generator: torch.Generator | None = None) -> tuple[Tensor, Tensor]:
    """Sample `relight`'s stops, (count, 3, 1, 1), and gamma, (count, 1, 1, 1), as a real paste changes the light."""
    size, sign, warmth, tone = torch.rand(4, count, 1, 1, 1, device=device, generator=generator)
    exposure = _between(EXPOSURE_STOPS, size) * torch.where(sign < 0.5, -1, 1)
    warmth = _between((-WARMTH_STOPS, WARMTH_STOPS), warmth)
    return torch.cat([exposure + warmth, exposure, exposure - warmth], 1), _between(GAMMA, tone)


def relight_leaves(batch: Batch) -> Batch:
    """Make training pairs from the real photos alone, by changing the light of each leaf.

    Some leaves are left as they are, so that it learns to leave good photos alone. The whole scene's light is
    varied first, so that it judges the leaf against its surroundings.
    """
    real, mask = _yellowed(batch.target, batch.mask)
    stops, gamma = random_light(len(mask), mask.device)
    share, kept = torch.rand(2, len(mask), 1, 1, 1, device=mask.device)
    real = relight(real, stops * share * SCENE_SHARE, 1 + (gamma - 1) * share)
    changed = paste(relight(real, *random_light(len(mask), mask.device)), real, mask)
    return Batch(torch.where(kept < UNCHANGED_SHARE, real, changed), mask, real, mask)


def _yellowed(image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
    """Turn some leaves yellow or orange, most of those only along a narrow blade, which becomes their mask.

    Without them a model that knows only broad green leaves takes a yellowed one for a green one in warm light.
    """
    chosen, narrow, angle, width, hue, lift, pallor = torch.rand(7, len(mask), 1, 1, 1, device=mask.device)
    y, x = (torch.linspace(-1, 1, n, device=mask.device) for n in mask.shape[2:])
    across = y[:, None] * (math.pi * angle).cos() + x * (math.pi * angle).sin()
    blade = mask * ((_between((0.03, 0.1), width) - (across - region_mean(across, mask)).abs()) * 32).clamp(0, 1)
    mask = torch.where((chosen < YELLOWED_SHARE) & (narrow < 0.7), blade, mask)
    _, green, blue = ((image + 1) * _between((0.95, 1.2), lift)).chunk(3, 1)
    red, blue = green * _between((0.95, 1.25), hue), torch.lerp(blue, green * _between((0.4, 0.7), pallor), 0.7)
    yellow = (torch.cat([red, green, blue], 1) - 1).clamp(-1, 1)
    return torch.where(chosen < YELLOWED_SHARE, paste(yellow, image, mask), image), mask


def _between(bounds: tuple[float, float], share: Tensor) -> Tensor:
    return bounds[0] + (bounds[1] - bounds[0]) * share
