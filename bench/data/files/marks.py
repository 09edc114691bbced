"""What an annotation file says of one photo, whatever its format."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from bench.data.files.regions import Region, Shape, leaf_class, leaves_and_lesions, lesion_class
from bench.errors import UserError


@dataclass(frozen=True)
class Annotation:
    """The leaves and lesions that one file marks on one photo."""

    file: Path
    format: str
    rasterise: Callable[[Shape], list[np.ndarray]] | None = None  # the photo's shape -> one mask a leaf
    labels: tuple[str, ...] = ()  # the class of each of those leaves or else of each box, where the file names any
    boxes: tuple[Region, ...] = ()  # around leaves that are not outlined
    lesions: Callable[[Shape], list[np.ndarray]] | None = None  # like `rasterise`
    diseases: tuple[str, ...] = ()  # like `labels`, as the leaves' lesions name them
    photo_name: str | None = None  # where the file names its photo
    shape: Shape | None = None  # where the file states the photo's shape

    def label(self, leaf: int) -> str:
        return next((names[leaf] for names in (self.labels, self.diseases) if leaf < len(names) and names[leaf]), "")

    def masks(self, shape: Shape) -> list[np.ndarray]:
        if self.boxes and not self.rasterise:
            raise UserError(f"{self.file} holds boxes, not outlines.")
        with well_formed(self.file, self.format):
            return (self.rasterise(shape) if self.rasterise else []) or [np.zeros(shape, bool)]

    def lesion_masks(self, shape: Shape) -> list[np.ndarray]:
        with well_formed(self.file, self.format):
            return self.lesions(shape) if self.lesions else []

    def box_edges(self, shape: Shape) -> list[tuple[float, float, float, float]]:
        """Return each box's left, top, right and bottom, as shares of the photo."""
        found = (coco_mask.toBbox(region.encode(shape)) / np.tile(shape[::-1], 2) for region in self.boxes)
        return [(x, y, x + width, y + height) for x, y, width, height in map(np.ndarray.tolist, found)]


@contextmanager
def well_formed(file: Path, format: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{file} is not well-formed {format}: {cause}") from error


def from_regions(
    file: Path,
    format: str,
    parse: Callable[[], Sequence[Region]],
    photo_name: str | None = None,
    size: Sequence[object] = (),
) -> Annotation:
    """Sort one photo's shapes. `size` is its height and width as the file states them, if it does."""
    try:
        with well_formed(file, format):
            stated = tuple(int(float(str(side or 0))) for side in size)
            shape = stated if stated and all(stated) else None
            leaves, lesions, diseases = leaves_and_lesions(parse(), shape)
    except UserError as error:
        return unusable(file, format, error, photo_name)
    boxes = tuple(leaf for leaf in leaves if leaf.is_box)
    kept = [n for n, leaf in enumerate(leaves) if not leaf.is_box] or range(len(leaves))
    return Annotation(
        file,
        format,
        _rasteriser([leaf for leaf in leaves if not leaf.is_box]),
        tuple(leaf_class(leaves[n].label) for n in kept),
        boxes,
        _rasteriser(lesions),
        tuple(diseases[n] for n in kept) or tuple(lesion_class(lesion.label) for lesion in lesions[:1]),
        photo_name,
        shape,
    )


def unusable(file: Path, format: str, error: UserError, photo_name: str | None = None) -> Annotation:
    """Keep an annotation's error until its masks are asked for, so that it concerns only its own photo."""

    def rasterise(_: Shape) -> list[np.ndarray]:
        raise error

    return Annotation(file, format, rasterise, photo_name=photo_name)


def _rasteriser(regions: Sequence[Region]) -> Callable[[Shape], list[np.ndarray]] | None:
    return (lambda shape: [region.mask(shape) for region in regions]) if regions else None
