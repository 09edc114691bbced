"""Fine-tunes a pretrained classifier: the same steps, augmentation and class balance, whatever it is given."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.device import mixed_precision, to_device, to_input
from bench.errors import UserError
from bench.files import read_json
from bench.models.optim import adam, descend, warm_cosine
from bench.models.pretrained import CONFIG, WEIGHTS, ImagenetNorm, fetch
from bench.seeds import seeded_rng

BATCH = 32
CROP = 5 / 7  # training crops keep the scale of the whole photos that are tested
LEARNING_RATE = 1e-3
GENERATED_SHARE = 0.75  # of a class's samples, where it has generated images


@dataclass(frozen=True, kw_only=True)
class Tuning:
    network: str  # a timm model's hub id
    steps: int
    size: int


def build(network: str, classes: int) -> nn.Module:
    import timm

    try:
        folder = fetch(network)
        architecture = read_json(folder / CONFIG)["architecture"]
    except (OSError, KeyError) as error:
        raise UserError(f"--classifier takes the hub id of a timm model, and cannot load {network}: {error}") from error
    weights = {"file": str(folder / WEIGHTS)}
    net = timm.create_model(architecture, pretrained=True, pretrained_cfg_overlay=weights, num_classes=classes)
    return nn.Sequential(ImagenetNorm(), net)


def augment(images: Tensor) -> Tensor:
    """Crops, flips, turns by any angle, and changes of brightness, contrast and saturation."""
    side, angle, flip, x, y, brightness, contrast, saturation = torch.rand(8, len(images), device=images.device)
    side, angle, flip = 0.6 + 0.25 * side, 2 * math.pi * angle, torch.where(flip < 0.5, -1, 1)
    cos, sin = side * angle.cos(), side * angle.sin()
    matrix = torch.stack([cos * flip, -sin, (2 * x - 1) * (1 - side), sin * flip, cos, (2 * y - 1) * (1 - side)], 1)
    size = round(CROP * images.shape[2])
    grid = F.affine_grid(matrix.view(-1, 2, 3), [len(images), 3, size, size], align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    brightness, contrast, saturation = (0.75 + 0.5 * x.view(-1, 1, 1, 1) for x in (brightness, contrast, saturation))
    images = torch.lerp(images.mean(1, keepdim=True), images, saturation)
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, contrast)
    return ((images + 1) * brightness - 1).clamp(-1, 1).contiguous(memory_format=torch.channels_last)


def fit_and_predict(
    real: Sequence[np.ndarray],
    generated: Sequence[Sequence[np.ndarray]],
    test: np.ndarray,
    tuning: Tuning,
    seed: int,
    device: torch.device,
) -> np.ndarray:
    """The class number of each test photo. `real` and `generated` hold each class's photos; the latter may be none."""
    torch.manual_seed(seed)
    net, rng = to_device(build(tuning.network, len(real)), device).train(), seeded_rng(seed, "batches")
    optimizer = adam(net, lr=LEARNING_RATE, beta1=0.9)
    for step in range(tuning.steps):
        optimizer.param_groups[0]["lr"] = LEARNING_RATE * warm_cosine(step / tuning.steps)
        labels = (step * BATCH + np.arange(BATCH)) % len(real)
        pools = [generated[c] if generated[c] and rng.random() < GENERATED_SHARE else real[c] for c in labels.tolist()]
        images = augment(to_input(np.stack([pool[int(rng.integers(len(pool)))] for pool in pools]), device))
        with mixed_precision(device):
            loss = F.cross_entropy(net(images), torch.from_numpy(labels).to(device), label_smoothing=0.1)
            descend(optimizer, loss)
    net.eval()
    with torch.inference_mode(), mixed_precision(device):
        scores = [net(to_input(test[start : start + BATCH], device)) for start in range(0, len(test), BATCH)]
    return torch.cat(scores).argmax(1).cpu().numpy()
