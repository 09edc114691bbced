"""The improved DoveNet of "A DoveNet-Based Method for Plant Disease Image Generation", and its ablations.

The study released no code. Where it is silent: SE blocks (reduction 16) replace DoveNet's gates on the three
outermost joins, ECA goes where SE does, and dropout and the schedule are DoveNet's. This has 54,453,635
parameters; no placement of SE gives the study's 54.4107 M. Its equations are followed where they differ from
DoveNet's code: verification is a plain inner product, and there is no gradient penalty.
"""

from typing import ClassVar

from torch import nn

from bench.models.adversarial import AdversarialHarmonizer
from bench.models.attention import EfficientChannelAttention, Gate, SqueezeExcite
from bench.models.critics import GlobalCritic, VerificationCritic
from bench.models.layers import initialise
from bench.models.method import Recipe, Scale, Track
from bench.models.optim import hold_then_decay
from bench.models.unet import UNet


class PlainUNet(AdversarialHarmonizer):
    name = "unet"
    track: ClassVar[Track] = "ablation"
    recipe = Recipe(batch=4, epochs=100, schedule=hold_then_decay, replayable=True)  # Table 4
    l1_weight, adversarial_weight = 1.0, 0.01  # equation 9
    attention: ClassVar[type[nn.Module]] = nn.Identity

    def build(self, scale: Scale) -> nn.Module:
        return initialise(UNet(scale, 4, attention=self.attention))


class GateUNet(PlainUNet):
    name = "unet-gate"
    attention = Gate


class EcaUNet(PlainUNet):
    name = "unet-eca"
    attention = EfficientChannelAttention


class SeUNet(PlainUNet):
    name = "unet-se"
    attention = SqueezeExcite


class GlobalSeUNet(SeUNet):
    name = "unet-se-global"

    def build_critics(self) -> list[nn.Module]:
        return [GlobalCritic(self.scale)]


class VerifySeUNet(SeUNet):
    name = "unet-se-verify"

    def build_critics(self) -> list[nn.Module]:
        return [VerificationCritic(self.scale, learned_head=False)]


class ImprovedDoveNet(SeUNet):
    name = "improved-dovenet"
    track = "harmonization"
    has_ablations = True

    def build_critics(self) -> list[nn.Module]:
        return [GlobalCritic(self.scale), VerificationCritic(self.scale, learned_head=False)]
