"""YOLO's text: a line a shape, with a class number and coordinates as shares of the photo."""

import re
from pathlib import Path

import numpy as np

from bench.data.files.marks import Annotation, from_regions
from bench.data.files.regions import Region, box, polygon

FORMAT = "YOLO"


def fits(file: Path) -> bool:
    """Tell a file of labels, which may be empty, from a note."""
    with file.open("rb") as stream:
        start = stream.read(200).removeprefix(b"\xef\xbb\xbf")
    return not start.strip() or bool(re.match(rb"\s*\d+(\.0*)?(\s+-?[\d.][\d.eE+-]*){3}", start))


def parse(file: Path, class_names: dict[int, str], *, keypoints: bool = False) -> Annotation:
    """Read outlines and boxes. With `keypoints`, each line is a box and then points, which are left out."""

    def regions() -> list[Region]:
        lines = file.read_text(encoding="utf-8-sig").splitlines()
        rows = [np.array(line.split(), float) for line in lines if line.strip()]
        return [
            _region(class_names.get(int(x[0]), f"class {int(x[0])}"), x[1 : 5 if keypoints else None]) for x in rows
        ]

    return from_regions(file, FORMAT, regions)


def _region(label: str, values: np.ndarray) -> Region:
    points = values[: len(values) // 2 * 2].reshape(-1, 2)  # a prediction ends in its confidence
    if len(points) < 2:
        raise ValueError("a line has too few numbers for a box.")
    if points.max() > 1.5:
        raise ValueError("its coordinates are not shares of the width and height.")
    if len(points) > 2:
        return polygon(label, points, relative=True)
    centre, size = points
    return box(label, [*(centre - size / 2), *(centre + size / 2)], relative=True)
