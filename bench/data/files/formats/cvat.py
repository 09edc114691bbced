"""CVAT's own XML for images: polygons, masks, ellipses and boxes."""

import re
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from bench.data.files.marks import Annotation, from_regions
from bench.data.files.masks import WrongMaskError
from bench.data.files.regions import Region, box, ellipse, patch, polygon

FORMAT = "CVAT"


def parse(file: Path, root: Element) -> list[Annotation]:
    """Return an annotation for each image that has any."""
    return [
        from_regions(file, FORMAT, partial(_regions, x), x.get("name", ""), (x.get("height"), x.get("width")))
        for x in root.findall("image")
        if len(x)
    ]


def _regions(image: Element) -> list[Region]:
    return [_region(item.tag, item.attrib) for item in image if item.tag in ("polygon", "mask", "ellipse", "box")]


def _region(kind: str, item: dict[str, str]) -> Region:
    def numbers(*keys: str) -> list[float]:
        return [float(x) for key in keys for x in re.split("[,;]", item[key])]

    label = item["label"]
    match kind:
        case "polygon":
            return polygon(label, numbers("points"))
        case "ellipse":
            return ellipse(label, numbers("cx", "cy"), numbers("rx", "ry"), float(item.get("rotation", 0)))
        case "box":
            return box(label, numbers("xtl", "ytl", "xbr", "ybr"))
    left, top, width, height, *runs = map(int, numbers("left", "top", "width", "height", "rle"))
    if sum(runs) != width * height:
        raise WrongMaskError("has RLE counts that do not add up to the picture")
    return patch(label, np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width), left, top)
