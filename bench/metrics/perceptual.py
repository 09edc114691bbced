"""LPIPS (Zhang et al., CVPR 2018), split in two so that one reference's features serve every model."""

from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.device import freeze, mixed_precision, to_input
from bench.models.pretrained import ImagenetNorm, vgg_stages
from bench.torch_files import load_weights


def channel_weights() -> dict[str, Tensor]:
    return load_weights(Path(str(distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth"))))


class Lpips:
    """The `lpips` package's VGG variant, version 0.1, with that package's learned channel weights."""

    def __init__(self, device: torch.device) -> None:
        self.device, self.stages = device, freeze(vgg_stages(), device)
        self.normalise = ImagenetNorm().to(device)
        learned = channel_weights()
        self.weights = [learned[f"lin{stage}.model.1.weight"].flatten().to(device) for stage in range(5)]

    @torch.inference_mode()
    def features(self, photos: np.ndarray) -> list[Tensor]:
        """Return each stage's unit feature vectors, (B, H, W, C)."""
        x, features = self.normalise(to_input(photos, self.device)), []
        for stage in self.stages:
            with mixed_precision(self.device):
                x = stage(x)
            vectors = x.permute(0, 2, 3, 1).to(torch.float32, copy=True)
            features.append(vectors.div_(torch.linalg.vector_norm(vectors, dim=3, keepdim=True) + 1e-10))
        return features

    @torch.inference_mode()
    def distances(self, photos: np.ndarray, references: list[Tensor]) -> list[float]:
        """Compute LPIPS from each photo to the reference of the same index, or to the only one."""
        stages = zip(self.features(photos), references, self.weights, strict=True)
        return torch.stack([a.sub_(b).square_().mean((1, 2)) @ weight for a, b, weight in stages]).sum(0).tolist()
