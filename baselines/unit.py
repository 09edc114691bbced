"""UNIT: Liu et al., "Unsupervised Image-to-Image Translation Networks", NeurIPS 2017.

It follows the authors' later release, which shares no weights between domains, with the VGG loss at its
default weight of 0. Below 64 px the discriminators drop a layer.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.models.augment import crop_apart
from bench.models.layers import ReflectConv, initialise, leaky_relu
from bench.models.losses import least_squares, least_squares_critic
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.optim import adam, descend
from bench.models.resnet import Residual, stem, upsampler

RECONSTRUCTION_WEIGHT = 10.0  # of self-reconstruction and of the cycle
LATENT_WEIGHT = 0.01


class Translator(nn.Module):
    """One domain's encoder and the other's decoder."""

    def __init__(self, scale: Scale) -> None:
        super().__init__()
        wide = scale.channels(256)
        self.encode = nn.Sequential(stem(scale, 3, nn.ReLU), *(Residual(wide) for _ in range(4)))
        self.decode = nn.Sequential(*(Residual(wide) for _ in range(4)), upsampler(scale, nn.ReLU))

    def forward(self, image: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.decode(self.sample(self.encode(image)))

    def sample(self, latent: Tensor) -> Tensor:
        return latent + torch.randn_like(latent) if self.training else latent


def multiscale_critic(scale: Scale) -> nn.ModuleList:
    """Build three separate networks, at full, half and quarter size."""
    critics = nn.ModuleList()
    for halvings in range(3):
        layers = nn.Sequential(*(nn.AvgPool2d(3, 2, 1, count_include_pad=False) for _ in range(halvings)))
        c_in = 3
        for c_out in map(scale.channels, (64, 128, 256, 512)[: scale.levels - 2]):
            layers.extend([ReflectConv(c_in, c_out, 4, 2), leaky_relu()])
            c_in = c_out
        critics.append(layers.append(nn.Conv2d(c_in, 1, 1)))
    return initialise(critics)


def ten_halvings(progress: float) -> float:
    return 0.5 ** int(progress * 10)


class Unit(Method):
    name = "unit"
    track = "translation"
    recipe = Recipe(batch=1, steps=1_000_000, schedule=ten_halvings, replayable=True)
    channels_last = True
    compiled = "net.encode", "net.decode", "back.encode", "back.decode", "target_critic", "source_critic"
    net: Translator

    def build(self, scale: Scale) -> Translator:
        return initialise(Translator(scale), nn.init.kaiming_normal_)

    def start_training(self) -> list[Optimizer]:
        self.back = self.build(self.scale)
        self.target_critic, self.source_critic = multiscale_critic(self.scale), multiscale_critic(self.scale)
        self.optimizer = adam(self.net, self.back, lr=1e-4, weight_decay=1e-4)
        self.critic_optimizer = adam(self.target_critic, self.source_critic, lr=1e-4, weight_decay=1e-4)
        return [self.optimizer, self.critic_optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_apart(batch, flip=True)

    def step(self, batch: Batch) -> Losses:
        with torch.no_grad():
            fake_target, fake_source = self.net(batch.image), self.back(batch.target)
        terms = [least_squares_critic(c, batch.target, fake_target) for c in self.target_critic]
        terms += [least_squares_critic(c, batch.image, fake_source) for c in self.source_critic]
        critic = torch.stack(terms).sum()
        descend(self.critic_optimizer, critic)

        there = _direction(batch.image, self.net, self.back, self.target_critic)
        back = _direction(batch.target, self.back, self.net, self.source_critic)
        losses = {key: there[key] + back[key] for key in there}
        descend(self.optimizer, torch.stack(list(losses.values())).sum())
        return losses | {"critic": critic}


def _direction(image: Tensor, there: Translator, back: Translator, critics: nn.ModuleList) -> Losses:
    """Return one domain's weighted generator losses."""
    latent = there.encode(image)
    code = there.sample(latent)
    fake = there.decode(code)
    latent_again = back.encode(fake)
    return {
        "reconstruction": RECONSTRUCTION_WEIGHT * F.l1_loss(back.decode(code), image),
        "cycle": RECONSTRUCTION_WEIGHT * F.l1_loss(back.decode(back.sample(latent_again)), image),
        "latent": LATENT_WEIGHT * (latent.float().square().mean() + latent_again.float().square().mean()),
        "adversarial": torch.stack([least_squares(critic(fake), 1) for critic in critics]).sum(),
    }
