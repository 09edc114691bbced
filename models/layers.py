"""Layers that several networks share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE = 0.2  # of every leaky ReLU


def full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Turn mixed precision off on `x`'s device. The meta device, on which FLOPs are counted, has none."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(SLOPE)


def eager_channels_last(x: Tensor) -> bool:
    """Tell whether the layers' own fast paths apply. The default layout and the compiler get the plain formulas."""
    return not torch.compiler.is_compiling() and not x.is_contiguous()


def spatial_mean(x: Tensor) -> Tensor:
    """Average to (B, C, 1, 1). The gradient of `Tensor.mean` is written out in full, and in the default layout."""
    with full_precision(x):  # or CUDA sums a float32 copy
        return x.sum((2, 3), keepdim=True) / x[0, 0].numel()


def reflect_pad(x: Tensor, width: int) -> Tensor:
    with full_precision(x):  # or a CPU converts to float32 and back
        if x.is_cuda and eager_channels_last(x):
            return reflect_pad_as_volume(x, width)
        return F.pad(x, [width] * 4, "reflect")


def reflect_pad_as_volume(x: Tensor, width: int) -> Tensor:
    """Pad (H, W, C) along its first two axes, which keeps channels last. CUDA's 2D padding copies out of that."""
    return F.pad(x.permute(0, 2, 3, 1)[:, None], [0, 0] + [width] * 4, "reflect").squeeze(1).permute(0, 3, 1, 2)


class ReflectConv(nn.Conv2d):
    def __init__(self, c_in: int, c_out: int, kernel: int, stride: int = 1) -> None:
        super().__init__(c_in, c_out, kernel, stride)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(reflect_pad(x, (self.kernel_size[0] - 1) // 2))


class Blur(nn.Module):
    """The fixed [1, 2, 1] low-pass filter with stride 2 (Zhang, ICML 2019)."""

    kernel: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 2.0, 1.0]) / 4
        self.register_buffer("kernel", torch.outer(taps, taps).repeat(channels, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(reflect_pad(x, 1), self.kernel, stride=2, groups=x.shape[1])


def normal(weight: Tensor) -> Tensor:
    return nn.init.normal_(weight, std=0.02)


def initialise[Net: nn.Module](net: Net, init: Callable[[Tensor], Tensor] = normal) -> Net:
    """Initialise convolution and linear weights with `init`, and zero their biases."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            init(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return net
