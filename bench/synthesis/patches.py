"""DINOv2's features (Oquab et al., 2024) of each patch of a leaf."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor

from bench.data.files.images import resize
from bench.data.specimen import Specimen
from bench.device import has_bfloat16, to_input
from bench.models.pretrained import DINO, WEIGHTS, ImagenetNorm, fetch

PATCH = 14
MAX_PATCHES = 24 * 24  # over the leaf's bounding box
MAX_ZOOM = 2.0  # enlarging a small leaf further shows no more
BLOCKS = 9  # of 12: deeper ones describe the whole leaf more than the patch
BACKDROP = np.array(
    [124, 116, 104], np.uint8
)  # ImageNet's mean. It replaces the background, which often differs by class


@dataclass(frozen=True)
class Patches:
    features: Tensor  # unit vectors (n, 384), of the patches on the leaf
    on_leaf: np.ndarray  # bool (rows, columns), over the leaf's bounding box


class PatchEncoder:
    def __init__(self, device: torch.device) -> None:
        import timm

        with torch.device("meta"):
            net: Any = timm.create_model("vit_small_patch14_dinov2", dynamic_img_size=True)
        net.load_state_dict(load_file(fetch(DINO) / WEIGHTS), assign=True)
        net.blocks = net.blocks[:BLOCKS]
        self.device, self.dtype = device, torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.net, self.normalise = net.to(device, self.dtype).eval(), ImagenetNorm().to(device)

    @torch.inference_mode()
    def __call__(self, leaf: Specimen) -> Patches:
        """Encode a leaf that is cropped to its bounding box."""
        shape = np.array(leaf.mask.shape)
        zoom = min(MAX_ZOOM, PATCH * np.sqrt(MAX_PATCHES / shape.prod()))
        rows, columns = np.rint(shape * zoom / PATCH).clip(1).astype(int).tolist()
        photo, mask = (resize(x, rows * PATCH, columns * PATCH) for x in (leaf.photo, leaf.mask))
        image = to_input(np.where(mask[..., None], photo, BACKDROP)[None], self.device)
        tokens = self.net.forward_features(self.normalise(image).to(self.dtype))[0, self.net.num_prefix_tokens :]
        cover = mask.reshape(rows, PATCH, columns, PATCH).mean((1, 3))
        on_leaf = cover >= min(0.75, 0.75 * cover.max())
        return Patches(F.normalize(tokens[on_leaf.ravel().nonzero()].float(), dim=1), on_leaf)


patch_encoder = cache(PatchEncoder)
