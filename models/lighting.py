"""Changes of light: exposure, white balance and tone, applied in linear light."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.models.method import Batch
from bench.models.regions import paste, region_mean

EXPOSURE_STOPS = (0.4, 1.2)  # either way
WARMTH_STOPS = 0.45  # red up and blue down by this much, or the reverse
GAMMA = (0.85, 1.2)
SCENE_SHARE = 0.6  # of such a change, at most, for the whole of a training scene
UNCHANGED_SHARE = 0.2
YELLOWED_SHARE = 0.3
PAPER_SHARE = 0.12
PAPER = (0.0, 0.7)  # its grey, from -1 to 1
SATURATION = (0.75, 1.25)  # of the scene, and again of the leaf
TINT = 0.03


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
    real, mask = _yellowed(_other_crop(batch.target, batch.mask), batch.mask)
    stops, gamma = random_light(len(mask), mask.device)
    share, kept = torch.rand(2, len(mask), 1, 1, 1, device=mask.device)
    real = relight(real, stops * share * SCENE_SHARE, 1 + (gamma - 1) * share)
    changed = paste(relight(real, *random_light(len(mask), mask.device)), real, mask)
    return Batch(torch.where(kept < UNCHANGED_SHARE, real, changed), mask, real, mask)


def _other_crop(image: Tensor, mask: Tensor) -> Tensor:
    """Vary what crops and cameras differ in and light does not: saturation, a green or purple tint, and the ground.

    Some leaves are put on plain paper, as laboratory photos have them.
    """
    ground, paper, *shares = torch.rand(6, len(mask), 1, 1, 1, device=mask.device)
    blurred = F.avg_pool2d(image.roll(1, 0).mean(1, keepdim=True), 9, 1, 4, count_include_pad=False)
    image = torch.where(ground < PAPER_SHARE, paste(image, _between(PAPER, paper) + 0.1 * blurred, mask), image)
    green = 1 - 2 * torch.linspace(-1, 1, 3, device=mask.device).abs().view(3, 1, 1)  # -1, 1, -1
    for region, saturation, tint in (torch.ones_like(mask), *shares[:2]), (mask, *shares[2:]):
        varied = torch.lerp(image.mean(1, keepdim=True), image, _between(SATURATION, saturation))
        image = paste((varied + 1) * (1 + green * _between((-TINT, TINT), tint)) - 1, image, region)
    return image.clamp(-1, 1)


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
