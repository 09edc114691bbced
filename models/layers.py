"""Layers that several networks share."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

SLOPE = 0.2  # of every leaky ReLU

Net = TypeVar("Net", bound=nn.Module)


def full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Turn mixed precision off on `x`'s device. The meta device, on which FLOPs are counted, has none."""
    return nullcontext() if x.is_meta else torch.autocast(x.device.type, enabled=False)


def leaky_relu() -> nn.Module:
    return nn.LeakyReLU(SLOPE)


class InstanceNorm(nn.InstanceNorm2d):
    """Accepts 1×1 maps, and on a CPU keeps the channels-last layout, which is three times as fast."""

    def forward(self, x: Tensor) -> Tensor:
        if not x.is_cpu or x.is_contiguous():
            return torch.instance_norm(x, self.weight, self.bias, None, None, True, 0.0, self.eps, x[0, 0].numel() > 1)
        images = [
            torch.batch_norm(image, self.weight, self.bias, None, None, True, 0.0, self.eps, False)
            for image in x.split(1)
        ]
        return torch.cat(images) if len(images) > 1 else images[0]


class LayerNorm(nn.Module):
    """UNIT's layer norm: over all of C, H and W, dividing by the unbiased deviation plus 1e-5."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.gain = nn.Parameter(torch.rand(channels, 1, 1))
        self.shift = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        exact = x.float()
        centred = exact - exact.mean((1, 2, 3), keepdim=True)
        deviation = torch.linalg.vector_norm(centred, dim=(1, 2, 3), keepdim=True) / (x[0].numel() - 1) ** 0.5
        return torch.addcmul(self.shift, centred, self.gain / (deviation + 1e-5)).to(x.dtype)


class Blur(nn.Module):
    """The fixed [1, 2, 1] low-pass filter with stride 2 (Zhang, ICML 2019)."""

    kernel: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        taps = torch.tensor([1.0, 2.0, 1.0]) / 4
        self.register_buffer("kernel", torch.outer(taps, taps).repeat(channels, 1, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        return F.conv2d(F.pad(x, (1, 1, 1, 1), "reflect"), self.kernel, stride=2, groups=x.shape[1])


def reflect_conv(c_in: int, c_out: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(c_in, c_out, kernel, stride, padding=(kernel - 1) // 2, padding_mode="reflect")


def normal(weight: Tensor) -> Tensor:
    return nn.init.normal_(weight, std=0.02)


def initialise(net: Net, init: Callable[[Tensor], Tensor] = normal) -> Net:
    """Initialise convolution and linear weights with `init`, and zero their biases."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear):
            init(layer.weight)
            if layer.bias is not None:
                nn.init.zeros_(layer.bias)
    return net
