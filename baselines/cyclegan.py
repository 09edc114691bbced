"""CycleGAN: Zhu et al., "Unpaired Image-to-Image Translation using Cycle-Consistent Adversarial Networks",
ICCV 2017.

It follows the released code, in which the identity loss is on.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.augment import crop_apart
from bench.models.layers import initialise
from bench.models.losses import least_squares, least_squares_critic
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.optim import adam, descend, hold_then_decay
from bench.models.resnet import ResnetGenerator, patch_discriminator

CROP = 256 / 286
CYCLE_WEIGHT = 10.0
IDENTITY_WEIGHT = 5.0


class ImagePool(nn.Module):
    """Past fakes for the discriminator. It lives in buffers, so a resumed run finds it as it was."""

    images: Tensor
    seen: Tensor

    def __init__(self, size: int, capacity: int = 50) -> None:
        super().__init__()
        self.register_buffer("images", torch.zeros(capacity, 3, size, size))
        self.register_buffer("seen", torch.zeros(1, dtype=torch.long))

    def forward(self, fakes: Tensor) -> Tensor:
        """Store the fakes. Once the pool is full, swap each for a stored one half of the time."""
        shown = []
        for fake in fakes.detach().split(1):
            full = self.seen >= len(self.images)
            slot = torch.where(full, torch.randint_like(self.seen, len(self.images)), self.seen)
            swap = full & (torch.rand(1, device=fake.device) < 0.5)
            stored = self.images[slot]
            shown.append(torch.where(swap, stored, fake))
            self.images.index_copy_(0, slot, torch.where(swap | ~full, fake, stored))
            self.seen += 1
        return torch.cat(shown)


class CycleGan(Method):
    name = "cyclegan"
    track = "translation"
    recipe = Recipe(batch=1, epochs=200, schedule=hold_then_decay, replayable=True)
    channels_last = True
    compiled = "net", "back", "critics"

    def build(self, scale: Scale) -> nn.Module:
        return initialise(ResnetGenerator(scale))

    def start_training(self) -> list[Optimizer]:
        self.back = self.build(self.scale)
        self.critics = nn.ModuleList(initialise(patch_discriminator(self.scale)) for _ in range(2))
        self.pools = nn.ModuleList(ImagePool(self.scale.size) for _ in range(2))
        self.optimizer = adam(self.net, self.back, lr=2e-4)
        self.critic_optimizer = adam(self.critics, lr=2e-4)
        return [self.optimizer, self.critic_optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_apart(batch, (CROP, CROP), flip=True)

    def critic_view(self, image: Tensor, mask: Tensor) -> Tensor:
        """Return what a discriminator is shown."""
        return image

    def extra_losses(self, source: Tensor, fake: Tensor, mask: Tensor) -> Losses:
        """Return further weighted terms of one direction's generator loss."""
        return {}

    def step(self, batch: Batch) -> Losses:
        reverse = Batch(batch.target, batch.target_mask, batch.image, batch.mask)
        there, there_critic = self._direction(batch, self.net, self.back, 0)
        back, back_critic = self._direction(reverse, self.back, self.net, 1)
        losses = {key: there[key] + back[key] for key in there}
        descend(self.optimizer, torch.stack(list(losses.values())).sum())
        losses["critic"] = there_critic + back_critic
        descend(self.critic_optimizer, losses["critic"])
        return losses

    def _direction(self, batch: Batch, there: nn.Module, back: nn.Module, domain: int) -> tuple[Losses, Tensor]:
        """Return the weighted generator losses of one direction, and its discriminator's loss."""
        fake, same = there(torch.cat([batch.image, batch.target])).chunk(2)
        critic, shown = self.critics[domain], self.critic_view(fake, batch.mask)
        losses = {
            "cycle": CYCLE_WEIGHT * F.l1_loss(back(fake), batch.image),
            "identity": IDENTITY_WEIGHT * F.l1_loss(same, batch.target),
            "adversarial": least_squares(critic(shown), 1),
            **self.extra_losses(batch.image, fake, batch.mask),
        }
        real = self.critic_view(batch.target, batch.target_mask)
        return losses, least_squares_critic(critic, real, self.pools[domain](shown)) / 2
