"""The Hub's way to give boxes: `objects`, in a record of `metadata.jsonl` or a row of Parquet."""

import math
import re
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from bench.data.files.regions import Shape

COLUMN = "objects"
OVERRUN = 1.05  # a box may be drawn this far beyond its photo

type Record = dict[str, Any]


class Object(NamedTuple):
    category: Any
    bbox: list[float]


def category_key(keys: Iterable[str]) -> str | None:
    return next((key for key in keys if re.match("(?i)categor|label|class", key)), None)


def objects_in(record: Record) -> list[Object]:
    """Read a list of objects, or a list for each of their fields."""
    items = record.get(COLUMN) or []
    try:
        if isinstance(items, dict):
            fields = {key: values for key, values in items.items() if isinstance(values, list) and values}
            items = [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]
        return [_object(item) for item in items]
    except (TypeError, ValueError):
        return [Object(None, [math.nan] * 4)]  # which sets its photo aside


def _object(item: Record) -> Object:
    left, top, third, fourth = map(float, next((item[key] for key in item if re.match("(?i)b?box", key)), ()))
    return Object(item[key] if (key := category_key(item)) else None, [left, top, third, fourth])


def box_records(records: list[Record], shape_of: Callable[[Record], Shape | None]) -> list[Record]:
    """Make a record for each box, with its class and its edges.

    The Hub documents a box as left, top, width and height, but some sets give two corners. They are known by boxes
    that would otherwise overrun their photos.
    """
    found = [(record, x) for record in records for x in objects_in(record)]
    if found and not any(max(x.bbox) > 1 for _, x in found):
        raise ValueError("no object has a `bbox` of four numbers in pixels")
    may_be_corners = not any(x.bbox[0] > x.bbox[2] or x.bbox[1] > x.bbox[3] for _, x in found)
    are_corners = may_be_corners and any(_overruns(x.bbox, shape_of(record)) for record, x in found)
    boxes = []
    for record, (category, (left, top, third, fourth)) in found:
        right, bottom = (third, fourth) if are_corners else (left + third, top + fourth)
        label = "leaf" if category is None else category
        boxes.append(record | {"label": label, "xmin": left, "ymin": top, "xmax": right, "ymax": bottom})
    return boxes


def _overruns(bbox: list[float], shape: Shape | None) -> bool:
    left, top, width, height = bbox
    return shape is not None and (top + height > OVERRUN * shape[0] or left + width > OVERRUN * shape[1])
