"""Masks saved as pictures, however they were saved."""

from contextlib import suppress
from pathlib import Path
from typing import IO

import cv2
import numpy as np
from PIL import Image, ImageOps

from bench.data.files.images import is_sideways, opened
from bench.errors import UserError

LOSSY = "JPEG", "WEBP", "HEIF"
MANY_LEVELS = 64  # more than any picture of labels has: such a mask has soft edges or noise
FLAT = 0.27  # the share of a painted mask's pixels that equal all their neighbours is over this, and a photo's under
BLACK = 3  # the brightest grey level of a cut-out's background


class WrongMaskError(UserError):
    """A mask that was made or exported wrongly, as the others from its source may have been. It stops a command."""

    def __init__(self, cause: str, detail: str = "", file: Path | None = None, photo: Path | None = None) -> None:
        super().__init__(cause, detail, file, photo)
        self.cause, self.detail, self.file, self.photo = cause, detail, file, photo

    def __str__(self) -> str:
        about = f" Its photo is {self.photo}{f': {self.detail}' * bool(self.detail)}." if self.photo else ""
        return f"The mask {f'{self.file} ' * bool(self.file)}{self.cause}.{about}"


def read_mask(file: Path | IO[bytes]) -> np.ndarray:
    with opened(file) as image:
        ImageOps.exif_transpose(image, in_place=True)
        return mask_of(image, image.format in LOSSY)


def mask_of(image: Image.Image, lossy: bool) -> np.ndarray:
    """Return the foreground of a painted mask, or of a photo that was cut out with transparency or on black."""
    levels = levels_of(image)
    if _has_two_levels(levels) or levels.dtype != np.uint8 or not _is_textured(levels):
        return foreground_of(levels, lossy)
    pixels = np.asarray(image.convert("RGBA"))
    if np.ptp(pixels[..., 3]):
        return foreground_of(levels, lossy)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGBA2GRAY)
    coloured = np.mean((levels - grey)[levels > 2 * BLACK] > 1) > 0.5
    on_black = np.mean(_border(grey) <= BLACK) >= 0.05
    if coloured and on_black:
        return _cut_out(grey)
    if coloured or (not on_black and np.mean((grey > 0.15 * grey.max()) & (grey < 0.85 * grey.max())) > 0.5):
        raise WrongMaskError("is a photo, not a mask")
    return foreground_of(levels, lossy)


def _has_two_levels(levels: np.ndarray) -> bool:
    return bool(np.count_nonzero(levels == levels.max()) == np.count_nonzero(levels))


def _is_textured(levels: np.ndarray) -> bool:
    window = np.ones((3, 3), np.uint8)
    low, high = cv2.erode(levels, window), cv2.dilate(levels, window)
    inner = low > max(8, levels.max() // 8)
    return bool(np.count_nonzero(inner & (low == high)) < FLAT * np.count_nonzero(inner))


def _cut_out(grey: np.ndarray) -> np.ndarray:
    """Find a leaf on black, with its darkest lesions, and without JPEG's ringing around its bright edges."""
    nearby = np.minimum(cv2.dilate(grey, np.ones((15, 15), np.uint8)), np.median(grey[grey > BLACK]))
    leaf = (grey > np.maximum(BLACK, 0.15 * nearby)).view(np.uint8)
    return filled(cv2.morphologyEx(leaf, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0)


def _border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def foreground_of(levels: np.ndarray, lossy: bool = False) -> np.ndarray:
    """Threshold unsigned levels (H, W) halfway up any soft or noisy edge."""
    peak, foreground = levels.max(), levels > 0
    if _has_two_levels(levels):
        return foreground
    noisy = lossy or np.count_nonzero(np.bincount(levels.ravel())) > MANY_LEVELS
    if not noisy and peak <= MANY_LEVELS // 2:  # label numbers
        return foreground
    window = np.ones((5, 5), np.uint8)
    low, high = cv2.erode(levels, window), cv2.dilate(levels, window)
    solid = levels[(high - low <= low // 8) & (low > (peak // 4 if noisy else 0))]
    weakest = np.percentile(solid, 5 if noisy else 0) if solid.size else peak
    return levels >= weakest / 2


def read_levels(file: Path) -> np.ndarray:
    with opened(file) as image:
        return levels_of(ImageOps.exif_transpose(image))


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
        cause = "has another shape than its photo"
        with suppress(UserError), opened(photo) as image:
            if is_sideways(image) and shape[:2] == photo_shape[1::-1]:
                cause = "has the shape that its photo had before EXIF rotation turned it upright"
        raise WrongMaskError(cause, f"{shape[1]}×{shape[0]} against {photo_shape[1]}×{photo_shape[0]}", file, photo)


def check_mask(mask: np.ndarray, file: Path, photo_shape: tuple[int, ...], photo: Path) -> None:
    """Refuse a mask that cannot be a leaf of this photo."""
    check_shape(mask.shape, file, photo_shape, photo)
    if not mask.any():
        raise UserError(f"The mask {file} of the photo {photo} is empty.")
    if mask.all():
        raise WrongMaskError("covers everything", "", file, photo)


def is_inverted(mask: np.ndarray) -> bool:
    """Tell a black leaf on white from a leaf that fills the frame, whose background lies along the edges."""
    share = np.count_nonzero(mask) / mask.size
    return bool(mask[[0, 0, -1, -1], [0, -1, 0, -1]].all() and share < 0.97 and _border(mask).mean() > max(0.75, share))


def filled(mask: np.ndarray) -> np.ndarray:
    """Fill the holes."""
    outlines, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return cv2.drawContours(np.zeros(mask.shape, np.uint8), outlines, -1, (1,), cv2.FILLED) > 0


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
