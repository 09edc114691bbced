"""BargainNet: Cong et al., "Background-Guided Domain Translation for Image Harmonization", ICME 2021.

Departures from the released code: the background code comes from the composite, not from the ground truth;
dropout is off at test time; a crop that misses the leaf is left uncropped, not redrawn. Its batch norm only
ever sees one image, in training and at test time, so it is written as the affine instance norm that it equals.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.attention import Gate
from bench.models.augment import crop_pairs
from bench.models.convolutions import PartialConv
from bench.models.layers import initialise
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.norms import InstanceNorm
from bench.models.optim import adam, descend
from bench.models.unet import UNet

CODE = 16
MARGIN = 0.1
TRIPLET_WEIGHT = 0.01


def single_image_norm(channels: int) -> nn.Module:
    norm = InstanceNorm(channels, affine=True)
    nn.init.normal_(norm.weight, 1.0, 0.02)
    return norm


class DomainExtractor(nn.Module):
    """The region under a mask to its domain code, (B, 16)."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        widths = [3, *map(scale.channels, (64, 128, 256, 512, 512)[: scale.levels - 1])]
        self.convs = nn.ModuleList(
            PartialConv(widths[i], widths[i + 1], 2, bias=i == 0) for i in range(len(widths) - 1)
        )
        normed = [nn.Sequential(single_image_norm(c), nn.ReLU()) for c in widths[2:-1]]
        self.after = nn.ModuleList([nn.ReLU(), *normed, nn.Identity()])
        self.head = nn.Linear(widths[-1], CODE)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        for conv, after in zip(self.convs, self.after, strict=True):
            x, mask = conv(x, mask)
            x = after(x)
        return self.head(x.mean((2, 3))).float()


class GuidedUNet(nn.Module):
    def __init__(self, scale: Scale) -> None:
        super().__init__()
        self.extractor = DomainExtractor(scale)
        self.generator = UNet(scale, 4 + CODE, norm=single_image_norm, attention=Gate, bias=False)
        self.code_gain = nn.Parameter(torch.tensor(0.1))

    def forward(self, image: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Return the output image and the background's code."""
        code = self.extractor(image, 1 - mask)
        tiled = (code * self.code_gain.clamp_min(0.001))[..., None, None].expand(-1, -1, *image.shape[2:])
        return self.generator(torch.cat([image, mask, tiled], 1)), code


def triplet_losses(*, real: Tensor, output: Tensor, composite: Tensor, background: Tensor) -> Tensor:
    """Pull the output's leaf towards the real leaf and the background, and push it from the composite's leaf."""
    to_real = F.triplet_margin_loss(real, output, composite, MARGIN)
    return to_real + F.triplet_margin_loss(output, background, composite, MARGIN)


class BargainNet(Method):
    name = "bargainnet"
    recipe = Recipe(batch=1, epochs=200, replayable=True)
    channels_last = True
    compiled = "net.generator", "net.extractor"
    net: GuidedUNet

    def build(self, scale: Scale) -> nn.Module:
        return initialise(GuidedUNet(scale))

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return self.net(image, mask)[0]

    def start_training(self) -> list[Optimizer]:
        self.optimizer = adam(self.net, lr=1e-4, beta1=0.9)
        return [self.optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        cropped = crop_pairs(batch, (0.5**0.5, 1.0), flip=True)  # half to all of the area
        has_leaf = cropped.mask.amax((1, 2, 3), keepdim=True) > 0
        return Batch(*(torch.where(has_leaf, new, old) for new, old in zip(cropped, batch, strict=True)))

    def step(self, batch: Batch) -> Losses:
        fake, background = self.net(batch.image, batch.mask)
        leaves = torch.cat([batch.target, fake, batch.image])
        real, output, composite = self.net.extractor(leaves, batch.mask.repeat(3, 1, 1, 1)).chunk(3)
        l1 = F.l1_loss(fake, batch.target)
        triplet = triplet_losses(real=real, output=output, composite=composite, background=background)
        descend(self.optimizer, l1 + TRIPLET_WEIGHT * triplet)
        return {"l1": l1, "triplet": triplet}
