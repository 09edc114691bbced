"""One photo's annotation, from a mask picture or a file of any format."""

from pathlib import Path, PureWindowsPath

import numpy as np

from bench.data.files.formats import coco, cvat, labelme, voc, yolo
from bench.data.files.marks import Annotation
from bench.data.files.masks import pieces, read_levels, read_mask
from bench.data.files.regions import Shape, to_rle
from bench.errors import UserError
from bench.files import read_json

__all__ = ["PICTURES", "Annotation", "from_eiseg_labels", "from_file", "from_lesion_picture", "from_picture", "to_rle"]

PICTURES = "mask pictures"


def from_picture(file: Path) -> Annotation:
    return Annotation(file, PICTURES, lambda _: [read_mask(file)])


def from_lesion_picture(file: Path) -> Annotation:
    return Annotation(file, PICTURES, lesions=lambda _: [read_mask(file)])


def from_eiseg_labels(file: Path) -> Annotation:
    """Read each connected component of a label number as a leaf: EISeg numbers classes, not leaves."""

    def rasterise(_: Shape) -> list[np.ndarray]:
        levels = read_levels(file) * read_mask(file)
        numbers = np.unique(levels[levels > 0])
        regions = [levels == n for n in numbers] if levels.max() < 128 else [levels > 0]
        return [leaf for region in regions for leaf in pieces(region, 0.05)]

    return Annotation(file, labelme.EISEG, rasterise)


def from_file(file: Path, photo: Path) -> Annotation:
    """Read one photo's annotation from a file of any format."""
    match file.suffix.lower():
        case ".txt":
            return yolo.parse(file, {})
        case ".json":
            found = _from_json(file)
        case ".xml":
            root = voc.read_xml(file)
            found = cvat.parse(file, root) or [voc.parse(file, root)]
        case _:
            return from_picture(file)
    if len(found) > 1:
        found = [x for x in found if PureWindowsPath(x.photo_name or "").name == photo.name]
    if len(found) != 1:
        raise UserError(f"{file} does not hold exactly one annotation of {photo}.")
    return found[0]


def _from_json(file: Path) -> list[Annotation]:
    content = read_json(file)
    if labelme.fits(content):
        return [labelme.parse(file, content)]
    if labelme.fits_eiseg(content):
        return [labelme.parse_eiseg(file, content)]
    return coco.parse(file, content) if coco.fits(content) else []
