"""DoveNet: Cong et al., "Deep Image Harmonization via Domain Verification", CVPR 2020.

It follows the released code and its documented training command: instance norm, a learned verification head
and a gradient penalty. Departures: dropout is off at test time, and real and generated images pass the
discriminators as one batch, so spectral norm takes fewer power iterations a step.
"""

from torch import nn

from bench.models.adversarial import AdversarialHarmonizer
from bench.models.attention import Gate
from bench.models.critics import GlobalCritic, VerificationCritic
from bench.models.layers import initialise
from bench.models.method import Recipe, Scale
from bench.models.optim import hold_then_decay
from bench.models.unet import UNet


class DoveNet(AdversarialHarmonizer):
    name = "dovenet"
    recipe = Recipe(batch=1, epochs=200, schedule=hold_then_decay, replayable=True)
    l1_weight, adversarial_weight, penalty_weight = 100.0, 1.0, 10.0

    def build(self, scale: Scale) -> nn.Module:
        return initialise(UNet(scale, 4, attention=Gate))

    def build_critics(self) -> list[nn.Module]:
        return [GlobalCritic(self.scale), VerificationCritic(self.scale, learned_head=True)]


class BatchNormDoveNet(DoveNet):
    """The form in which the authors released their weights. `convert` makes its checkpoints."""

    variant = "batch-norm"

    def build(self, scale: Scale) -> nn.Module:
        return initialise(UNet(scale, 4, norm=nn.BatchNorm2d, attention=Gate, bias=False))
