"""A set's leaves at the resolution of the user's own files."""

from contextlib import suppress
from typing import Any

import cv2
import numpy as np

from bench.console import say
from bench.data.iharmony import has_composites
from bench.data.images import read_photo, resize
from bench.data.prepared import AUTO_MASKS, PreparedSet
from bench.data.sources import Photo, read_source
from bench.errors import UserError

SAME_PHOTO = 6.0  # mean difference in levels, which resizing by another route stays under
SAME_MASK = 0.02  # share of the pixels


class Originals:
    """Where a file has moved or changed since the set was made, the set's own smaller copy stands in."""

    def __init__(self, data: PreparedSet) -> None:
        self.data, self.photos = data, dict[str, Photo]()
        origin, masks = data.root / data.origin, [data.root / x for x in (data.masks, AUTO_MASKS) if x]
        if not has_composites(origin):
            try:
                self.photos = {x.name: x for x in read_source(origin, [x for x in masks if x.is_dir()]).photos}
            except UserError as error:
                say(f"Using the set's {data.size} px copies of the photos, since {error}", "yellow")

    def read(self, leaf: Any) -> tuple[np.ndarray, np.ndarray]:
        """The photo and mask of a row of the set's leaves."""
        small, small_mask = self.data.read(leaf)
        with suppress(KeyError, IndexError, UserError):
            photo = self.photos[leaf.source]
            pixels, mask = read_photo(photo.path), photo.leaves()[leaf.leaf]
            if _differs(pixels, small) < SAME_PHOTO and _differs(mask, small_mask) < 255 * SAME_MASK:
                return pixels, mask
        return small, small_mask


def _differs(a: np.ndarray, b: np.ndarray) -> float:
    a, b = (
        resize(cv2.resize(x.view(np.uint8), (128, 128)) * np.uint8(255 if x.dtype == bool else 1), 16) for x in (a, b)
    )
    return float(cv2.absdiff(a, b).mean())
