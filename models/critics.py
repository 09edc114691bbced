"""DoveNet's two discriminators. Each maps an image and its mask to one score per image, (B,)."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from bench.models.convolutions import PartialConv
from bench.models.layers import SLOPE, initialise, leaky_relu
from bench.models.method import Scale
from bench.models.norms import InstanceNorm

STRIDED_CHANNELS = (64, 128, 256, 512, 512, 512)
CODE_CHANNELS = 512


class Trunk(nn.Module):
    """Unpadded, spectrally normed 3×3 convolutions from an image to one vector, (B, C); partial, given a mask.

    Below 256 px, each halving drops one stride-2 layer. The weights keep PyTorch's Kaiming-uniform
    initialisation, as they do in the released code.
    """

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        widths = [3, *(scale.channels(c) for c in (*STRIDED_CHANNELS[: scale.levels - 2], CODE_CHANNELS))]
        strides = [2] * (len(widths) - 2) + [1]
        self.convs = nn.ModuleList(map(partial(PartialConv, spectral=True), widths, widths[1:], strides))
        self.norms = nn.ModuleList([nn.Identity(), *map(InstanceNorm, widths[2:-1])])

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        for depth, conv in enumerate(self.convs):
            x, mask = conv(x, mask)
            if depth < len(self.norms):
                x = F.leaky_relu(self.norms[depth](x), SLOPE)
        return x.float().mean((2, 3))


class GlobalCritic(nn.Module):
    """Is the whole image real?"""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.trunk = Trunk(scale)
        self.head = initialise(nn.Linear(scale.channels(CODE_CHANNELS), 1))

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return self.head(self.trunk(image)).float().squeeze(1)


class VerificationCritic(nn.Module):
    """Are leaf and background from one domain? Scored by inner product, or by DoveNet's learned head."""

    def __init__(self, scale: Scale, *, learned_head: bool) -> None:
        super().__init__()
        self.trunk = Trunk(scale)
        self.head = _similarity_head(scale.channels(CODE_CHANNELS)) if learned_head else nn.Identity()

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        leaf, background = self.trunk(torch.cat([image, image]), torch.cat([mask, 1 - mask])).chunk(2)
        return self.head(leaf * background).float().sum(1)


def _similarity_head(channels: int) -> nn.Module:
    return nn.Sequential(
        spectral_norm(nn.Linear(channels, channels)),
        leaky_relu(),
        spectral_norm(nn.Linear(channels, channels)),
        leaky_relu(),
        initialise(nn.Linear(channels, 1)),
    )
