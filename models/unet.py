"""The U-Net that DoveNet, its ablations, RainNet, BargainNet and DualGAN configure."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.models.convolutions import DoublingConv, HalvingConv
from bench.models.layers import SLOPE
from bench.models.method import Scale
from bench.models.norms import InstanceNorm

CHANNELS = (64, 128, 256, 512, 512, 512, 512, 512)

type Block = Callable[[int], nn.Module]  # channels -> layer


class RegionNorm(nn.Module):
    """Marks a decoder norm that is called with the mask as well as the features."""


class Up(nn.Module):
    """One decoder level: double the size, join the encoder's features, attend."""

    def __init__(self, conv: nn.Module, norm: nn.Module, dropout: float, attention: nn.Module) -> None:
        super().__init__()
        self.conv, self.norm, self.dropout, self.attention = conv, norm, nn.Dropout(dropout), attention

    def forward(self, x: Tensor, skip: Tensor, mask: Tensor | None) -> Tensor:
        x = self.conv(x.relu(), skip.shape[2:])
        x = self.norm(x, mask) if isinstance(self.norm, RegionNorm) else self.norm(x)
        return self.attention(torch.cat([skip, self.dropout(x)], 1))


class UNet(nn.Module):
    """(B, c_in, H, W) -> (B, 3, H, W) in [-1, 1]. Below 256 px, each halving drops the innermost level."""

    def __init__(
        self,
        scale: Scale,
        c_in: int,
        *,
        norm: Block = InstanceNorm,
        decoder_norm: Block | None = None,
        bottleneck_norm: Block = nn.Identity,
        attention: Block = nn.Identity,  # on the three outermost joins
        bias: bool = True,
        dropout: float = 0.5,
        kernel: int = 4,
        outer_kernel: int = 4,
    ) -> None:
        super().__init__()
        widths = [scale.channels(c) for c in CHANNELS[: scale.levels]]
        self.encoder = nn.ModuleList([HalvingConv(c_in, widths[0], outer_kernel, bias=bias)])
        self.decoder = nn.ModuleList()
        for level in range(1, len(widths)):
            outer, inner, innermost = widths[level - 1], widths[level], level == len(widths) - 1
            down = HalvingConv(outer, inner, kernel, bias=bias)
            self.encoder.append(nn.Sequential(down, (bottleneck_norm if innermost else norm)(inner)))
            up = Up(
                DoublingConv(inner if innermost else 2 * inner, outer, kernel, bias=bias),
                (decoder_norm or norm)(outer),
                dropout if level > 3 and not innermost else 0.0,
                attention(2 * outer) if level <= 3 else nn.Identity(),
            )
            self.decoder.insert(0, up)
        self.head = DoublingConv(2 * widths[0], 3, outer_kernel)

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Tensor:
        """Run the network. `mask` goes to region norms alone; to feed it to the network, stack it on `image`."""
        first, *rest = self.encoder
        x, skips = first(image), []
        for down in rest:
            skips.append(F.leaky_relu(x, SLOPE))  # the originals activate in place, so skips carry this
            x = down(skips[-1])
        for up in self.decoder:
            x = up(x, skips.pop(), mask)
        return self.head(x.relu(), image.shape[2:]).float().tanh()
