"""The baselines: the same networks and metrics, run as their authors and libraries run them."""

import warnings
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.utils.data import DataLoader

from bench.metrics.perceptual import channel_weights
from bench.models.method import Batch, Losses, Method, Scale
from bench.models.pretrained import INCEPTION, WEIGHTS, fetch, vgg_stages
from bench.parallel import WORKERS, chunked
from bench.training.data import TrainingData


def read_tensor(path: Path) -> Tensor:
    """Read a picture as (C, H, W) in [0, 1]."""
    with Image.open(path) as image:
        return torch.from_numpy(np.atleast_3d(np.array(image))).permute(2, 0, 1).contiguous() / 255


def _decode(files: list[list[Path]]) -> list[Tensor]:
    image, mask, target, target_mask = (torch.stack(list(map(read_tensor, x))) for x in zip(*files, strict=True))
    return [image * 2 - 1, mask, target * 2 - 1, target_mask]


def plain_batches(data: TrainingData, size: int) -> Iterator[Batch]:
    """Yield batches from a DataLoader that decodes files, in worker processes if there is a GPU to keep busy."""
    files = [[x.files[x.numbers[row % len(x)]] for x in data.columns] for row in range(max(map(len, data.columns)))]
    workers = WORKERS if data.device.type == "cuda" else 0
    loader: DataLoader[list[Path]] = DataLoader(
        files,  # type: ignore[arg-type]
        size,
        shuffle=True,
        num_workers=workers,
        collate_fn=_decode,
        persistent_workers=workers > 0,
    )
    return (Batch(*(part.to(data.device) for part in parts)) for _ in count() for parts in loader)


def plain_step(
    method_class: type[Method], scale: Scale, device: torch.device, seed: int = 0
) -> Callable[[Batch], Losses]:
    """Build an eager float32 step, with the default Adam and layout, in which every layer is PyTorch's own."""
    torch.manual_seed(seed)
    method = method_class(scale)
    for optimizer in method.start_training():
        for group in optimizer.param_groups:
            group["fused"] = None
    method.to(device).train()
    return lambda batch: method.step(method.augment(batch, 0.0))


def stock_lpips() -> nn.Module:
    """Build the `lpips` package's own network, with the VGG weights that torchvision would download."""
    import lpips

    with warnings.catch_warnings(action="ignore"):
        net = lpips.LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    net.load_state_dict(channel_weights(), strict=False)  # as it would itself, if PyTorch still read its file
    for own, loaded in zip(net.net.parameters(), vgg_stages().parameters(), strict=True):
        own.data = loaded.data
    return net.eval()


class StockInception(nn.Module):
    """timm's Inception-v3, on images in [0, 1], as torchmetrics takes a feature network."""

    num_features = 2048

    def __init__(self) -> None:
        import timm

        super().__init__()
        self.net = timm.create_model("inception_v3", num_classes=0).eval()
        weights = load_file(fetch(INCEPTION) / WEIGHTS)
        self.net.load_state_dict({key: weights[key] for key in self.net.state_dict()})

    def forward(self, images: Tensor) -> Tensor:
        return self.net(nn.functional.interpolate(images * 2 - 1, (299, 299), mode="bilinear"))


@torch.inference_mode()
def plain_scores(
    pairs: list[tuple[Path, Path]], lpips: nn.Module, inception: nn.Module, device: torch.device
) -> dict[str, float]:
    """Score one model's (output, real) files with torchmetrics, in batches."""
    from torchmetrics import MeanMetric, MeanSquaredError
    from torchmetrics.image import PeakSignalNoiseRatio, StructuralSimilarityIndexMeasure
    from torchmetrics.image.fid import FrechetInceptionDistance

    paired = MeanSquaredError(), PeakSignalNoiseRatio(data_range=1.0), StructuralSimilarityIndexMeasure(data_range=1.0)
    fid, distance = FrechetInceptionDistance(inception, normalize=True).to(device), MeanMetric().to(device)
    for batch in chunked(pairs, 8):
        output, real = (torch.stack(list(map(read_tensor, x))).to(device) for x in zip(*batch, strict=True))
        for metric in paired:
            metric.to(device).update(output, real)
        distance.update(lpips(output, real, normalize=True))
        fid.update(real, real=True)
        fid.update(output, real=False)
    names, metrics = ("mse", "psnr", "ssim", "lpips", "fid"), (*paired, distance, fid)
    return {name: float(metric.compute()) for name, metric in zip(names, metrics, strict=True)}
