"""One leaf in its photo, from whatever a caller holds: paths, PIL images or arrays."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, ImageOps

from bench.data.files.images import read_photo, resize, to_rgb
from bench.data.files.masks import LOSSY, foreground_of, mask_of
from bench.data.sources.photo import Photo
from bench.errors import UserError

type Picture = str | Path | Image.Image | np.ndarray

MIN_LEAF_PIXELS = 64


@dataclass(eq=False, init=False)
class Specimen:
    """A photo, uint8 RGB (H, W, 3), and the bool mask (H, W) of one leaf in it."""

    photo: np.ndarray
    mask: np.ndarray
    source: str  # the photo's name, for provenance
    lesion_mask: np.ndarray | None  # the user's own outlines of its lesions

    def __init__(self, photo: Picture, mask: Picture, source: str = "", lesion_mask: np.ndarray | None = None) -> None:
        self.photo, self.mask = photo_and_mask(photo, mask)
        self.lesion_mask = lesion_mask
        self.source = source or (str(photo) if isinstance(photo, str | Path) else "")

    @classmethod
    def open(cls, photo: Picture, mask: Picture | None = None) -> Self:
        """Read a photo with its mask or annotation. Without one, SAM 2.1 finds the main leaf."""
        if isinstance(mask, str | Path):
            leaf = cls(photo, mask)
            if np.count_nonzero(leaf.mask) < MIN_LEAF_PIXELS:
                raise UserError(f"The mask {mask} marks under {MIN_LEAF_PIXELS} pixels, which is too few for a leaf.")
            leaf.lesion_mask = _annotated(photo, mask).lesions_in(leaf.mask)
            return leaf
        if mask is not None:
            return cls(photo, mask)
        from bench.data.segmentation.segmenter import main_leaf

        pixels, name = _as_photo(photo), str(photo) if isinstance(photo, str | Path) else "the photo"
        if (found := main_leaf(pixels)) is None:
            raise UserError(f"No clear, whole leaf was found in {name}. Give it a mask, or use another photo.")
        return cls(pixels, found, name)

    def resized(self, side: int) -> "Specimen":
        """Resize so that the longer side has this many pixels."""
        shape = [max(1, round(n * side / max(self.mask.shape))) for n in self.mask.shape]
        mask, lesions = (
            resize(self.mask, *shape),
            None if self.lesion_mask is None else resize(self.lesion_mask, *shape),
        )
        if not mask.any():
            raise UserError(f"The leaf in {self.source} vanishes at {side} px. Choose a larger --size.")
        return Specimen(resize(self.photo, *shape), mask, self.source, lesions)


def photo_and_mask(photo: Picture, mask: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Convert and check a caller's pair. Of an annotation with several leaves, the largest is taken."""
    pixels = _as_photo(photo)
    if isinstance(mask, str | Path):
        return pixels, max(_annotated(photo, mask).leaves(pixels.shape[:2]), key=np.sum)
    leaf = _as_mask(mask)
    if leaf.shape != pixels.shape[:2]:
        raise UserError(f"The mask's height and width are {leaf.shape}, and the photo's are {pixels.shape[:2]}.")
    if not leaf.any():
        raise UserError("The mask is empty.")
    return pixels, leaf


def _annotated(photo: Picture, mask: str | Path) -> Photo:
    return Photo.with_mask(Path(photo if isinstance(photo, str | Path) else "given"), Path(mask))


def _as_photo(photo: Picture) -> np.ndarray:
    if isinstance(photo, str | Path):
        return read_photo(Path(photo))
    if isinstance(photo, Image.Image):
        return to_rgb(ImageOps.exif_transpose(photo))
    pixels = np.asarray(photo)
    if pixels.dtype != np.uint8 or not pixels.size or pixels.ndim < 2 or pixels.shape[2:] not in ((), (3,), (4,)):
        raise UserError(f"A photo array must be uint8 RGB (H, W, 3), and this is {pixels.dtype} {pixels.shape}.")
    return np.ascontiguousarray(pixels) if pixels.shape[2:] == (3,) else to_rgb(Image.fromarray(pixels))


def _as_mask(mask: Image.Image | np.ndarray) -> np.ndarray:
    if isinstance(mask, Image.Image):
        return mask_of(ImageOps.exif_transpose(mask), mask.format in LOSSY)
    values = np.asarray(mask)
    values = values[..., 0] if values.shape[2:] == (1,) else values
    if values.dtype == np.uint8 and values.shape[2:] in ((3,), (4,)):
        return _as_mask(Image.fromarray(values))
    if values.ndim != 2 or not values.size or values.dtype.kind not in "buif" or not np.isfinite(values).all():
        raise UserError(f"A mask array must hold finite numbers, (H, W), and this is {values.dtype} {values.shape}.")
    if values.dtype == bool:
        return np.ascontiguousarray(values)
    scale = 255 if values.dtype.kind == "f" and values.max() <= 1 else 1
    return foreground_of(np.ascontiguousarray((values.astype(float) * scale).clip(0, 65535), np.uint16))
