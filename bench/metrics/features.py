"""The feature networks, which map photos to the vectors that distances and diversity are computed on."""

import hashlib
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from pickle import UnpicklingError
from typing import ClassVar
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
from bench.metrics.networks import FEATURE_SPACES, FeatureSpace
from bench.models.pretrained import DINO, INCEPTION, WEIGHTS, ImagenetNorm, fetch
from bench.parallel import chunked, parallel_map
from bench.seeds import derive_seed

CPU_BATCH, GPU_BATCH = 16, 64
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


class FeatureNetwork:
    """A pretrained network that maps each photo to a vector. It is loaded when it is first needed."""

    dimension: ClassVar[int]

    def __init__(self, device: torch.device) -> None:
        self.device, self._known = device, dict[bytes, np.ndarray]()

    def __call__(self, photos: np.ndarray) -> np.ndarray:
        """Map photos, uint8 (B, H, W, 3), to features, float32 (B, dimension)."""
        raise NotImplementedError

    def of_files(self, paths: Sequence[Path], cache: Path | None = None) -> np.ndarray:
        """Compute the files' features, once for equal files. Give a `cache` folder only for files that never change."""
        names = (path.name for path in paths)
        stored = cache / f"{derive_seed(type(self).__name__, *names):x}.npy" if cache else None
        keys = [hashlib.sha256(path.read_bytes()).digest() for path in paths]
        if stored and stored.exists():
            self._known |= zip(keys, np.load(stored), strict=True)
        missing = {key: path for key, path in zip(keys, paths, strict=True) if key not in self._known}
        # Allocated at once: small arrays that were kept one by one would pin the heap between the network's large ones.
        computed = np.empty((len(missing), self.dimension), np.float32)
        size = CPU_BATCH if self.device.type == "cpu" else GPU_BATCH
        batches = parallel_map(lambda chunk: np.stack(list(map(read_photo, chunk))), chunked([*missing.values()], size))
        for number, batch in enumerate(batches):
            computed[number * size : (number + 1) * size] = self(batch)
        self._known |= zip(missing, computed, strict=True)
        features = np.array([self._known[key] for key in keys], np.float32).reshape(-1, self.dimension)
        if stored and not stored.exists():
            with atomic(stored) as temporary:
                np.save(temporary, features)
        return features


class Inception(FeatureNetwork):
    dimension = 2048

    def __init__(self, device: torch.device, network: str = INCEPTION) -> None:
        super().__init__(device)
        self.network = network

    @cached_property
    def net(self) -> nn.Module:
        if self.network == INCEPTION:
            return _DefaultInception(self.device)
        return _original_inception(None if self.network == ORIGINAL else self.network).to(self.device)

    def __call__(self, photos: np.ndarray) -> np.ndarray:
        net = self.net
        with torch.inference_mode():
            if self.network != INCEPTION:  # it resizes and scales for itself, as TensorFlow did
                return net(torch.from_numpy(photos).to(self.device).permute(0, 3, 1, 2))[0].cpu().numpy()
            return net(to_input(photos, self.device)).cpu().numpy()


class DINOv2(FeatureNetwork):
    """The class token of DINOv2's ViT-S/14, whose distances agree better with people (Stein et al., 2023).

    Photos are resized to that paper's 224 px. Smaller ones are enlarged only to the next whole number of patches.
    """

    dimension = 384
    patch, max_side = 14, 224

    @cached_property
    def net(self) -> nn.Module:
        import timm

        with torch.device("meta"):
            net = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True)
        net.load_state_dict(load_file(fetch(DINO) / WEIGHTS), assign=True)
        return nn.Sequential(ImagenetNorm(), net).to(self.device).eval()

    def __call__(self, photos: np.ndarray) -> np.ndarray:
        net, side = self.net, min(self.max_side, math.ceil(photos.shape[1] / self.patch) * self.patch)
        with torch.inference_mode():
            images = F.interpolate(to_input(photos, self.device), (side, side), mode="bicubic", antialias=True)
            with mixed_precision(self.device):
                return net(images).float().cpu().numpy()


def feature_networks(inception: Inception) -> dict[FeatureSpace, FeatureNetwork]:
    """Build each network of the table, beside the Inception that the user chose."""
    classes = {network.__name__: network for network in FeatureNetwork.__subclasses__()}
    return {FEATURE_SPACES[0]: inception} | {x: classes[x.network](inception.device) for x in FEATURE_SPACES[1:]}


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
