"""COCO's JSON: polygons, run lengths and boxes."""

from collections import defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from bench.data.files.marks import Annotation, from_regions, well_formed
from bench.data.files.regions import Region, box, polygon, run_lengths, union

FORMAT = "COCO"


def fits(content: Any) -> bool:
    return isinstance(content, dict) and all(isinstance(content.get(key), list) for key in ("images", "annotations"))


def parse(file: Path, content: dict[str, Any]) -> list[Annotation]:
    """Return an annotation for each image that has any."""
    with well_formed(file, FORMAT):
        names = {_id(category["id"]): str(category["name"] or "") for category in content.get("categories") or []}
        items = defaultdict(list)
        for item in filter(lambda item: "caption" not in item, content["annotations"]):
            items[_id(item["image_id"])].append(item)
        return [
            from_regions(
                file,
                FORMAT,
                partial(_regions, items[_id(image["id"])], names),
                str(image.get("file_name") or image.get("coco_url") or image["file_name"]),
                (image.get("height"), image.get("width")),
            )
            for image in content["images"]
            if _id(image["id"]) in items
        ]


def _id(value: Any) -> str:
    return str(value).strip().removesuffix(".0")


def _regions(items: list[dict[str, Any]], names: dict[str, str]) -> list[Region]:
    return [_region(names.get(_id(item.get("category_id")), ""), item) for item in items]


def _region(label: str, item: dict[str, Any]) -> Region:
    outline = item.get("segmentation") or []
    if isinstance(outline, dict):
        return run_lengths(label, outline)
    if outline and not isinstance(outline[0], list):  # one polygon, without the list around it
        outline = [outline]
    if not any(outline):
        left, top, width, height = map(float, item["bbox"])
        return box(label, (left, top, left + width, top + height))
    parts = [part for part in outline if len(part) >= 6] or outline  # exporters leave stray points
    return union([polygon(label, part) for part in parts])
