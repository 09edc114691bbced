"""Leaves and lesions as COCO annotations and YOLO lines."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from scipy.ndimage import find_objects

from bench.data.files.annotations import to_rle
from bench.data.files.masks import bounds


@dataclass(frozen=True)
class Categories:
    """The diseases, then the other classes, then `<disease>_lesion` for each disease. YOLO's ids start at 0."""

    diseases: Sequence[str]
    others: Sequence[str]

    @property
    def classes(self) -> list[str]:
        return [*self.diseases, *self.others]

    @property
    def names(self) -> list[str]:
        return [*self.classes, *(f"{disease}_lesion" for disease in self.diseases)]

    def of_lesion(self, disease: str) -> int:
        return len(self.classes) + self.diseases.index(disease)


@dataclass(frozen=True)
class Instance:
    """One leaf or one lesion, in pixels, with the origin at the image's corner."""

    category: int
    outline: np.ndarray  # (n, 2), as x and y
    box: tuple[int, int, int, int]  # x, y, width, height
    area: int
    mask: np.ndarray | None = None  # of a leaf, which COCO gets exactly

    def coco(self) -> dict[str, Any]:
        shape = [self.outline.ravel().tolist()] if self.mask is None else to_rle(self.mask)
        return {
            "category_id": self.category + 1,
            "segmentation": shape,
            "bbox": self.box,
            "area": self.area,
            "iscrowd": 0,
        }

    def yolo_outline(self, shape: tuple[int, ...]) -> str:
        return self._line(self.outline, shape)

    def yolo_box(self, shape: tuple[int, ...]) -> str:
        x, y, width, height = self.box
        return self._line(np.array([[x + width / 2, y + height / 2], [width, height]]), shape)

    def _line(self, points: np.ndarray, shape: tuple[int, ...]) -> str:
        shares = (points / shape[1::-1]).ravel().tolist()
        return f"{self.category}{' %.5f' * len(shares)}\n" % tuple(shares)


def leaf_instance(category: int, mask: np.ndarray) -> Instance:
    rows, columns = bounds(mask)
    return _instance(category, mask[rows, columns], columns.start, rows.start, mask)


def lesion_instances(category: int, mask: np.ndarray) -> Iterator[Instance]:
    """Yield one for each connected component."""
    if mask.any():
        rows, columns = bounds(mask)
        _, parts = cv2.connectedComponents(mask[rows, columns].view(np.uint8))
        for number, (y, x) in enumerate(find_objects(parts), 1):
            yield _instance(category, parts[y, x] == number, columns.start + x.start, rows.start + y.start)


def _instance(category: int, patch: np.ndarray, left: int, top: int, mask: np.ndarray | None = None) -> Instance:
    """Outline the largest component along its pixels' corners, so that even a single pixel has an area."""
    padded = cv2.copyMakeBorder(patch.view(np.uint8), 0, 1, 0, 1, cv2.BORDER_CONSTANT)
    corners = cv2.dilate(padded, np.ones((2, 2), np.uint8))
    contours, _ = cv2.findContours(corners, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    outline = max(contours, key=cv2.contourArea)
    if len(outline) > 32 and len(simpler := cv2.approxPolyDP(outline, max(0.7, max(patch.shape) / 800), True)) > 2:
        outline = simpler
    return Instance(
        category, outline[:, 0], (left, top, patch.shape[1], patch.shape[0]), int(np.count_nonzero(patch)), mask
    )
