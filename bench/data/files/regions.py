"""The shapes that people draw on a photo, and which of them are leaves and which are lesions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from bench.data.files.masks import WrongMaskError
from bench.names import words_of

type Shape = tuple[int, ...]  # height, width
type Rle = dict[str, Any]  # COCO's run lengths: `size`, and compressed `counts`

INSIDE = 0.8  # the share of a lesion that lies on its leaf
# The largest share of its leaf that a shape may cover, and be a lesion because it is inside.
MAX_OF_OUTLINE, MAX_OF_BOX, MAX_OF_PLAIN_LEAF = 0.5, 0.06, 0.95

_BACKGROUND = ["background"], ["ignore"], ["void"]
_LEAF_WORDS = {
    "leaf",
    "leaves",
    "leaflet",
    "blade",
    "object",
    "foreground",
    "mask",
    "hoja",
    "folha",
    "daun",
    "叶",
    "片",
}
_LESION_WORDS = {"lesion", "lesions", "lesiones", "lesao"}
_SYMPTOM_WORDS = {"spot", "spots", "symptom", "symptoms", "area", "region", "病", "斑"}


@dataclass(frozen=True)
class Region:
    """One labelled shape."""

    label: str
    encode: Callable[[Shape], Rle]  # the photo's shape -> its pixels
    is_box: bool = False  # it surrounds a leaf or a lesion, and is not its outline
    frame: Shape | None = None  # a shape at which it can be encoded, where the file does not state the photo's

    def mask(self, shape: Shape) -> np.ndarray:
        return np.ascontiguousarray(coco_mask.decode(self.encode(shape)), bool)


def to_rle(mask: np.ndarray) -> Rle:
    """Encode a mask as COCO's compressed run lengths, ready for JSON."""
    rle = coco_mask.encode(np.asfortranarray(mask.view(np.uint8)))
    return {"size": list(mask.shape), "counts": rle["counts"].decode()}


def polygon(label: str, points: Any, *, relative: bool = False) -> Region:
    """Outline a shape by COCO's rule. The points are x and y in pixels or, if `relative`, in shares of the photo."""
    corners = np.asarray(points, float).reshape(-1, 2)
    if len(corners) < 3 or not np.isfinite(corners).all():
        raise ValueError("an outline has fewer than three points, or a coordinate that is not a number.")

    def encode(shape: Shape) -> Rle:
        pixels = corners * shape[::-1] if relative else corners
        return coco_mask.frPyObjects([pixels.clip(-max(shape), 2 * max(shape)).ravel().tolist()], *shape)[0]

    return Region(label, encode, frame=(512, 512) if relative else None)


def box(label: str, edges: Sequence[Any], *, relative: bool = False) -> Region:
    """Surround a shape, given its left, top, right and bottom."""
    left, top, right, bottom = edges
    return replace(polygon(label, [left, top, right, top, right, bottom, left, bottom], relative=relative), is_box=True)


def ellipse(label: str, centre: Any, radii: Any, degrees: float = 0.0) -> Region:
    turn = np.linspace(0, 2 * np.pi, 180, endpoint=False)
    points = (radii[0] * np.cos(turn) + 1j * radii[1] * np.sin(turn)) * np.exp(1j * np.radians(degrees))
    return polygon(label, np.stack([points.real, points.imag], 1) + centre)


def patch(label: str, pixels: np.ndarray, left: int, top: int) -> Region:
    """Place a small bool mask on the photo."""

    def encode(shape: Shape) -> Rle:
        mask, visible = np.zeros(shape, bool), pixels[max(0, -top) :, max(0, -left) :]
        window = mask[max(0, top) :, max(0, left) :][: len(visible), : visible.shape[1]]
        window[:] = visible[: len(window), : window.shape[1]]
        return to_rle(mask)

    return Region(label, encode)


def run_lengths(label: str, rle: Rle) -> Region:
    """Read COCO's run lengths, plain or compressed."""
    size, counts = tuple(map(int, rle["size"])), rle["counts"]

    def encode(shape: Shape) -> Rle:
        if size != shape:
            raise WrongMaskError(
                "has another shape than its photo", f"{size[1]}×{size[0]} against {shape[1]}×{shape[0]}"
            )
        runs = _decompress(counts) if isinstance(counts, str) else list(map(int, counts))
        if sum(runs) != size[0] * size[1] or min(runs) < 0:  # pycocotools would leave the rest uninitialised
            detail = f"{sum(runs)} of {size[0] * size[1]} pixels"
            raise WrongMaskError("has RLE counts that do not add up to the picture", detail)
        return coco_mask.frPyObjects({"size": size, "counts": runs}, *size)

    return Region(label, encode, frame=size)


def _decompress(counts: str) -> list[int]:
    """Undo COCO's compression: signed numbers of five bits a character, most relative to the last but one."""
    runs, value, shift = list[int](), 0, 0
    for code in (byte - 48 for byte in counts.encode()):
        value, shift = value | (code & 0x1F) << shift, shift + 5
        if not code & 0x20:
            runs.append(value - (bool(code & 0x10) << shift) + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def union(parts: Sequence[Region]) -> Region:
    """Join the parts of one leaf, such as those on either side of a stem."""
    return replace(parts[0], encode=lambda shape: coco_mask.merge([part.encode(shape) for part in parts]))


def leaf_class(label: str) -> str:
    """Return the class that a leaf's label names, which is none for `leaf` or `Leaf 2`."""
    return "" if (words := _words(label)) and words <= _LEAF_WORDS else label


def lesion_class(label: str) -> str:
    """Return the class that a lesion's label names: rust for `rust` and `rust_lesion`, and none for `spot`."""
    rest = re.sub(r"(?i)[\W_]*lesions?[\W_\d]*$", "", label)
    return "" if _words(rest) <= _LESION_WORDS | _SYMPTOM_WORDS else leaf_class(rest)


def _words(label: str) -> set[str]:
    return {word for word in words_of(label) if not word.isdecimal()}


def is_lesion(label: str) -> bool:
    return not _LESION_WORDS.isdisjoint(words_of(label)) or "病斑" in label


def is_background(label: str) -> bool:
    return words_of(label) in _BACKGROUND


def leaves_and_lesions(regions: Sequence[Region], shape: Shape | None) -> tuple[list[Region], list[Region], list[str]]:
    """Tell the leaves from the lesions, which are labelled as such or lie inside a leaf.

    Also returns, for each leaf, the class that its largest lesion names.
    """
    regions = [region for region in regions if not is_background(region.label)]
    lesion = np.array([is_lesion(region.label) for region in regions], bool)
    diseases = [""] * len(regions)
    if len(regions) > 1 and not lesion.all():
        frame = shape or next((region.frame for region in regions if region.frame), (8192, 8192))
        encoded = [region.encode(frame) for region in regions]
        areas = np.array([coco_mask.area(rle) for rle in encoded], float)
        inside = coco_mask.iou(encoded, encoded, [1] * len(regions)) >= INSIDE  # of row, the share in column
        for inner in np.argsort(-areas):
            for outer in np.flatnonzero(inside[inner] & ~lesion & (areas > areas[inner])):
                if lesion[inner] or areas[inner] <= _max_share(regions[inner], regions[outer]) * areas[outer]:
                    lesion[inner], diseases[outer] = True, diseases[outer] or lesion_class(regions[inner].label)
    leaves = np.flatnonzero(~lesion)
    return [regions[n] for n in leaves], [regions[n] for n in np.flatnonzero(lesion)], [diseases[n] for n in leaves]


def _max_share(inner: Region, outer: Region) -> float:
    if not leaf_class(outer.label) and leaf_class(inner.label):
        return MAX_OF_PLAIN_LEAF
    return MAX_OF_BOX if outer.is_box else MAX_OF_OUTLINE  # the corners of a box often hold other leaves
