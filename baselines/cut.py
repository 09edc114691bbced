"""CUT: Park et al., "Contrastive Learning for Unpaired Image-to-Image Translation", ECCV 2020.

It follows the released code, which weights each PatchNCE term by a half; the paper gives 1. The source's
features are kept from the generator's own pass rather than computed a second time.
"""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.optim import Optimizer

from bench.baselines.cyclegan import CROP
from bench.models.augment import WHOLE, crop_apart
from bench.models.layers import full_precision, initialise
from bench.models.losses import least_squares, least_squares_critic
from bench.models.method import Batch, Losses, Method, Recipe, Scale
from bench.models.optim import adam, descend, hold_then_decay
from bench.models.resnet import ResnetGenerator, patch_discriminator

TAPS = (0, 4, 8, 12, 16)  # the padded input, both down convolutions, residual blocks 1 and 5
PATCHES = 256
TEMPERATURE = 0.07

xavier = partial(nn.init.xavier_normal_, gain=0.02)


def patch_nce(query: Tensor, key: Tensor) -> Tensor:
    """Compute PatchNCE: each query must match the key at its own position. Both are (B, patches, C)."""
    with full_precision(query):
        query, key = (x / (x.norm(dim=2, keepdim=True) + 1e-7) for x in (query.float(), key.detach().float()))
        logits = query @ key.mT / TEMPERATURE
        return -F.log_softmax(logits, 2).diagonal(dim1=1, dim2=2).mean()


class Cut(Method):
    name = "cut"
    track = "translation"
    recipe = Recipe(batch=1, epochs=400, schedule=hold_then_decay, replayable=True)
    channels_last = True
    compiled = "_encode", "_decode", "critic"
    net: ResnetGenerator

    def build(self, scale: Scale) -> nn.Module:
        return initialise(ResnetGenerator(scale, antialias=True), xavier)

    def start_training(self) -> list[Optimizer]:
        middle, wide = self.scale.channels(128), self.scale.channels(256)
        self.heads = nn.ModuleList(
            initialise(nn.Sequential(nn.Linear(c, wide), nn.ReLU(), nn.Linear(wide, wide)), xavier)
            for c in (3, middle, wide, wide, wide)
        )
        self.critic = initialise(patch_discriminator(self.scale, antialias=True), xavier)
        self.optimizer = adam(self.net, self.heads, lr=2e-4)
        self.critic_optimizer = adam(self.critic, lr=2e-4)
        return [self.optimizer, self.critic_optimizer]

    def augment(self, batch: Batch, progress: float) -> Batch:
        return crop_apart(batch, (CROP, CROP) if progress < 0.5 else WHOLE, flip=True)

    def step(self, batch: Batch) -> Losses:
        source_taps = self._encode(torch.cat([batch.image, batch.target]))
        output = self._decode(source_taps[-1])
        fake = output[: len(batch.image)]

        critic = least_squares_critic(self.critic, batch.target, fake) / 2
        descend(self.critic_optimizer, critic)

        terms = []  # over both domains at once, so their mean is ½ NCE(A, G(A)) + ½ NCE(B, G(B))
        for head, source, translated in zip(self.heads, source_taps, self._encode(output), strict=True):
            places = torch.randperm(source[0, 0].numel(), device=source.device)[:PATCHES]
            terms.append(patch_nce(*(head(x.flatten(2).mT[:, places]) for x in (translated, source))))
        nce, adversarial = torch.stack(terms).mean(), least_squares(self.critic(fake), 1)
        descend(self.optimizer, adversarial + nce)
        return {"nce": nce, "adversarial": adversarial, "critic": critic}

    def _encode(self, x: Tensor) -> list[Tensor]:
        taps = []
        for depth in range(TAPS[-1] + 1):
            x = self.net.layers[depth](x)
            if depth in TAPS:
                taps.append(x)
        return taps

    def _decode(self, x: Tensor) -> Tensor:
        for depth in range(TAPS[-1] + 1, len(self.net.layers)):
            x = self.net.layers[depth](x)
        return x
