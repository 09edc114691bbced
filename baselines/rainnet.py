"""RainNet: Ling et al., "Region-aware Adaptive Instance Normalization for Image Harmonization", CVPR 2021.

It follows the released code, whose RAIN layer has learned vectors that the paper does not describe. The
discriminators and losses are DoveNet's.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.baselines.dovenet import DoveNet
from bench.models.attention import Gate
from bench.models.layers import eager_channels_last, initialise
from bench.models.method import Recipe, Scale
from bench.models.optim import hold_then_decay
from bench.models.regions import EPS, fit_mask, paste, region_moments
from bench.models.unet import RegionNorm, UNet


class Rain(RegionNorm):
    """Gives the leaf's features the background's statistics, and standardises the background's."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.leaf_gain = nn.Parameter(torch.zeros(channels, 1, 1))
        self.leaf_shift = nn.Parameter(torch.zeros(channels, 1, 1))
        self.background_gain = nn.Parameter(torch.zeros(channels, 1, 1))
        self.background_shift = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        mask = fit_mask(mask, x)
        if eager_channels_last(x):
            return self._by_products(x, mask)
        leaf_mean, leaf_std = region_moments(x, mask)
        mean, std = region_moments(x, 1 - mask)
        leaf = ((x - leaf_mean) * (std / leaf_std) + mean) * (1 + self.leaf_gain) + self.leaf_shift
        background = (x - mean) * ((1 + self.background_gain) / std) + self.background_shift
        return paste(leaf, background, mask).to(x.dtype)

    def _by_products(self, x: Tensor, mask: Tensor) -> Tensor:
        """Compute the same for a 0/1 mask, in half as many passes: matrix products treat both regions at once."""
        pixels = x.permute(0, 2, 3, 1).flatten(1, 2)  # (B, H·W, C)
        regions = torch.cat([mask, 1 - mask], 1).flatten(2)  # (B, 2, H·W)
        area, regions = regions.sum(2, keepdim=True) + EPS, regions.to(x.dtype)
        mean = regions @ pixels / area
        centred = pixels - regions.mT @ mean
        std = (regions @ (centred * centred) / area + EPS).sqrt()
        gain = 1 + torch.stack([self.leaf_gain, self.background_gain]).flatten(1)
        shift = torch.stack([self.leaf_shift, self.background_shift]).flatten(1)
        new_mean, new_std = F.pad(mean[:, 1:], (0, 0, 0, 1)), F.pad(std[:, 1:], (0, 0, 0, 1), value=1)
        out = torch.addcmul(regions.mT @ (new_mean * gain + shift), centred, regions.mT @ (new_std * gain / std))
        return out.unflatten(1, x.shape[2:]).permute(0, 3, 1, 2)


class RainNet(DoveNet):
    name = "rainnet"
    recipe = Recipe(batch=11, epochs=200, schedule=hold_then_decay, replayable=True)

    def build(self, scale: Scale) -> nn.Module:
        return initialise(UNet(scale, 3, decoder_norm=Rain, attention=Gate, bias=False))

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return paste(self.net(image, mask), image, mask)  # so the losses see the pasted image too
