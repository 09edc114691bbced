"""Inception-v3 features of photos, for FID, KID and diversity."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from urllib.error import URLError

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from bench.data.files.images import read_photo
from bench.device import freeze, mixed_precision, to_device, to_input
from bench.errors import UserError
from bench.files import atomic
from bench.models.pretrained import INCEPTION, WEIGHTS, fetch
from bench.parallel import chunked, parallel_map
from bench.seeds import derive_seed

FEATURES = 2048
ORIGINAL = "inception-2015"
_ORIGINAL_DIGEST = "6726825d"  # the start of its file's SHA-256


def network_name(network: str) -> str:
    """Name `network` for the tables: the default's hub id, `inception-2015`, or a hash of other weights."""
    if network in (INCEPTION, ORIGINAL):
        return network
    if not Path(network).is_file():
        raise UserError(f"--fid-network is {INCEPTION}, {ORIGINAL}, or the latter's file. There is no {network}.")
    digest = hashlib.sha256(Path(network).read_bytes()).hexdigest()[:8]
    return ORIGINAL if digest == _ORIGINAL_DIGEST else f"{ORIGINAL} with weights {digest}"


class Inception:
    def __init__(self, device: torch.device, network: str = INCEPTION) -> None:
        self.device, self.network = device, network

    @cached_property
    def net(self) -> nn.Module:
        if self.network == INCEPTION:
            return _DefaultInception(self.device)
        return _original_inception(None if self.network == ORIGINAL else self.network).to(self.device)

    def __call__(self, photos: np.ndarray) -> np.ndarray:
        """Map photos, uint8 (B, H, W, 3), to features, float32 (B, 2048)."""
        net = self.net
        with torch.inference_mode():
            if self.network != INCEPTION:  # it resizes and scales for itself, as TensorFlow did
                return net(torch.from_numpy(photos).to(self.device).permute(0, 3, 1, 2))[0].cpu().numpy()
            return net(to_input(photos, self.device)).cpu().numpy()

    def of_files(self, paths: Sequence[Path], cache: Path | None = None) -> np.ndarray:
        """Compute the files' features. Give a `cache` folder only for files that never change."""
        stored = cache / f"{derive_seed(*(path.name for path in paths)):x}.npy" if cache else None
        if stored and stored.exists():
            return np.load(stored)
        chunks = chunked(paths, 64 if self.device.type == "cuda" else 4)
        batches = parallel_map(lambda chunk: np.stack([read_photo(path) for path in chunk]), chunks)
        features = np.concatenate([np.empty((0, FEATURES), np.float32), *map(self, batches)])
        if stored:
            with atomic(stored) as temporary:
                np.save(temporary, features)
        return features


class _DefaultInception(nn.Module):
    """timm's network, with each batch norm folded into its convolution.

    In bfloat16 the early layers would move FID by up to half a percent, and the later ones by far less.
    """

    def __init__(self, device: torch.device) -> None:
        import timm

        super().__init__()
        with torch.device("meta"):
            net = timm.create_model("inception_v3", num_classes=0).eval()
        weights = load_file(fetch(INCEPTION) / WEIGHTS)
        net.load_state_dict({key: weights[key] for key in net.state_dict()}, assign=True)
        for block in list(net.float().modules()):
            conv, norm = getattr(block, "conv", None), getattr(block, "bn", None)
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block.conv, block.bn = fuse_conv_bn_eval(conv, norm), nn.ReLU(inplace=True)
        layers = [layer for name, layer in net.named_children() if name.startswith(("Conv", "Pool", "Mixed"))]
        self.early, self.late = (
            to_device(nn.Sequential(*layers[:10]), device),
            freeze(nn.Sequential(*layers[10:]), device),
        )

    def forward(self, images: Tensor) -> Tensor:
        x = self.early(F.interpolate(images, (299, 299), mode="bilinear", antialias=images.shape[2] > 299))
        with mixed_precision(x.device):
            return self.late(x).float().mean((2, 3))


def _original_inception(weights: str | None) -> nn.Module:
    from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

    try:
        return FeatureExtractorInceptionV3(ORIGINAL, ["2048"], feature_extractor_weights_path=weights).eval()
    except URLError as error:
        raise UserError(
            f"Cannot download the {ORIGINAL} weights from torch-fidelity's GitHub releases ({error.reason}). "
            "Fetch that file elsewhere and pass --fid-network FILE."
        ) from error
    except (RuntimeError, UnpicklingError, EOFError) as error:
        raise UserError(f"{weights} does not hold torch-fidelity's {ORIGINAL} weights.") from error
