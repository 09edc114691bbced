"""Every pretrained network that LeafBench uses, and where its weights come from."""

from pathlib import Path

import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from huggingface_hub.errors import LocalEntryNotFoundError
from safetensors import safe_open
from torch import Tensor, nn

from bench.models.hub_client import limit_hub_wait

VGG = "timm/vgg16.tv_in1k"
INCEPTION = "timm/inception_v3.tv_in1k"
SAM = "facebook/sam2.1-hiera-tiny"
DINO = "timm/vit_small_patch14_dinov2.lvd142m"
ALL = (VGG, INCEPTION, SAM, DINO)

WEIGHTS = "model.safetensors"
CONFIG = "config.json"

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def fetch(repo: str) -> Path:
    """Return the folder with a hub model's config and weights. Once both are cached, no network is touched."""
    config, weights = (try_to_load_from_cache(repo, name) for name in (CONFIG, WEIGHTS))
    if isinstance(config, str) and isinstance(weights, str):
        return Path(weights).parent
    limit_hub_wait()
    try:
        hf_hub_download(repo, CONFIG)
        return Path(hf_hub_download(repo, WEIGHTS)).parent
    except Exception as error:  # the client's HTTP library, and so its errors, change between its releases
        unanswered = isinstance(error, LocalEntryNotFoundError)  # its own text blames the network for any refusal
        cause = (error.__cause__ or error) if unanswered else error
        advice = " Without a network, run `python -m bench download` elsewhere, and bring that cache here."
        offline = unanswered and getattr(cause, "response", None) is None
        raise OSError(f"Cannot download {repo}: {' '.join(str(cause).split())}{advice * offline}") from error


class ImagenetNorm(nn.Module):
    """[-1, 1] to ImageNet's standard scores."""

    mean: Tensor
    std: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor(IMAGENET_MEAN).view(3, 1, 1) * 2 - 1)
        self.register_buffer("std", torch.tensor(IMAGENET_STD).view(3, 1, 1) * 2)

    def forward(self, image: Tensor) -> Tensor:
        return (image - self.mean) / self.std

    def undo(self, scores: Tensor) -> Tensor:
        return scores * self.std + self.mean


def vgg_stages() -> nn.Sequential:
    """Load VGG-16's frozen convolutions in five stages, ending at relu1_2, 2_2, 3_3, 4_3 and 5_3.

    They are read straight from the file, nine tenths of which is a classifier that nothing here needs.
    """
    stages = nn.Sequential()
    with safe_open(fetch(VGG) / WEIGHTS, "pt") as file:
        for indices in (0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28):
            stage = nn.Sequential(nn.MaxPool2d(2) if stages else nn.Identity())
            for index in indices:
                state = {key: file.get_tensor(f"features.{index}.{key}").float() for key in ("weight", "bias")}
                c_out, c_in = state["weight"].shape[:2]
                conv = nn.Conv2d(c_in, c_out, 3, padding=1, device="meta")
                conv.load_state_dict(state, assign=True)
                stage.extend([conv, nn.ReLU(inplace=True)])
            stages.append(stage)
    return stages.requires_grad_(False)
