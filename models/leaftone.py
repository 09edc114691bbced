"""LeafTone, LeafBench's own harmonizer: one small network, with a head for light and a head for colour.

It looks at a 64 px copy and predicts a smooth change, which it applies to the leaf at any resolution.
`leaftone` can change only the light, so it cannot paint a disease away. `leaftone-color` is free to repaint.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.augment import crop_pairs
from bench.models.layers import full_precision
from bench.models.lighting import relight_leaves
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.optim import adam, descend, warm_cosine
from bench.models.regions import match_moments, paste, region_mean

INPUT_SIDE = 64  # side of the copy that the network sees
CONTEXT = 256

# The most that `leaftone` can do, in stops of linear light; gamma is 2 to the power of its entry.
MAX_EXPOSURE, MAX_WARMTH, MAX_SHADING, MAX_TONE = 1.6, 0.55, 0.25, 0.35
MID_GREY = 0.18  # the tone curve pivots here
SRGB_POWER, SRGB_OFFSET = 2.4, 0.055


def shrink(x: Tensor, side: int = INPUT_SIDE) -> Tensor:
    if x.shape[2:] == (side, side):
        return x
    return F.adaptive_avg_pool2d(x.cpu() if x.is_mps else x, side).to(x.device)  # MPS pools only by whole factors


def sample(x: Tensor) -> Tensor:
    """Subsample without averaging, to keep the noise that shows how strong a colour transfer was."""
    return F.interpolate(x, (INPUT_SIDE, INPUT_SIDE), mode="nearest-exact")


def _block(c_in: int, c_out: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(c_in, c_out, 3, stride, 1, bias=False), nn.BatchNorm2d(c_out), nn.ReLU())


def _zeroed(layer: nn.Linear | nn.Conv2d) -> nn.Module:
    """Zero the layer, so that the network starts as the identity."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


class Encoder(nn.Module):
    """Features of the leaf, of a ring around it and of the background, with their colour statistics."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        narrow, self.fine_channels, wide = map(scale.channels, (24, 48, 96))
        self.fine = nn.Sequential(_block(7, narrow, 2), _block(narrow, self.fine_channels, 2))
        self.coarse = nn.Sequential(_block(self.fine_channels, wide, 2), _block(wide, wide))
        pooled = 3 * (self.fine_channels + wide + 6)
        self.mix = nn.Sequential(nn.Linear(pooled, CONTEXT), nn.SiLU(), nn.Linear(CONTEXT, CONTEXT), nn.SiLU())

    def forward(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Encode a small copy: a context vector, 16×16 features, and the mean and deviation of the leaf's colour."""
        outside = (1 - mask).square()
        ring = F.avg_pool2d(mask, 3, 1, 1) * outside
        regions = torch.cat([mask.square(), ring, outside], 1)
        moments = _pool(torch.cat([image, image.square()], 1), regions)
        mean = moments[..., :3]
        deviation = (moments[..., 3:] - mean.square()).clamp_min(1e-4).sqrt()
        leaf_mean, leaf_deviation = mean[:, 0, :, None, None], deviation[:, 0, :, None, None] + 0.02

        fine = self.fine(torch.cat([image, mask, mask * (image - leaf_mean) / (2 * leaf_deviation)], 1))
        pooled = [_pool(x, shrink(regions, x.shape[2])) for x in (fine, self.coarse(fine))]
        context = self.mix(torch.cat([*pooled, 3 * mean, 6 * deviation], 2).flatten(1))
        return context, fine, leaf_mean, leaf_deviation


def _pool(x: Tensor, regions: Tensor) -> Tensor:
    """Return each region's mean of each channel, (B, regions, C), in full precision."""
    weights = regions.flatten(2)
    with full_precision(x):
        return weights @ x.flatten(2).mT.float() / (weights.sum(2, keepdim=True) + 1e-5)


class LightNet(nn.Module):
    """Five bounded numbers: exposure, warmth, tone, and a slope of shading along each axis."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.encoder = Encoder(scale)
        self.head = _zeroed(nn.Linear(CONTEXT, 5))

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        numbers = self.head(self.encoder(shrink(image), shrink(mask))[0]).float().tanh()
        exposure, warmth, tone, slope_y, slope_x = numbers.T[..., None, None, None]
        exposure, warmth, gamma = MAX_EXPOSURE * exposure, MAX_WARMTH * warmth, torch.exp2(MAX_TONE * tone)
        y, x = (torch.linspace(-MAX_SHADING, MAX_SHADING, n, device=image.device) for n in image.shape[2:])
        shading = torch.exp2((slope_y * y[:, None] + slope_x * x) / SRGB_POWER)
        gain = torch.exp2(torch.cat([exposure + warmth, exposure, exposure - warmth], 1)) * MID_GREY ** (1 - gamma)
        # Above sRGB's short toe, light is a power of `root`, so gain × light^gamma needs only one more power.
        root = (image + (1 + 2 * SRGB_OFFSET)) / (2 + 2 * SRGB_OFFSET)
        root = (root.log() * gamma + gain.log() / SRGB_POWER).exp() * shading
        return (root * (2 + 2 * SRGB_OFFSET) - (1 + 2 * SRGB_OFFSET)).clamp(-1, 1)


class ColourNet(nn.Module):
    """A coarse grid of affine maps of the leaf's standardised colour, added to the image."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.encoder = Encoder(scale)
        channels = self.encoder.fine_channels
        self.overall = _zeroed(nn.Linear(CONTEXT, 12))
        self.guide = nn.Linear(CONTEXT, channels)
        self.local = nn.Sequential(_block(channels, channels), _zeroed(nn.Conv2d(channels, 12, 1)))

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        context, fine, mean, deviation = self.encoder(sample(image), sample(mask))
        maps = self.overall(context)[..., None, None] + self.local(fine + self.guide(context)[..., None, None]) / 4
        maps = F.interpolate(maps.float().contiguous() / 4, image.shape[2:], mode="bilinear")
        image = image.contiguous()
        output, *columns = maps.chunk(4, 1)
        for column, channel in zip(columns, ((image - mean) / deviation).chunk(3, 1), strict=True):
            output = output + column * channel
        return (image + output).clamp(-1, 1)


class LeafTone(Method):
    name = "leaftone"
    recipe = Recipe(batch=32, epochs=200, schedule=warm_cosine, replayable=True, relights=True)
    any_size = True
    channels_last = True

    def build(self, scale: Scale) -> nn.Module:
        return LightNet(scale)

    def start_training(self) -> list[Optimizer]:
        self.optimizer = adam(self.net, lr=2e-3, beta1=0.9)
        return [self.optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return relight_leaves(_turned(crop_pairs(Batch(*map(shrink, batch)), (0.75, 1.0), flip=True)))

    def step(self, batch: Batch) -> Losses:
        output = paste(self(batch.image, batch.mask), batch.image, batch.mask)
        fmse = region_mean((output - batch.target).square(), batch.mask).mean()
        descend(self.optimizer, fmse)
        return {"fmse": fmse}


class LeafToneColor(LeafTone):
    name = "leaftone-color"
    recipe = Recipe(batch=32, epochs=200, schedule=warm_cosine, replayable=True)

    def build(self, scale: Scale) -> nn.Module:
        return ColourNet(scale)

    def augment(self, batch: Batch, progress: float) -> Batch:
        """Give half of the leaves another's colours, since three composites a photo are soon memorised."""
        top, left = torch.randint(max(1, batch.mask.shape[2] // 8), (2,)).tolist()
        image, mask, target, _ = _turned(crop_pairs(Batch(*(sample(x[..., top:, left:]) for x in batch)), flip=True))
        gain = 1 + 0.1 * torch.randn_like(mask[:, :, :1, :1]) + 0.04 * torch.randn_like(image[:, :, :1, :1])
        image, target = (((x + 1) * gain - 1).clamp(-1, 1) for x in (image, target))  # another camera
        recoloured = paste(match_moments(image, mask, image.roll(1, 0), mask.roll(1, 0)).clamp(-1, 1), image, mask)
        image = torch.where(torch.rand_like(mask[:, :, :1, :1]) < 0.5, recoloured, image)
        return Batch(image, mask, target, mask)


def _turned(batch: Batch) -> Batch:
    turns = int(torch.randint(4, ()))  # sampled on the host, so it waits for no device
    return Batch(*(x.rot90(turns, (2, 3)) for x in batch))
