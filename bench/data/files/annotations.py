"""Leaves as users mark them: mask pictures, and Labelme, COCO, YOLO and EISeg files."""

import base64
import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import Any, TypeVar

import cv2
import numpy as np
from pycocotools import mask as coco_mask

from bench.data.files.masks import check_shape, pieces, read_levels, read_mask
from bench.errors import UserError
from bench.files import read_json

Shape = tuple[int, ...]  # height, width
T = TypeVar("T")

_NOT_LEAVES = {"background", "_background_", "__ignore__"}
_LABELME_AREAS = {"polygon", "rectangle", "circle", "mask"}


@dataclass(frozen=True)
class Annotation:
    """What one file says of one photo."""

    file: Path
    format: str
    rasterise: Callable[[Shape], list[np.ndarray]]  # the photo's shape -> one mask a leaf
    labels: tuple[str, ...] = ()  # of those leaves, where the file names classes
    photo_name: str | None = None  # where the file names its photo
    shape: Shape | None = None  # where the file states the photo's shape
    lesions: Callable[[Shape], list[np.ndarray]] | None = None  # like `rasterise`, where the file outlines any
    has_leaves: bool = True  # False if it outlines nothing but lesions

    def lesion_mask(self, shape: Shape) -> np.ndarray:
        with _well_formed(self.file, self.format):
            mask = np.zeros(shape, bool)
            for lesion in self.lesions(shape) if self.lesions else ():
                check_shape(lesion.shape, self.file, shape, Path(self.photo_name or self.file.stem))
                mask |= lesion
            return mask

    def masks(self, shape: Shape) -> list[np.ndarray]:
        with _well_formed(self.file, self.format):
            return self.rasterise(shape) or [np.zeros(shape, bool)]


@contextmanager
def _well_formed(file: Path, format: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, IndexError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise UserError(f"{file} is not well-formed {format}: {cause}") from error


def from_picture(file: Path, format: str = "mask pictures") -> Annotation:
    return Annotation(file, format, lambda _: [read_mask(file)])


def from_lesion_picture(file: Path) -> Annotation:
    return _with_lesions(Annotation(file, "mask pictures", lambda _: []), [file], lambda path, _: read_mask(path))


def from_eiseg_labels(file: Path) -> Annotation:
    """Read each connected component of a label number as a leaf: EISeg numbers classes, not leaves."""

    def rasterise(_: Shape) -> list[np.ndarray]:
        levels = read_levels(file)[0] * read_mask(file)
        numbers = np.unique(levels[levels > 0])
        regions = [levels == n for n in numbers] if levels.max() < 128 else [levels > 0]
        return [leaf for region in regions for leaf in pieces(region, 0.05)]

    return Annotation(file, "EISeg", rasterise)


def from_json(file: Path) -> list[Annotation]:
    """Read Labelme, COCO or EISeg annotations. Any other JSON gives none."""
    content = read_json(file)
    if isinstance(content, dict) and "shapes" in content:
        with _well_formed(file, "Labelme"):
            return [_labelme(file, content)]
    if isinstance(content, dict) and {"images", "annotations"} <= content.keys():
        with _well_formed(file, "COCO"):
            return _coco(file, content)
    if isinstance(content, list) and content and isinstance(content[0], dict) and "points" in content[0]:
        with _well_formed(file, "EISeg"):
            leaves = [item for item in content if _is_leaf(item.get("name") or "")]
            labels = tuple(str(item.get("name") or "") for item in leaves)
            lesions = [item["points"] for item in content if _is_lesion(item.get("name"))]
        found = Annotation(file, "EISeg", lambda shape: [_polygon(i["points"], shape) for i in leaves], labels)
        return [_with_lesions(found, lesions, _polygon)]
    return []


def from_yolo(file: Path, class_names: dict[int, str]) -> Annotation:
    with _well_formed(file, "YOLO"):
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        rows = [np.array(line.split(), float) for line in lines if line.strip()]
        named = [(class_names.get(int(row[0]), f"class {int(row[0])}"), row[1:]) for row in rows]
    leaves = [(label, values) for label, values in named if _is_leaf(label)]

    def outline(values: np.ndarray, shape: Shape) -> np.ndarray:
        if len(values) < 6:
            raise ValueError("it holds boxes, not outlines. Export it for segmentation.")
        points = values[: len(values) // 2 * 2].reshape(-1, 2)  # a prediction ends in its confidence
        if points.max() > 1.5:
            raise ValueError("its coordinates are not shares of the width and height.")
        return _polygon(points * shape[::-1], shape)

    labels = tuple(label for label, _ in leaves)
    found = Annotation(file, "YOLO", lambda shape: [outline(values, shape) for _, values in leaves], labels)
    return _with_lesions(found, [values for label, values in named if _is_lesion(label) and len(values) >= 6], outline)


def from_file(file: Path, photo: Path) -> Annotation:
    """Read one photo's annotation from a file of any format."""
    if file.suffix.lower() == ".txt":
        return from_yolo(file, {})
    if file.suffix.lower() != ".json":
        return from_picture(file)
    found = from_json(file)
    if len(found) > 1:
        found = [x for x in found if PureWindowsPath(x.photo_name or "").name == photo.name]
    if len(found) != 1:
        raise UserError(f"{file} does not hold exactly one annotation of {photo}.")
    return found[0]


def to_rle(mask: np.ndarray) -> dict[str, Any]:
    """Encode a mask as COCO's compressed run lengths, ready for JSON."""
    rle = coco_mask.encode(np.asfortranarray(mask.view(np.uint8)))
    return {"size": list(mask.shape), "counts": rle["counts"].decode()}


def _is_leaf(label: object) -> bool:
    return str(label).strip().casefold() not in _NOT_LEAVES and not _is_lesion(label)


def _is_lesion(label: object) -> bool:
    """Match `lesion`, and `rust_lesion` as `generate` writes it."""
    return bool(re.fullmatch(r"(.+_)?lesions?", str(label).strip().casefold()))


def _with_lesions(annotation: Annotation, shapes: list[T], rasterise: Callable[[T, Shape], np.ndarray]) -> Annotation:
    if not shapes:
        return annotation
    return replace(
        annotation, lesions=lambda size: [rasterise(x, size) for x in shapes], has_leaves=bool(annotation.labels)
    )


def _polygon(points: Any, shape: Shape) -> np.ndarray:
    """Rasterise a polygon by COCO's rule."""
    flat = np.asarray(points, float).ravel()
    if len(flat) < 6 or not np.isfinite(flat).all():
        raise ValueError("an outline has fewer than three points, or a coordinate that is not a number.")
    return _decode(coco_mask.frPyObjects([flat.clip(-max(shape), 2 * max(shape)).tolist()], *shape)[0])


def _decode(rle: dict[str, Any]) -> np.ndarray:
    return np.ascontiguousarray(coco_mask.decode(rle), bool)


def _stated_shape(height: Any, width: Any) -> Shape | None:
    return (int(float(height)), int(float(width))) if height and width else None


def _labelme(file: Path, content: dict[str, Any]) -> Annotation:
    leaves = defaultdict(list)  # shapes that share a group are one leaf
    areas = [item for item in content["shapes"] if (item.get("shape_type") or "polygon") in _LABELME_AREAS]
    for index, item in enumerate(areas):
        if _is_leaf(item.get("label") or ""):
            leaves[f"shape {index}" if item.get("group_id") is None else item["group_id"]].append(item)

    def rasterise(shape: Shape) -> list[np.ndarray]:
        return [np.any([_labelme_shape(item, shape) for item in leaf], 0) for leaf in leaves.values()]

    labels = tuple(str(leaf[0].get("label") or "") for leaf in leaves.values())
    stated = _stated_shape(content.get("imageHeight"), content.get("imageWidth"))
    found = Annotation(file, "Labelme", rasterise, labels, content.get("imagePath"), stated)
    return _with_lesions(found, [item for item in areas if _is_lesion(item.get("label"))], _labelme_shape)


def _labelme_shape(item: dict[str, Any], shape: Shape) -> np.ndarray:
    points = np.asarray(item["points"], float)
    (left, top), (right, bottom) = points.min(0), points.max(0)
    match item.get("shape_type"):
        case "rectangle":
            return _polygon([left, top, right, top, right, bottom, left, bottom], shape)
        case "circle":
            turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
            radius = np.linalg.norm(points[1] - points[0])
            return _polygon(points[0] + radius * np.stack([np.cos(turn), np.sin(turn)], 1), shape)
        case "mask":
            patch = read_mask(io.BytesIO(base64.b64decode(item["mask"]))).view(np.uint8)
            shift = np.array([[1, 0, int(left)], [0, 1, int(top)]], float)
            return cv2.warpAffine(patch, shift, shape[::-1], flags=cv2.INTER_NEAREST) > 0
    return _polygon(points, shape)


def _coco(file: Path, content: dict[str, Any]) -> list[Annotation]:
    names = {str(category["id"]): str(category["name"] or "") for category in content.get("categories") or []}
    leaves, lesions = defaultdict(list), defaultdict(list)
    for item in content["annotations"]:
        label = names.get(str(item.get("category_id")), "")
        if _is_leaf(label):
            leaves[str(item["image_id"])].append((label, item.get("segmentation")))
        elif _is_lesion(label) and item.get("segmentation"):
            lesions[str(item["image_id"])].append(item["segmentation"])
    annotations = []
    for image in content["images"]:
        if (key := str(image["id"])) in leaves or key in lesions:
            labels, outlines = tuple(x[0] for x in leaves[key]), [x[1] for x in leaves[key]]
            stated = _stated_shape(image.get("height"), image.get("width"))
            found = Annotation(file, "COCO", partial(_coco_masks, outlines), labels, image["file_name"], stated)
            annotations.append(_with_lesions(found, lesions[key], _coco_mask))
    return annotations


def _coco_masks(outlines: list[Any], shape: Shape) -> list[np.ndarray]:
    return [_coco_mask(outline, shape) for outline in outlines]


def _coco_mask(outline: Any, shape: Shape) -> np.ndarray:
    if not outline:
        raise ValueError("it holds boxes, not outlines. Export it for segmentation.")
    if isinstance(outline, list):
        parts = [part for part in outline if len(part) >= 6] or outline  # exporters leave stray points
        return np.any([_polygon(part, shape) for part in parts], 0)
    if tuple(outline["size"]) != shape:
        raise ValueError(f"a mask's size is {outline['size']}, and its photo's is {list(shape)}.")
    return _decode(coco_mask.frPyObjects(outline, *shape) if isinstance(outline["counts"], list) else outline)
