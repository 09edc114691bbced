"""Masks saved as pictures, however they were saved."""

from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageOps

from bench.data.files.images import opened
from bench.errors import UserError

LOSSY = "JPEG", "WEBP", "HEIF"
MANY_LEVELS = 64  # more than any picture of labels has: such a mask has soft edges or noise


def read_mask(file: Path | IO[bytes]) -> np.ndarray:
    return foreground_of(*read_levels(file))


def foreground_of(levels: np.ndarray, lossy: bool = False) -> np.ndarray:
    """Threshold unsigned levels (H, W) halfway up any soft or noisy edge."""
    peak = levels.max()
    foreground = levels > 0
    if np.count_nonzero(levels == peak) == np.count_nonzero(foreground):
        return foreground
    noisy = lossy or np.count_nonzero(np.bincount(levels.ravel())) > MANY_LEVELS
    if not noisy and peak <= MANY_LEVELS // 2:  # label numbers
        return foreground
    window = np.ones((5, 5), np.uint8)
    low, high = cv2.erode(levels, window), cv2.dilate(levels, window)
    solid = levels[(high - low <= low // 8) & (low > (peak // 4 if noisy else 0))]
    weakest = np.percentile(solid, 5 if noisy else 0) if solid.size else peak
    return levels >= weakest / 2


def read_levels(file: Path | IO[bytes]) -> tuple[np.ndarray, bool]:
    """Return the upright picture's levels, and whether its format is lossy."""
    with opened(file) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return levels_of(image), image.format in LOSSY


def levels_of(image: Image.Image) -> np.ndarray:
    """Return each pixel's alpha if that varies, else its brightest channel."""
    if image.mode == "F":
        return (np.asarray(image).clip(0, 255) * 255).astype(np.uint16)
    if image.mode.startswith("I"):
        return np.asarray(image).clip(0, 65535).astype(np.uint16)
    if image.mode in ("1", "L") and not image.has_transparency_data:
        return np.asarray(image if image.mode == "L" else image.convert("L"))
    red, green, blue, alpha = cv2.split(np.asarray(image.convert("RGBA")))
    return alpha if alpha.min() < alpha.max() else np.maximum(np.maximum(red, green), blue)


def check_shape(shape: tuple[int, ...], file: Path, photo_shape: tuple[int, ...], photo: Path) -> None:
    if shape[:2] != photo_shape[:2]:
        raise UserError(
            f"The mask {file} has another shape than its photo {photo}: "
            f"{shape[1]}×{shape[0]} against {photo_shape[1]}×{photo_shape[0]} (upright)."
        )


def check_mask(mask: np.ndarray, file: Path, photo_shape: tuple[int, ...], photo: Path) -> None:
    """Refuse a mask that cannot be a leaf of this photo."""
    check_shape(mask.shape, file, photo_shape, photo)
    if not mask.any():
        raise UserError(f"The mask {file} of the photo {photo} is empty.")
    if mask.all():
        raise UserError(f"The mask {file} covers everything in the photo {photo}.")


def pieces(mask: np.ndarray, min_share: float = 0.0) -> list[np.ndarray]:
    """List the connected components, largest first, without those under `min_share` of the largest."""
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    return [parts == i + 1 for i in np.argsort(-areas) if areas[i] >= min_share * areas.max()]


def bounds(mask: np.ndarray, margin: int = 0) -> tuple[slice, slice]:
    """Return the rows and columns that hold the mask, widened by `margin`."""
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(max(0, y - margin), y + height + margin), slice(max(0, x - margin), x + width + margin)


def depth_inside(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to the background, in float32; 0 outside. The frame is not an edge."""
    return cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, 5)
