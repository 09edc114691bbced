"""LeafGAN: Cap et al., "An Effective Data Augmentation Method for Practical Plant Disease Diagnosis",
IEEE T-ASE 2020.

This is the released code's mask-given mode: the set's leaf masks stand in for its LFLSeg network. The
background weight is the code's 5; the paper gives 10.
"""

from torch import Tensor

from bench.baselines.cyclegan import CycleGan
from bench.models.augment import crop_apart
from bench.models.method import Batch, Losses

CROP = 256 / 266
BACKGROUND_WEIGHT = 5.0


class LeafGan(CycleGan):
    name = "leafgan"

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_apart(batch, (CROP, CROP), flip=False)

    def critic_view(self, image: Tensor, mask: Tensor) -> Tensor:
        return image * mask

    def extra_losses(self, source: Tensor, fake: Tensor, mask: Tensor) -> Losses:
        return {"background": BACKGROUND_WEIGHT * ((fake - source) * (1 - mask)).abs().mean()}
