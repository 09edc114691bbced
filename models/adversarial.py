"""The training step that DoveNet, the improved DoveNet, its ablations and RainNet share."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.losses import hinge
from bench.models.method import Batch, Losses, Method
from bench.models.optim import adam, descend, frozen
from bench.models.penalty import gradient_penalty, random_mix

LEARNING_RATE = 2e-4


class AdversarialHarmonizer(Method):
    """A U-Net trained on L1 against any number of hinge critics: one critic step, then one of its own."""

    l1_weight: ClassVar[float]
    adversarial_weight: ClassVar[float]
    penalty_weight: ClassVar[float] = 0.0
    channels_last = True
    compiled = "net", "critics", "_penalty"

    def build_critics(self) -> list[nn.Module]:
        return []

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return self.net(torch.cat([image, mask], 1))

    def start_training(self) -> list[Optimizer]:
        self.critics = nn.ModuleList(self.build_critics())
        self.optimizer = adam(self.net, lr=LEARNING_RATE)
        if not self.critics:
            return [self.optimizer]
        self.critic_optimizer = adam(self.critics, lr=LEARNING_RATE)
        return [self.optimizer, self.critic_optimizer]

    def step(self, batch: Batch) -> Losses:
        fake = self(batch.image, batch.mask)
        losses = {"l1": F.l1_loss(fake, batch.target)}
        total = self.l1_weight * losses["l1"]
        if self.critics:
            losses["critic"] = self._critic_loss(batch.target, fake.detach(), batch.mask)
            descend(self.critic_optimizer, losses["critic"])
            with frozen(self.critics):
                losses["adversarial"] = -self._scores(fake, batch.mask).mean(1).sum()  # equations 6 and 8
            total = total + self.adversarial_weight * losses["adversarial"]  # equation 9
        descend(self.optimizer, total)
        return losses

    def _scores(self, image: Tensor, mask: Tensor) -> Tensor:
        """Return every critic's scores, (critics, B)."""
        return torch.stack([critic(image, mask) for critic in self.critics])

    def _critic_loss(self, real: Tensor, fake: Tensor, mask: Tensor) -> Tensor:
        scores = self._scores(torch.cat([real, fake]), torch.cat([mask, mask]))
        loss = torch.stack([hinge(*pair.chunk(2)) for pair in scores]).sum()
        if self.penalty_weight:
            loss = loss + self.penalty_weight * self._penalty(random_mix(real, fake), mask)
        return loss

    def _penalty(self, mix: Tensor, mask: Tensor) -> Tensor:
        return gradient_penalty(lambda image: self._scores(image, mask).mean(0), mix)
