"""Guo et al., "Intrinsic Image Harmonization", CVPR 2021: the base model, and the base with lighting.

The study names them IntrinsicIharmony and IntrinsicIharmony_lig; that it means these two of the four released
variants is inferred from the names. Both train on L1 alone, as the authors' commands do.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.augment import crop_pairs
from bench.models.layers import SLOPE, ReflectConv, initialise, leaky_relu
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.norms import LayerNorm
from bench.models.optim import adam, descend, hold_then_decay
from bench.models.regions import fit_mask, paste, region_mean
from bench.models.resnet import Residual, stem, upsampler

BLOCKS = 4
LIGHT_CODE = 8
L1_WEIGHT = 100.0


class Branch(nn.Module):
    """The composite and its mask to reflectance or illumination, in [-1, 1]."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        blocks = [Residual(scale.channels(256), LayerNorm, leaky_relu) for _ in range(BLOCKS)]
        self.layers = nn.Sequential(stem(scale, 4, leaky_relu), *blocks, upsampler(scale, leaky_relu))

    def forward(self, x: Tensor) -> Tensor:
        return self.layers(x)


class LightTransfer(nn.Module):
    """Moves the leaf's features from its own light to the background's."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.light = nn.Sequential(nn.Linear(LIGHT_CODE, 4 * channels), leaky_relu())
        self.split = nn.Sequential(ReflectConv(channels, 3 * channels, 3), nn.GroupNorm(3, 3 * channels), leaky_relu())

    def forward(self, x: Tensor, codes: Tensor, mask: Tensor) -> Tensor:
        """Relight the features. `codes` is (2, B, 8): the leaf's light, then the background's."""
        light = self.light(codes).float().unflatten(2, (4, -1))[..., None, None]
        intensity, colour = light[:, :, 0], light[:, :, 1:].softmax(2)
        ratio = colour[1] / (colour[0] + 1e-8)
        leaf = intensity[1] - intensity[0]
        for features, weight in zip(self.split(x).chunk(3, 1), ratio.unbind(1), strict=True):
            leaf = leaf + features * weight
        return paste(leaf, x, mask).to(x.dtype)


class LightingBlock(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.convs = nn.ModuleList(ReflectConv(channels, channels, 3) for _ in range(2))
        self.transfers = nn.ModuleList(LightTransfer(channels) for _ in range(2))
        self.norm = LayerNorm(channels)  # one for both halves, as released

    def forward(self, x: Tensor, codes: Tensor, mask: Tensor) -> Tensor:
        h = F.leaky_relu(self.norm(self.transfers[0](self.convs[0](x), codes, mask)), SLOPE)
        return x + self.norm(self.transfers[1](self.convs[1](h), codes, mask))


class LightingBranch(nn.Module):
    """An illumination branch that is told the light of the leaf and of the background."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.light_encoder = stem(scale, 4, leaky_relu, norm=nn.Identity)
        self.light_code = nn.Linear(scale.channels(256), LIGHT_CODE)
        self.stem = stem(scale, 4, leaky_relu)
        self.blocks = nn.ModuleList(LightingBlock(scale.channels(256)) for _ in range(BLOCKS))
        self.decoder = upsampler(scale, leaky_relu)

    def forward(self, x: Tensor) -> Tensor:
        light = self.light_encoder(x)
        mask = fit_mask(x[:, 3:], light)
        codes = self.light_code(torch.stack([region_mean(light, m).flatten(1) for m in (mask, 1 - mask)]))
        x = self.stem(x)
        for block in self.blocks:
            x = block(x, codes, mask)
        return self.decoder(x)


class Decomposition(nn.Module):
    """Reflectance × illumination. Inside, images are in [0, 1]."""

    def __init__(self, reflectance: nn.Module, illumination: nn.Module) -> None:
        super().__init__()
        self.reflectance, self.illumination = reflectance, illumination

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        x = torch.cat([(image + 1) / 2, mask], 1)
        return (self.reflectance(x) + 1) * (self.illumination(x) + 1) / 2 - 1


class Intrinsic(Method):
    name = "intrinsic"
    recipe = Recipe(batch=1, epochs=100, schedule=hold_then_decay, replayable=True)
    channels_last = True
    compiled = ("net",)

    def build(self, scale: Scale) -> nn.Module:
        return initialise(Decomposition(Branch(scale), Branch(scale)))

    def start_training(self) -> list[Optimizer]:
        self.optimizer = adam(self.net, lr=1e-4)
        return [self.optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_pairs(batch, flip=True)

    def step(self, batch: Batch) -> Losses:
        l1 = F.l1_loss(self(batch.image, batch.mask), batch.target) / 2  # on the [0, 1] scale
        descend(self.optimizer, L1_WEIGHT * l1)
        return {"l1": l1}


class IntrinsicLight(Intrinsic):
    name = "intrinsic-light"

    def build(self, scale: Scale) -> nn.Module:
        return initialise(Decomposition(Branch(scale), LightingBranch(scale)))
