"""A pretrained timm classifier, fine-tuned with the same steps, augmentation and class balance on any data."""

import math
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from bench.console import track
from bench.device import mixed_precision, to_device, to_input
from bench.errors import UserError
from bench.files import atomic, write_record
from bench.models.optim import warm_cosine
from bench.models.pretrained import CONFIG, fetch
from bench.seeds import seeded_rng

TRIAL = "trial.json"  # beside a saved classifier: how it was trained
BATCH = 32
CPU_CHUNK = 8  # images a pass, where no batch norm needs them together: their activations then stay in the cache
CROP = 5 / 7  # training crops are this much smaller, and so keep the scale of the whole photos that are tested
MAX_VIT_SIZE = 224  # for a ViT that takes any size: DINOv2's own 518 px costs seven times as much
BATCH_NORM_RATE = 1e-3
BACKBONE_RATE, HEAD_RATE = 2e-5, 2e-3  # without batch norm, a higher rate destroys the pretrained features
GENERATED_SHARE = 0.5  # of a class's samples, where it has generated images

type Pool = Sequence[np.ndarray]  # one class's photos, uint8 (size, size, 3)


class Classifier(nn.Module):
    """`network` is a timm model's name, hub id or folder. It brings its own mean, deviation and default size."""

    mean: Tensor
    std: Tensor

    def __init__(self, network: str, classes: Sequence[str], size: int | None = None) -> None:
        import timm

        super().__init__()
        self.classes, self.arguments = list(classes), dict[str, Any]()
        try:
            source = f"local-dir:{_folder(network)}"
            with torch.device("meta"):
                outline: Any = timm.create_model(source)
        except (OSError, KeyError, RuntimeError, ValueError) as error:
            raise UserError(f"--classifier takes a timm model, and cannot load {network}: {error}") from error
        config = outline.pretrained_cfg
        own_size, fixed = config["input_size"][-1], config.get("fixed_input_size", False)
        if hasattr(outline, "dynamic_img_size"):
            patch = outline.patch_embed.patch_size[0]
            self.size = (size or min(own_size, MAX_VIT_SIZE)) // patch * patch
            self.crop_size = round(CROP * self.size / patch) * patch
            self.arguments = {"img_size": self.size, "dynamic_img_size": True}
        elif fixed and size not in (None, own_size):
            raise UserError(f"{network} takes only {own_size} px. Leave --size out.")
        else:
            self.size = size or own_size
            self.crop_size = self.size if fixed else round(CROP * self.size)
        self.net: Any = timm.create_model(source, pretrained=True, num_classes=len(classes), **self.arguments)
        self.register_buffer("mean", torch.tensor(config["mean"]).view(3, 1, 1) * 2 - 1)
        self.register_buffer("std", torch.tensor(config["std"]).view(3, 1, 1) * 2)

    def forward(self, images: Tensor) -> Tensor:
        return self.net((images - self.mean) / self.std)

    def embed(self, images: Tensor) -> Tensor:
        """Return unit feature vectors: the pooled one and, of a ViT, the mean patch token beside it."""
        features = self.net.forward_features((images - self.mean) / self.std)
        parts = [self.net.forward_head(features, pre_logits=True)]
        if features.dim() == 3:
            parts.append(features[:, getattr(self.net, "num_prefix_tokens", 0) :].mean(1))
        return torch.cat([F.normalize(part.float(), dim=1) for part in parts], 1)

    def infer(self, photos: Pool, *, features: bool = False) -> np.ndarray:
        """Return each photo's class scores, or its features."""
        device, run = self.mean.device, self.eval().embed if features else self.eval()
        step = BATCH if device.type == "cuda" else CPU_CHUNK
        with torch.inference_mode(), mixed_precision(device):
            outputs = [run(to_input(np.stack(photos[n : n + step]), device)) for n in range(0, len(photos), step)]
        return torch.cat(outputs).float().cpu().numpy()

    def save(self, folder: Path, record: dict[str, object]) -> None:
        """Write a folder that `timm.create_model(f"local-dir:{folder}", pretrained=True)` loads."""
        from timm.models import save_for_hf

        shape = {"input_size": (3, self.size, self.size), "crop_pct": 1.0, "crop_mode": "squash"}
        kept = {key: value for key, value in self.net.pretrained_cfg.items() if not key.startswith("test_")}
        self.net.pretrained_cfg = kept | shape
        self.net.to("cpu", memory_format=torch.contiguous_format)
        with atomic(folder) as temporary:
            save_for_hf(
                self.net, str(temporary), {"label_names": self.classes}, self.arguments, safe_serialization=True
            )
            write_record(temporary / TRIAL, record)
            shutil.rmtree(folder, ignore_errors=True)


def _folder(network: str) -> Path:
    import timm

    if (Path(network) / CONFIG).exists():
        return Path(network)
    known = None if "/" in network else timm.get_pretrained_cfg(network)
    return fetch(network if known is None else str(known.hf_hub_id))


def augment(images: Tensor, size: int) -> Tensor:
    """Crop, flip, rotate by any angle, and jitter brightness, contrast and saturation. Returns (B, 3, size, size)."""
    side, angle, flip, x, y, brightness, contrast, saturation = torch.rand(8, len(images), device=images.device)
    side = (0.6 if size < images.shape[2] else 0.75) + 0.25 * side
    angle, flip = 2 * math.pi * angle, torch.where(flip < 0.5, -1, 1)
    cos, sin = side * angle.cos(), side * angle.sin()
    matrix = torch.stack([cos * flip, -sin, (2 * x - 1) * (1 - side), sin * flip, cos, (2 * y - 1) * (1 - side)], 1)
    grid = F.affine_grid(matrix.view(-1, 2, 3), [len(images), 3, size, size], align_corners=False)
    images = F.grid_sample(images, grid, padding_mode="reflection", align_corners=False)
    brightness, contrast, saturation = (0.75 + 0.5 * x.view(-1, 1, 1, 1) for x in (brightness, contrast, saturation))
    images = torch.lerp(images.mean(1, keepdim=True), images, saturation)
    images = torch.lerp(images.mean((1, 2, 3), keepdim=True), images, contrast)
    return ((images + 1) * brightness - 1).clamp(-1, 1).contiguous(memory_format=torch.channels_last)


def fine_tune(
    model: Classifier, real: Sequence[Pool], generated: Sequence[Pool], steps: int, seed: int, device: torch.device
) -> None:
    """Train every weight on class-balanced batches. A class's pool of generated images may be empty."""
    to_device(model, device).train()
    has_batch_norm = any(isinstance(layer, nn.BatchNorm2d) for layer in model.modules())
    optimizer, rng = _optimizer(model, has_batch_norm), seeded_rng(seed, "batches")
    rates = [group["lr"] for group in optimizer.param_groups]
    chunk = BATCH if has_batch_norm or device.type == "cuda" else CPU_CHUNK
    for layer in model.modules():
        if device.type == "cpu" and hasattr(layer, "fused_attn"):  # its backward pass is the slower one on a CPU
            layer.fused_attn = False  # type: ignore[assignment]
    for step in track(range(steps), "Fine-tuning", steps):
        for group, rate in zip(optimizer.param_groups, rates, strict=True):
            group["lr"] = rate * warm_cosine(step / steps)
        labels = (step * BATCH + np.arange(BATCH)) % len(real)
        pools = [generated[c] if generated[c] and rng.random() < GENERATED_SHARE else real[c] for c in labels.tolist()]
        photos = np.stack([pool[int(rng.integers(len(pool)))] for pool in pools])
        images, targets = augment(to_input(photos, device), model.crop_size), torch.from_numpy(labels).to(device)
        optimizer.zero_grad()
        for part, target in zip(images.split(chunk), targets.split(chunk), strict=True):
            with mixed_precision(device):
                loss = F.cross_entropy(model(part), target, label_smoothing=0.1) * chunk / BATCH
            loss.backward()
        optimizer.step()


def _optimizer(model: Classifier, has_batch_norm: bool) -> torch.optim.Optimizer:
    if has_batch_norm:
        return torch.optim.Adam(model.parameters(), BATCH_NORM_RATE, fused=True)
    head = set(map(nn.init.zeros_, model.net.get_classifier().parameters()))
    backbone = [parameter for parameter in model.parameters() if parameter not in head]
    groups = [{"params": backbone, "lr": BACKBONE_RATE}, {"params": list(head), "lr": HEAD_RATE}]
    return torch.optim.AdamW(groups, fused=True)
