"""Tiny data sets, in any layout."""

import json

import numpy as np
from PIL import Image

from bench.data.files.images import write_image
from bench.data.sources.folders import read_source

TWO = {"a": "healthy", "b": "rust"}  # two photos, and their classes
SHAPE = 40, 60
PHOTO = np.random.default_rng(0).integers(0, 255, (*SHAPE, 3), np.uint8)


def box(left, top, right, bottom):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask, [[left, top], [right, top], [right, bottom], [left, bottom]]


(A, A_POINTS), (B, B_POINTS) = box(5, 5, 25, 20), box(35, 22, 55, 38)


def source(root, files, **options):
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            write_image(path, content)
        elif isinstance(content, Image.Image):
            content.save(path)
        elif isinstance(content, bytes):
            path.write_bytes(content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8-sig")
    return read_source(root, **options)


def write(root, files):
    return source(root, files).photos


def labels(found):
    return {photo.path.stem: photo.label() for photo in found.photos if not photo.set_aside}


def splits(found):
    return {photo.path.stem: photo.split for photo in found.photos}


def same(photo, *expected):
    return np.array_equal(photo.leaves(), expected)


def coco(*outlines, size=SHAPE):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "height": size[0], "width": size[1]}],
        "annotations": [{"image_id": 7, "category_id": 1, "segmentation": x} for x in outlines],
        "categories": [{"id": 1, "name": "rust"}],
    }


def coco_set(classes, **shape):
    """One shape on each photo, given as its file name -> its class."""
    names, shape = sorted(set(classes.values())), shape or {"segmentation": [np.ravel(A_POINTS).tolist()]}
    return {
        "images": [{"id": n, "file_name": name} for n, name in enumerate(classes)],
        "annotations": [
            {"image_id": n, "category_id": names.index(x), **shape} for n, x in enumerate(classes.values())
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(names)],
    }


def labelme(*shapes, kind="polygon"):
    return {"shapes": [{"label": label, "points": points, "shape_type": kind} for label, points in shapes]}


def yolo_line(number, points):
    return f"{number} " + " ".join(map(str, np.divide(points, SHAPE[::-1]).ravel())) + "\n"


def voc_xml(*objects):
    item = (
        "<object><name>{}</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox></object>"
    )
    items = "".join(item.format(label, *points[0], *points[2]) for label, points in objects)
    return f"<annotation><filename>old name.jpg</filename><size><width>0</width></size>{items}</annotation>"
