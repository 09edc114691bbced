"""PCT-Net's CNN: Guerreiro et al., "Full Resolution Image Harmonization Using Pixel-Wise Color
Transformations", CVPR 2023.

Departures: the recoloured negatives of the contrastive loss are made by moment matching, and below 256 px the
floor on the leaf's area in the pixel loss shrinks with the image. The decoder joins the skip last, where the
authors join it first, which is the same network with its channels in another order.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.augment import crop_pairs
from bench.models.layers import initialise
from bench.models.lighting import relight_leaves
from bench.models.method import FULL_SIZE, Batch, Losses, Method, Recipe, Scale
from bench.models.optim import adam, descend
from bench.models.pretrained import ImagenetNorm, vgg_stages
from bench.models.regions import match_moments, paste

NEGATIVES = 5
MIN_AREA = 1000 / FULL_SIZE**2  # share of the image
SMOOTHNESS_WEIGHT = 0.1
CONTRASTIVE_WEIGHT = 0.01

xavier = partial(nn.init.xavier_normal_, gain=2**0.5)  # a variance of 2 / mean(fan-in, fan-out)


def conv(c_in: int, c_out: int, *, norm: bool, bias: bool = True) -> nn.Sequential:
    layer = nn.Conv2d(c_in, c_out, 3, padding=1, bias=bias)
    return nn.Sequential(layer, nn.BatchNorm2d(c_out) if norm else nn.Identity(), nn.ReLU())


def double_conv(c_in: int, c_out: int, *, norm: bool) -> nn.Sequential:
    return nn.Sequential(conv(c_in, c_out, norm=norm), conv(c_out, c_out, norm=norm))


class ChannelGate(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weigh = nn.Sequential(nn.Linear(2 * channels, 8), nn.ReLU(), nn.Linear(8, channels), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weigh(torch.cat([x.mean((2, 3)), x.amax((2, 3))], 1))[..., None, None]


class SeparatedAttention(nn.Module):
    """Leaf and background get gates of their own, blended by the blurred mask."""

    gaussian: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.background, self.mixed = ChannelGate(channels), ChannelGate(channels)
        self.leaf = nn.Sequential(
            ChannelGate(channels),
            conv(channels, channels // 2, norm=True, bias=False),
            conv(channels // 2, channels, norm=True, bias=False),
        )
        taps = (-(torch.arange(-3.0, 4.0) ** 2) / 2).softmax(0)  # σ = 1
        self.register_buffer("gaussian", torch.outer(taps, taps)[None, None])

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        return paste(self.leaf(x) + self.mixed(x), self.background(x), F.conv2d(mask, self.gaussian, padding=3))


class ParameterNet(nn.Module):
    """A small copy of the composite to a colour map (12 channels) and a blend weight for each pixel."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.size = scale.size
        self.normalise = ImagenetNorm()
        widths = [4, *map(scale.channels, (32, 64, 128, 256))]
        self.encoder = nn.ModuleList(double_conv(widths[i], widths[i + 1], norm=i >= 2) for i in range(4))
        self.reduce = nn.ModuleList(conv(widths[i + 1], widths[i], norm=False) for i in (3, 2, 1))
        self.decoder = nn.ModuleList(double_conv(2 * widths[i], widths[i], norm=True) for i in (3, 2, 1))
        self.attention = SeparatedAttention(2 * widths[1])
        self.colour_head = nn.Conv2d(widths[1], 12, 1)
        self.blend_head = nn.Conv2d(widths[1], 1, 1)
        self.unused_head = nn.Conv2d(widths[1], 3, 1)  # dead in the released model too

    def forward(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output, at the size of the input, and the colour maps."""
        scores = self.normalise(image)
        small = F.interpolate(torch.cat([scores, mask], 1), (self.size, self.size), mode="bilinear", antialias=True)
        features = self._features(small)
        maps, blend = self.colour_head(features).float(), (3 * self.blend_head(features).float()).sigmoid()
        full = torch.cat([maps, blend], 1)
        if full.shape[2:] != image.shape[2:]:
            full = F.interpolate(full, image.shape[2:], mode="bicubic")
        matrix, offset, blend = full.split([9, 3, 1], 1)
        rgb = (matrix.unflatten(1, (3, 3)) * scores[:, None]).sum(2) + offset
        return paste(rgb.clamp(0, 1) * 2 - 1, image, blend), maps

    def _features(self, small: Tensor) -> Tensor:
        skips = [self.encoder[0](small)]
        for stage in self.encoder[1:]:
            skips.append(stage(F.max_pool2d(skips[-1], 2)))
        x = skips.pop()
        for reduce, stage in zip(self.reduce, self.decoder, strict=True):
            x = reduce(F.interpolate(x, scale_factor=2, mode="bilinear", align_corners=True))
            x = torch.cat([x, skips.pop()], 1)
            x = stage(x if skips else self.attention(x, small[:, 3:]))
        return x


def sobel_magnitude(maps: Tensor) -> Tensor:
    maps = F.pad(maps, (1, 1, 1, 1), "replicate")
    dx, dy = maps[..., 2:] - maps[..., :-2], maps[..., 2:, :] - maps[..., :-2, :]
    dx = dx[..., :-2, :] + 2 * dx[..., 1:-1, :] + dx[..., 2:, :]
    dy = dy[..., :-2] + 2 * dy[..., 1:-1] + dy[..., 2:]
    return ((dx / 8).square() + (dy / 8).square() + 1e-6).sqrt()


def contrastive_loss(anchor: Tensor, positive: Tensor, negatives: list[Tensor], background: Tensor) -> Tensor:
    """Sum two ratios d⁺ / (d⁺ + Σd⁻) of L1 distances between features, each (B, C, H, W).

    One compares the features themselves. The other compares their products with the background's, between every
    two positions. As in the released code, d⁻ carries no gradient.
    """

    def distances(difference: Tensor) -> Tensor:
        products = difference.flatten(2).mT @ background.flatten(2)  # (B, H·W, H·W)
        return torch.stack([difference.abs().mean(), products.float().abs().mean()])

    near, far = distances(anchor - positive), sum(distances(anchor.detach() - other) for other in negatives)
    return (near / (near + far + 1e-8)).sum()


def two_drops(progress: float) -> float:
    return 0.1 ** ((progress >= 160 / 180) + (progress >= 175 / 180))


class PctNet(Method):
    name = "pctnet"
    recipe = Recipe(batch=16, epochs=180, schedule=two_drops, replayable=True)
    any_size = True
    channels_last = True
    compiled = "net", "vgg"
    net: ParameterNet

    def build(self, scale: Scale) -> nn.Module:
        return initialise(ParameterNet(scale), xavier)

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return self.net(image, mask)[0]

    def start_training(self) -> list[Optimizer]:
        self.vgg = vgg_stages()[:4]  # to relu4_3
        self.optimizer = adam(self.net, lr=1e-3, beta1=0.9)
        return [self.optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_pairs(batch, (0.7, 1.0), flip=False)

    def step(self, batch: Batch) -> Losses:
        output, maps = self.net(batch.image, batch.mask)
        error = (self.net.normalise(output) - self.net.normalise(batch.target)).square().mean((1, 2, 3))
        pixel = (error / batch.mask.mean((1, 2, 3)).clamp_min(MIN_AREA)).mean()
        smoothness = sobel_magnitude(maps).mean()
        contrastive = self._contrastive(output, batch)
        descend(self.optimizer, pixel + SMOOTHNESS_WEIGHT * smoothness + CONTRASTIVE_WEIGHT * contrastive)
        return {"pixel": pixel, "smoothness": smoothness, "contrastive": contrastive}

    def _contrastive(self, output: Tensor, batch: Batch) -> Tensor:
        def features(image: Tensor, mask: Tensor = batch.mask) -> Tensor:
            return self.vgg(self.net.normalise(image) * mask).float()

        real = batch.target
        recoloured = [
            match_moments(real, batch.mask, real.roll(i, 0), batch.mask.roll(i, 0)).clamp(-1, 1)
            for i in range(1, min(NEGATIVES, len(output)))
        ]
        negatives = [features(image) for image in (batch.image, *recoloured)]
        return contrastive_loss(features(output), features(real), negatives, features(real, 1 - batch.mask))


class RelitPctNet(PctNet):
    """The control for LeafTone: PCT-Net, trained on the same lighting changes."""

    name = "pctnet-relit"
    recipe = Recipe(batch=16, epochs=180, schedule=two_drops, replayable=True, relights=True)

    def augment(self, batch: Batch, progress: float) -> Batch:
        return relight_leaves(super().augment(batch, progress))
