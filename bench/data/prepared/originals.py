"""A set's leaves at the resolution of the user's own files."""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from bench.data.files.images import read_photo, resize
from bench.data.prepared.dataset import AUTO_MASKS, Leaf, PreparedSet, is_prepared
from bench.data.prepared.earlier import is_earlier, photos_of
from bench.data.prepared.iharmony import is_iharmony, list_composites
from bench.data.sources.folders import read_source
from bench.data.sources.hub import local_folder
from bench.data.sources.photo import Photo
from bench.data.specimen import Specimen
from bench.errors import UserError, listing

SAME_PHOTO = 6.0  # mean difference in levels, which resizing by another route stays under
SAME_EARLIER_PHOTO = 12.0  # such a set's copy was not converted from its colour profile
SAME_MASK = 0.02 * 255


class Originals:
    """Finds the files by name, or by contents if their folders were renamed: in `photos`, or where the set had them.

    `advice` ends the error for a file that is gone or has changed.
    """

    def __init__(self, data: PreparedSet, advice: str, photos: str | Path | None = None) -> None:
        self.data, self.advice, self.by_file_name = data, advice, defaultdict[str, list[Photo]](list)
        masks, self.folder, self.first = [], data.root, data
        while is_prepared(self.folder):  # a set may have been made from another
            inner = self.first = PreparedSet.open(self.folder)
            masks += [inner.root / name for name in (inner.masks, AUTO_MASKS) if name and (inner.root / name).is_dir()]
            self.folder = Path(os.path.normpath(inner.root.resolve() / inner.origin))
        self.folder = local_folder(photos) if photos else self.folder
        for photo in _list_photos(self.first, self.folder, masks) if photos or self.folder.exists() else ():
            self.by_file_name[Path(photo.name).name].append(photo)

    def require(self, leaves: Iterable[Leaf]) -> None:
        """Refuse at once if any leaf has no file of its name."""
        if gone := sorted({leaf.source for leaf in leaves if Path(leaf.source).name not in self.by_file_name}):
            raise UserError(f"{listing(f'These photos are no longer in {self.folder}:', gone)}\n{self.advice}")

    def specimen(self, leaf: Leaf) -> Specimen:
        (small, small_mask), earlier = self.data.read(leaf), is_earlier(self.first)
        for photo in sorted(self.by_file_name.get(Path(leaf.source).name, ()), key=lambda x: x.name != leaf.source):
            with suppress(UserError):
                if _difference(pixels := read_photo(photo.path), small) < (
                    SAME_EARLIER_PHOTO if earlier else SAME_PHOTO
                ):
                    mask = min(photo.leaves(), key=lambda x: _difference(x, small_mask), default=None)
                    if mask is not None and _difference(mask, small_mask) < SAME_MASK:
                        return Specimen(pixels, mask, leaf.source, photo.lesions_in(mask))
                    if earlier and photo.annotation is None and photo.name == leaf.source:
                        return Specimen(pixels, resize(small_mask, *pixels.shape[:2]), leaf.source)
        raise UserError(f"{leaf.source}, or its mask, has changed or is no longer in {self.folder}. {self.advice}")


def _list_photos(data: PreparedSet, folder: Path, masks: list[Path]) -> list[Photo]:
    layout = data.summary.get("layout_option")
    if is_iharmony(folder, layout):
        rows = list_composites(folder, None).drop_duplicates("mask").itertuples()
        return [replace(Photo.with_mask(folder / row.real, folder / row.mask), name=row.source) for row in rows]
    return photos_of(data, folder, masks) if is_earlier(data) else read_source(folder, masks, layout=layout).photos


def _difference(a: np.ndarray, b: np.ndarray) -> float:
    """Compare two photos or two masks of any sizes, in mean levels at 16 px."""
    a, b = (
        resize(cv2.resize(x.view(np.uint8), (128, 128)) * np.uint8(255 if x.dtype == bool else 1), 16) for x in (a, b)
    )
    return float(cv2.absdiff(a, b).mean())
