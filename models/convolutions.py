"""Strided convolutions.

In the innermost layers a few pixels meet millions of weights, and a CPU's convolution spends most of its time
repacking them. Channels-last weights already are a matrix, so there the same sums are done as one product.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.models.layers import eager_channels_last, full_precision

FEW_PIXELS = 128  # in the whole batch, on the coarse side of the layer
FEW_PIXELS_IN_TRAINING = 512  # the backward pass gains more


def as_matrix(weight: Tensor) -> Tensor:
    """Reshape (A, B, k, k) to (A, k·k·B), which is a view for channels-last weights."""
    return weight.permute(0, 2, 3, 1).flatten(1)


def _as_product(x: Tensor, weight: Tensor, stride: int = 1) -> bool:
    limit = FEW_PIXELS_IN_TRAINING if torch.is_grad_enabled() else FEW_PIXELS
    return x.is_cpu and eager_channels_last(weight) and x[:, 0].numel() <= limit * stride**2


def convolve(x: Tensor, weight: Tensor, bias: Tensor | None, stride: int, padding: int = 0) -> Tensor:
    if not _as_product(x, weight, stride):
        return F.conv2d(x, weight, bias, stride, padding)
    kernel = weight.shape[2]
    x = F.pad(x, [padding] * 4) if padding else x
    places = torch.arange(x[:, 0].numel()).view_as(x[:, 0]).unfold(1, kernel, stride).unfold(2, kernel, stride)
    windows = x.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, places.flatten()).view(*places.shape[:3], -1)
    return F.linear(windows, as_matrix(weight), bias).permute(0, 3, 1, 2)


class HalvingConv(nn.Conv2d):
    """Stride 2, to ceil(n / 2) pixels. Uneven padding goes after the image, as in TensorFlow."""

    def __init__(self, c_in: int, c_out: int, kernel: int, *, bias: bool = True) -> None:
        super().__init__(c_in, c_out, kernel, stride=2, padding=(kernel - 2) // 2, bias=bias)

    def forward(self, x: Tensor) -> Tensor:
        kernel = self.kernel_size[0]
        bottom, right = (kernel % 2 + n % 2 for n in x.shape[2:])
        x = F.pad(x, (0, right, 0, bottom)) if bottom or right else x
        return convolve(x, self.weight, self.bias, 2, (kernel - 2) // 2)


class DoublingConv(nn.ConvTranspose2d):
    """The transpose of `HalvingConv`, cropped to the size that was halved."""

    def __init__(self, c_in: int, c_out: int, kernel: int, *, bias: bool = True) -> None:
        super().__init__(c_in, c_out, kernel, stride=2, padding=(kernel - 2) // 2, bias=bias)

    def forward(self, x: Tensor, size: torch.Size) -> Tensor:  # type: ignore[override]
        out = self._product(x) if _as_product(x, self.weight) else super().forward(x)
        return out if out.shape[2:] == size else out[..., : size[0], : size[1]]

    def _product(self, x: Tensor) -> Tensor:
        kernel = self.kernel_size[0]
        patches = x.permute(0, 2, 3, 1).flatten(0, 2) @ as_matrix(self.weight)
        patches = patches.view(len(x), -1, kernel**2, self.out_channels)
        full = tuple(2 * n + kernel % 2 for n in x.shape[2:])
        out = F.fold(patches.permute(0, 3, 2, 1).flatten(1, 2), full, kernel, padding=(kernel - 2) // 2, stride=2)
        out = out if self.bias is None else out + self.bias.view(-1, 1, 1).to(out.dtype)
        return out.contiguous(memory_format=torch.channels_last)


class SpectralNorm(nn.Module):
    """A convolution's largest singular value, by one power iteration a pass (Miyato et al., ICLR 2018)."""

    u: Tensor

    def __init__(self, c_out: int) -> None:
        super().__init__()
        self.register_buffer("u", F.normalize(torch.randn(c_out), dim=0))

    def forward(self, weight: Tensor) -> Tensor:
        matrix = as_matrix(weight)
        with full_precision(weight):
            stretched = matrix @ F.normalize(self.u @ matrix.detach(), dim=0)
            u = F.normalize(stretched.detach(), dim=0)
            self.u.copy_(u)
            return u @ stretched


class PartialConv(nn.Conv2d):
    """An unpadded 3×3 convolution over the valid pixels alone (Liu et al., ECCV 2018).

    Without a mask it is an ordinary one. Spectral norm divides the weights or the input, whichever is smaller.
    """

    def __init__(self, c_in: int, c_out: int, stride: int, *, bias: bool = True, spectral: bool = False) -> None:
        super().__init__(c_in, c_out, 3, stride, bias=bias)
        self.norm = SpectralNorm(c_out) if spectral else None

    def forward(self, x: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor | None]:  # type: ignore[override]
        """Return the output, which is 0 where a window holds no valid pixel, and the next layer's mask."""
        weight, stride = self.weight, self.stride[0]
        if self.norm and weight.numel() < x.numel():
            weight = weight / self.norm(weight)
        elif self.norm:
            x = x / self.norm(weight)
        if mask is None:
            return convolve(x, weight, self.bias, stride), None
        out, share = convolve(x * mask.to(x.dtype), weight, None, stride), F.avg_pool2d(mask, 3, stride)
        out, mask = out * share.clamp_min(1 / 9).reciprocal().to(out.dtype), (share > 0).to(mask.dtype)
        if self.bias is not None:
            out = torch.addcmul(out, self.bias[:, None, None].to(out.dtype), mask.to(out.dtype))
        return out, mask
