"""DualGAN: Yi et al., "Unsupervised Dual Learning for Image-to-Image Translation", ICCV 2017.

It follows the authors' 2020 code: Wasserstein critics with a gradient penalty, and no dropout. Departures:
RMSProp's running mean starts at 0, as PyTorch has it, and below 64 px the critics drop a layer.
"""

import math
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer, RMSprop

from bench.models.augment import crop_apart
from bench.models.convolutions import HalvingConv
from bench.models.layers import initialise, leaky_relu
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.norms import InstanceNorm
from bench.models.optim import descend
from bench.models.penalty import gradient_penalty, random_mix
from bench.models.unet import UNet

CYCLE_WEIGHT = 500.0
PENALTY_WEIGHT = 10.0

norm = partial(InstanceNorm, affine=True, eps=1e-6)
truncated_normal = partial(nn.init.trunc_normal_, std=0.02, a=-0.04, b=0.04)
rmsprop = partial(RMSprop, lr=5e-5, alpha=0.9, foreach=True)


def wasserstein_critic(scale: Scale) -> nn.Module:
    layers, c_in, side = nn.Sequential(), 3, scale.size
    for depth, c_out in enumerate(map(scale.channels, (64, 128, 256, 512, 512)[: scale.levels - 1])):
        conv = initialise(HalvingConv(c_in, c_out, 3 if depth else 5), truncated_normal)
        layers.extend([conv, norm(c_out) if depth else nn.Identity(), leaky_relu()])
        c_in, side = c_out, math.ceil(side / 2)
    return layers.extend([nn.Flatten(), initialise(nn.Linear(c_in * side * side, 1))])


class DualGan(Method):
    name = "dualgan"
    track = "translation"
    recipe = Recipe(batch=1, epochs=50, epoch_size=min, replayable=True)
    channels_last = True
    compiled = "net", "back", "target_critic", "source_critic", "_penalty"
    _penalty = staticmethod(gradient_penalty)

    def build(self, scale: Scale) -> nn.Module:
        net = UNet(scale, 3, norm=norm, bottleneck_norm=norm, dropout=0.0, kernel=3, outer_kernel=5)
        return initialise(net, truncated_normal)

    def start_training(self) -> list[Optimizer]:
        self.back = self.build(self.scale)
        self.target_critic, self.source_critic = (wasserstein_critic(self.scale), wasserstein_critic(self.scale))
        self.optimizer = rmsprop([*self.net.parameters(), *self.back.parameters()])
        self.critic_optimizer = rmsprop([*self.target_critic.parameters(), *self.source_critic.parameters()])
        return [self.optimizer, self.critic_optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_apart(batch, flip=True)

    def step(self, batch: Batch) -> Losses:
        fake_target, fake_source = self.net(batch.image), self.back(batch.target)
        critic = self._critic_loss(self.target_critic, batch.target, fake_target)
        critic = critic + self._critic_loss(self.source_critic, batch.image, fake_source)
        descend(self.critic_optimizer, critic)

        cycle = F.l1_loss(self.back(fake_target), batch.image) + F.l1_loss(self.net(fake_source), batch.target)
        scores = self.target_critic(fake_target).float() + self.source_critic(fake_source).float()
        adversarial = -scores.mean()
        descend(self.optimizer, adversarial + CYCLE_WEIGHT * cycle)
        return {"cycle": cycle, "adversarial": adversarial, "critic": critic}

    def _critic_loss(self, critic: nn.Module, real: Tensor, fake: Tensor) -> Tensor:
        real_score, fake_score = critic(torch.cat([real, fake.detach()])).float().chunk(2)
        return fake_score.mean() - real_score.mean() + PENALTY_WEIGHT * self._penalty(critic, random_mix(real, fake))
