"""The three attention blocks that the study compares. Each maps (B, C, H, W) to the same shape."""

import math

from torch import Tensor, nn

from bench.models.layers import spatial_mean


class Gate(nn.Module):
    """DoveNet's attention: one weight per pixel and channel."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(channels, channels, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(x).sigmoid()


class SqueezeExcite(nn.Module):
    """Hu et al., CVPR 2018; the study's equations 1 to 3, which show no biases."""

    def __init__(self, channels: int, reduction: int = 16) -> None:
        super().__init__()
        hidden = max(4, channels // reduction)
        self.excite = nn.Sequential(
            nn.Linear(channels, hidden, bias=False), nn.ReLU(), nn.Linear(hidden, channels, bias=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        return x * self.excite(spatial_mean(x).flatten(1)).sigmoid()[..., None, None]


class EfficientChannelAttention(nn.Module):
    """Wang et al., CVPR 2020, with its adaptive kernel size."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        kernel = int((math.log2(channels) + 1) / 2) | 1
        self.conv = nn.Conv1d(1, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.conv(spatial_mean(x).flatten(1)[:, None]).sigmoid()[:, 0, :, None, None]
