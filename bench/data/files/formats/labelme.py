"""Labelme's JSON, which X-AnyLabeling writes too, and EISeg's."""

import base64
import io
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.files.marks import Annotation, from_regions
from bench.data.files.masks import read_mask
from bench.data.files.regions import Region, box, ellipse, patch, polygon, union

FORMAT, EISEG = "Labelme", "EISeg"

_NO_AREA = {"point", "points", "line", "linestrip"}
_BOXES = {"rectangle", "oriented_rectangle", "rotation"}


def fits(content: Any) -> bool:
    return isinstance(content, dict) and isinstance(content.get("shapes"), list)


def fits_eiseg(content: Any) -> bool:
    return isinstance(content, list) and bool(content) and isinstance(content[0], dict) and "points" in content[0]


def has_outlines(content: dict[str, Any]) -> bool:
    return any(isinstance(x, dict) and str(x.get("shape_type")) not in _NO_AREA | _BOXES for x in content["shapes"])


def parse(file: Path, content: dict[str, Any], *, boxes: bool = False) -> Annotation:
    """Read every shape that has an area. A rectangle is a leaf's outline or, given `boxes`, a box around it."""

    def regions() -> list[Region]:
        groups = defaultdict(list)  # the shapes of one group and label are one leaf
        for number, item in enumerate(content["shapes"]):
            if item.get("shape_type") not in _NO_AREA:
                region = replace(_region(item), is_box=boxes)
                groups[number if item.get("group_id") in (None, "") else (item["group_id"], region.label)].append(
                    region
                )
        return [union(parts) for parts in groups.values()]

    size = content.get("imageHeight"), content.get("imageWidth")
    return from_regions(file, FORMAT, regions, str(content.get("imagePath") or "") or None, size)


def parse_eiseg(file: Path, content: list[dict[str, Any]]) -> Annotation:
    return from_regions(file, EISEG, lambda: [polygon(str(x.get("name") or ""), x["points"]) for x in content])


def _region(item: dict[str, Any]) -> Region:
    label, points = str(item.get("label") or ""), np.asarray(item["points"], float)
    match item.get("shape_type"):
        case "rectangle":
            return box(label, [*points.min(0), *points.max(0)])
        case "circle":
            return ellipse(label, points[0], [np.linalg.norm(points[1] - points[0])] * 2)
        case "mask":
            return patch(label, read_mask(io.BytesIO(base64.b64decode(item["mask"]))), *map(int, points.min(0)))
    return polygon(label, points)
