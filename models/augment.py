"""Random crops and flips, made on the device and sampled separately for each image."""

import torch
import torch.nn.functional as F
from torch import Tensor

from bench.models.method import Batch

WHOLE = (1.0, 1.0)


def crop_pairs(batch: Batch, sides: tuple[float, float] = WHOLE, *, flip: bool) -> Batch:
    """Crop each composite and its real photo alike. Each side keeps a share within `sides`."""
    both, mask = _crop(torch.cat([batch.image, batch.target], 1), batch.mask, sides, flip)
    return Batch(both[:, :3], mask, both[:, 3:], mask)


def crop_apart(batch: Batch, sides: tuple[float, float] = WHOLE, *, flip: bool) -> Batch:
    """Crop the two unpaired domains independently."""
    source = _crop(batch.image, batch.mask, sides, flip)
    return Batch(*source, *_crop(batch.target, batch.target_mask, sides, flip))


def _crop(image: Tensor, mask: Tensor, sides: tuple[float, float], flip: bool) -> tuple[Tensor, Tensor]:
    """Crop at random, and resize back to the size of the input."""
    if flip:
        mirrored = torch.rand_like(mask[:, :, :1, :1]) < 0.5
        image, mask = (torch.where(mirrored, x.flip(3), x) for x in (image, mask))
    if sides == WHOLE:
        return image, mask
    side = image.new_empty(len(image), 2).uniform_(*sides)
    centre = (1 - side) * torch.empty_like(side).uniform_(-1, 1)
    grid = F.affine_grid(torch.cat([side.diag_embed(), centre[..., None]], 2), list(image.shape), False)
    return (
        F.grid_sample(image, grid, "bicubic", "border", align_corners=False).clamp(-1, 1),
        F.grid_sample(mask, grid, "nearest", "border", align_corners=False),
    )
