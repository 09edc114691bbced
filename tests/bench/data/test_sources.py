import base64
import json
import os

import numpy as np
import pytest

from bench.data.files.annotations import to_rle
from bench.data.files.images import encode, write_image
from bench.data.sources.folders import read_source
from bench.errors import UserError
from tests.helpers import iou

SHAPE = 40, 60
PHOTO = np.random.default_rng(0).integers(0, 255, (*SHAPE, 3), np.uint8)


def box(left, top, right, bottom):
    mask = np.zeros(SHAPE, bool)
    mask[top:bottom, left:right] = True
    return mask, [[left, top], [right, top], [right, bottom], [left, bottom]]


(A, A_POINTS), (B, B_POINTS) = box(5, 5, 25, 20), box(35, 22, 55, 38)


def write(root, files):
    for name, content in files.items():
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            write_image(path, content)
        else:
            path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8-sig")
    return read_source(root).photos


def same(photo, *expected):
    return np.array_equal(photo.leaves(), expected)


@pytest.mark.parametrize(
    ("photo", "mask", "label", "split"),
    [
        ("images/rust/a.b_c.JPG", "masks/rust/a.b_c.png", "rust", None),
        ("锈病 é/a.jpg", "锈病 é/a_mask.png", "锈病 é", None),
        ("Valid/healthy /a.jpg", "masks/val/Healthy/a.jpg.png", "healthy", "val"),
        ("test/images/rust/a.jpg", "test/masks/rust/a.png", "rust", "test"),
        ("soy/rust/a.jpg", "masks/a.png", "soy/rust", None),
        ("a.jpg", "masks/a.png", "leaf", None),
    ],
)
def test_layouts(tmp_path, photo, mask, label, split):
    junk = dict.fromkeys(
        [".DS_Store", "._a.jpg", "Thumbs.db", "__MACOSX/a.jpg", "notes.txt", "a.txt", "x.json"], "junk"
    )
    (found,) = write(tmp_path, {photo: PHOTO, mask: A, **junk})
    assert (found.name, found.label(), found.split) == (photo, label, split)
    assert same(found, A)


def test_one_name_in_two_classes(tmp_path):
    x, y = write(tmp_path, {"images/x/a.jpg": PHOTO, "images/y/a.jpg": PHOTO, "masks/x/a.png": A, "masks/y/a.png": B})
    assert same(x, A)
    assert same(y, B)


def test_a_mask_that_could_belong_to_two_photos_is_refused(tmp_path):
    with pytest.raises(UserError, match=r"x/a\.jpg or y/a\.jpg"):
        write(tmp_path, {"x/a.jpg": PHOTO, "y/a.jpg": PHOTO, "masks/a.png": A})


def test_labelme(tmp_path):
    patch = base64.b64encode(encode(np.ones((16, 20), bool))).decode()
    shapes = [
        {"label": "rust", "shape_type": "polygon", "points": A_POINTS},
        {"label": "Rust ", "shape_type": "rectangle", "points": [[25, 20], [5, 5]]},
        {"label": "rust", "shape_type": "mask", "points": [[35, 22], [54, 37]], "mask": patch},
        {"label": "healthy", "shape_type": "circle", "points": [[30, 20], [42, 20]]},
        {"label": "tip", "shape_type": "point", "points": [[1, 1]]},
    ]
    (photo,) = write(tmp_path, {"img/a.jpg": PHOTO, "json/1.json": {"shapes": shapes, "imagePath": "..\\img\\a.jpg"}})
    *exact, circle = photo.leaves()
    assert np.array_equal(exact, [A, A, B])
    assert iou(circle, np.hypot(*(np.mgrid[:40, :60] - np.array([19.5, 29.5])[:, None, None])) < 12) > 0.95
    assert [photo.label(leaf) for leaf in range(4)] == ["rust", "rust", "rust", "healthy"]


def coco(*outlines, size=SHAPE):
    return {
        "images": [{"id": 7, "file_name": "a.jpg", "height": size[0], "width": size[1]}],
        "annotations": [{"image_id": 7, "category_id": 1, "segmentation": x} for x in outlines],
        "categories": [{"id": 1, "name": "rust"}],
    }


def test_coco_polygons_and_both_kinds_of_rle(tmp_path):
    edges = np.flatnonzero(np.diff(B.T.ravel())) + 1
    plain = {"size": SHAPE, "counts": np.diff([0, *edges, B.size]).tolist()}
    file = coco([np.ravel(A_POINTS).tolist()], to_rle(B), plain)
    other, photo = write(tmp_path, {"test/a.jpg": PHOTO, "train/a.jpg": PHOTO, "train/_annotations.coco.json": file})
    assert same(photo, A, B, B)
    assert (photo.label(), other.annotation) == ("rust", None)


def test_yolo(tmp_path):
    lines = "\r\n".join("1 " + " ".join(map(str, np.divide(x, [60, 40]).ravel())) for x in (A_POINTS, B_POINTS))
    (photo,) = write(
        tmp_path, {"images/train/a.jpg": PHOTO, "labels/train/a.txt": lines, "data.yaml": "names: [x, rust]"}
    )
    assert same(photo, A, B)
    assert photo.label() == "rust"


@pytest.mark.parametrize(
    "outlines",
    [
        {},
        {"label/annotations.json": coco(to_rle(A), to_rle(B))},
        {
            "label/a.json": [
                {"name": "rust", "labelIdx": 1, "color": [1, 2, 3], "points": x} for x in (A_POINTS, B_POINTS)
            ]
        },
    ],
)
def test_eiseg(tmp_path, outlines):
    numbers = np.dstack([A + 2 * B] * 3).astype(np.uint8)
    pictures = {"a.jpg": PHOTO, "label/a.png": numbers, "label/a_pseudo.png": PHOTO, "label/a_cutout.png": PHOTO}
    (photo,) = write(tmp_path, pictures | outlines)
    assert same(photo, A, B)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("masks/a.png", np.zeros(SHAPE, bool), r"a\.png.*a\.jpg.* empty"),
        ("masks/a.png", np.ones(SHAPE, bool), r"a\.png covers everything.*a\.jpg"),
        ("masks/a.png", A.T.copy(), r"a\.png has another shape.*a\.jpg.*40×60 against 60×40"),
        ("coco.json", coco([[1, 1, 9, 1, 9, 9]], size=(60, 40)), "another shape"),
        ("coco.json", coco([[1, 1, 9, None, 9, 9]]), "not a number"),
        ("coco.json", coco([]), "boxes, not outlines"),
        ("labels/a.txt", "0 0.5 0.5 0.2 0.2", "boxes, not outlines"),
        ("a.json", '{"shapes": [', "not valid JSON"),
        ("a.json", {"shapes": [{"label": "x"}]}, "'points' is missing"),
    ],
)
def test_a_bad_annotation_is_an_error_that_names_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        write(tmp_path, {"a.jpg": PHOTO, name: content})[0].leaves()


def test_a_class_that_cannot_be_read_is_named(tmp_path, monkeypatch):
    write(tmp_path, {"rust/a.jpg": PHOTO, "scab/a.CR2": "raw", "blight/a.jpg": PHOTO})
    assert "scab" in read_source(tmp_path).notes[0]

    def scandir(path, scandir=os.scandir):  # file modes do not bind root
        if str(path).endswith("blight"):
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch, pytest.raises(UserError, match="blight cannot be read: Permission denied"):
        patch.setattr(os, "scandir", scandir)
        read_source(tmp_path)
    (tmp_path / "mildew").symlink_to(tmp_path / "unplugged")
    with pytest.raises(UserError, match="mildew is a link"):
        read_source(tmp_path)
