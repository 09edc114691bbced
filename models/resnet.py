"""Residual encoders and decoders, and the patch discriminator, for the GANs and the Intrinsic models."""

from collections.abc import Callable

from torch import Tensor, nn

from bench.models.layers import Blur, ReflectConv, leaky_relu
from bench.models.method import Scale
from bench.models.norms import InstanceNorm, LayerNorm
from bench.models.unet import Block

type Activation = Callable[[], nn.Module]


class Residual(nn.Module):
    def __init__(self, channels: int, norm: Block = InstanceNorm, activation: Activation = nn.ReLU) -> None:
        super().__init__()
        first, second = ReflectConv(channels, channels, 3), ReflectConv(channels, channels, 3)
        self.body = nn.Sequential(first, norm(channels), activation(), second, norm(channels))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.body(x)


class ToImage(nn.Module):
    """Features to an image in [-1, 1], in full precision."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = ReflectConv(channels, 3, 7)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(x).float().tanh()


def stem(scale: Scale, c_in: int, activation: Activation, norm: Block = InstanceNorm) -> nn.Sequential:
    """Build UNIT's encoder stem: to 256 channels at a quarter of the size."""
    layers = nn.Sequential()
    for c_out, kernel, stride in (64, 7, 1), (128, 4, 2), (256, 4, 2):
        c_out = scale.channels(c_out)
        layers.extend([ReflectConv(c_in, c_out, kernel, stride), norm(c_out), activation()])
        c_in = c_out
    return layers


def upsampler(scale: Scale, activation: Activation) -> nn.Sequential:
    """Build UNIT's decoder: from the stem's output back to an image."""
    layers = nn.Sequential()
    for published in 256, 128:
        c_in, c_out = scale.channels(published), scale.channels(published // 2)
        layers.extend([nn.Upsample(scale_factor=2), ReflectConv(c_in, c_out, 5), LayerNorm(c_out), activation()])
    return layers.append(ToImage(c_out))


class ResnetGenerator(nn.Module):
    """CycleGAN's nine-block generator, image to image. `antialias` resamples as CUT does."""

    def __init__(self, scale: Scale, *, antialias: bool = False) -> None:
        super().__init__()
        narrow, middle, wide = map(scale.channels, (64, 128, 256))
        self.layers = nn.Sequential(nn.ReflectionPad2d(3), nn.Conv2d(3, narrow, 7), InstanceNorm(narrow), nn.ReLU())
        for c_in, c_out in (narrow, middle), (middle, wide):
            self.layers.extend([nn.Conv2d(c_in, c_out, 3, 1 if antialias else 2, 1), InstanceNorm(c_out), nn.ReLU()])
            if antialias:
                self.layers.append(Blur(c_out))
        self.layers.extend([Residual(wide) for _ in range(9)])
        for c_in, c_out in (wide, middle), (middle, narrow):
            if antialias:
                self.layers.extend([nn.Upsample(scale_factor=2, mode="bilinear"), nn.Conv2d(c_in, c_out, 3, 1, 1)])
            else:
                self.layers.append(nn.ConvTranspose2d(c_in, c_out, 3, 2, 1, output_padding=1))
            self.layers.extend([InstanceNorm(c_out), nn.ReLU()])
        self.layers.append(ToImage(narrow))

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.layers(image)


def patch_discriminator(scale: Scale, *, antialias: bool = False) -> nn.Sequential:
    """Build the 70×70 PatchGAN: an image to a map of scores."""
    layers, c_in = nn.Sequential(), 3
    for depth, c_out in enumerate(map(scale.channels, (64, 128, 256, 512))):
        halves = depth < 3
        layers.append(nn.Conv2d(c_in, c_out, 4, 2 if halves and not antialias else 1, 1))
        layers.extend([InstanceNorm(c_out) if depth else nn.Identity(), leaky_relu()])
        if halves and antialias:
            layers.append(Blur(c_out))
        c_in = c_out
    return layers.append(nn.Conv2d(c_in, 1, 4, 1, 1))
