"""Instance norm and layer norm."""

from typing import Any

import torch
from torch import Tensor, nn

from bench.models.layers import eager_channels_last, full_precision, spatial_mean


class InstanceNorm(nn.InstanceNorm2d):
    """Accepts 1×1 maps, and keeps the channels-last layout, which the stock layer copies out of."""

    def forward(self, x: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            y, _ = standardise(x, self.eps)
        elif eager_channels_last(x):
            y, _ = _Standardise.apply(x, self.eps)
        else:
            return torch.instance_norm(x, self.weight, self.bias, None, None, True, 0.0, self.eps, x[0, 0].numel() > 1)
        return torch.addcmul(self.bias[:, None, None], y, self.weight[:, None, None]).to(x.dtype) if self.affine else y


def standardise(x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    """Return each channel of each image at mean 0 and variance 1, and its inverse deviation, (B, C, 1, 1)."""
    with full_precision(x):
        variance, mean = torch.var_mean(x, (2, 3), correction=0, keepdim=True)
        inverse = (variance + eps).rsqrt()
        return (x - mean) * inverse, inverse


class _Standardise(torch.autograd.Function):
    """`standardise`, with its gradient in closed form. That is quick to differentiate again, for a gradient penalty."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, eps: float) -> tuple[Tensor, Tensor]:
        if x.is_cpu:  # where batch norm, on one image at a time, is the quickest kernel
            images = [torch.native_batch_norm(image, None, None, None, None, True, 0.0, eps) for image in x.split(1)]
            y = torch.cat([image for image, _, _ in images]) if len(x) > 1 else images[0][0]
            inverse = torch.stack([inverse for _, _, inverse in images]).to(x.dtype)[..., None, None]
        else:
            y, inverse = standardise(x, eps)
        ctx.save_for_backward(y, inverse)
        return y, inverse

    @staticmethod
    def backward(ctx: Any, d_y: Tensor, d_inverse: Tensor) -> tuple[Tensor, None]:
        y, inverse = ctx.saved_tensors
        along_y = spatial_mean(y * d_y) + d_inverse * inverse / y[0, 0].numel()
        return torch.addcmul(torch.addcmul(-inverse * spatial_mean(d_y), y, -inverse * along_y), d_y, inverse), None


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
