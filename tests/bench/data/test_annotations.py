import base64

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bench.data.files.annotations import to_rle
from bench.data.files.images import encode
from bench.data.files.regions import run_lengths
from bench.data.sources.folders import read_source
from bench.errors import UserError
from tests.bench.data.layouts import (
    A_POINTS,
    B_POINTS,
    PHOTO,
    SHAPE,
    TWO,
    A,
    B,
    box,
    coco,
    labelme,
    same,
    source,
    voc_xml,
    write,
    yolo_line,
)
from tests.helpers import iou

SPOT, SPOT_POINTS = box(10, 8, 13, 11)
CLASSES = 2 * A + B + SPOT + 255 * box(0, 0, 60, 2)[0]
LABEL_MAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nrust:0,128,0::\nhealthy:128,0,0::\nlesion:9,9,9::"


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
        ("masks/a.png", ~A, r"a\.png is black on white.*a\.jpg"),
        ("masks/a.png", PHOTO, r"a\.png is a photo.*a\.jpg"),
        ("masks/a.png", np.dstack([PHOTO[..., 0]] * 3) // 2 + 60, r"a\.png is a photo.*a\.jpg"),
        ("coco.json", coco({"size": SHAPE, "counts": [100, 50]}), r"coco\.json has RLE counts.*150 of 2400"),
        ("coco.json", coco(to_rle(A[:, :40].copy()) | {"size": SHAPE}), "RLE counts.*1600 of 2400"),
        ("coco.json", coco([]), "'bbox' is missing"),
        ("labels/a.txt", "0 5 5 20 20", "not shares"),
        ("a.xml", "<annotation><object>", "not valid XML"),
        ("a.json", '{"shapes": [', "not valid JSON"),
        ("a.json", {"shapes": [{"label": "x"}]}, "'points' is missing"),
    ],
)
def test_a_bad_annotation_is_an_error_that_names_its_cause(tmp_path, name, content, cause):
    with pytest.raises(UserError, match=cause):
        write(tmp_path, {"a.jpg": PHOTO, name: content})[0].leaves()


def indexed(numbers):
    image = Image.fromarray(numbers.astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 9, 9, 9] + [224, 224, 192] * 252)
    return image


@pytest.mark.parametrize(
    "files",
    [
        {"SegmentationClass/a.png": indexed(CLASSES), "labelmap.txt": LABEL_MAP},
        {
            "SegmentationClass/a.png": indexed(CLASSES).convert("RGB"),
            "SegmentationObject/a.png": indexed(A + 2 * B + 2 * SPOT),
            "Annotations/a.xml": voc_xml(("rust", A_POINTS)),
            "labelmap.txt": LABEL_MAP,
        },
        {
            "SegmentationClass/a.png": indexed(CLASSES),
            **{f"JPEGImages/{x}.jpg": PHOTO for x in TWO.values()},
            **{f"SegmentationClass/{x}.png": indexed(n * A) for n, x in enumerate(TWO.values(), 1)},
            **{f"Annotations/{x}.xml": voc_xml((x, A_POINTS)) for x in TWO.values()},
        },
        {
            "SegmentationClassPNG/a.png": indexed(CLASSES),
            "SegmentationClassVisualization/a.jpg": PHOTO,
            "class_names.txt": "_background_\nhealthy\nrust\nspot",
        },
        {
            "JPEGImages/a_mask.png": Image.fromarray(CLASSES.astype(np.uint8)),
            "JPEGImages/_classes.csv": "Pixel Value, Class\n0, background\n1, healthy\n2, rust\n3, lesion",
        },
    ],
)
def test_pictures_of_classes(tmp_path, files):
    found = source(tmp_path, {"JPEGImages/a.jpg": PHOTO} | files)
    photo = found.photos[0]
    leaves = {photo.label(n): leaf for n, leaf in enumerate(photo.leaves())}
    assert (found.layout, found.notes) == ("Pascal VOC", [])
    assert np.array_equal([leaves.pop("rust"), leaves.pop("healthy"), *leaves.values()], [A, B])
    assert np.array_equal(photo.lesions_in(A), SPOT)


def test_cvat_xml(tmp_path):
    shapes = '<polygon label="rust" points="5,5;25,5;25,20;5,20"/><points label="tip" points="1,1"/>'
    shapes += '<mask label="healthy" rle="0, 320" left="35" top="22" width="20" height="16"/>'
    xml = f'<annotations><image name="a.jpg" width="60" height="40">{shapes}</image></annotations>'
    (photo,) = write(tmp_path, {"images/a.jpg": PHOTO, "annotations.xml": xml})
    assert same(photo, A, B)
    assert photo.label(1) == "healthy"


@pytest.mark.parametrize(
    "files",
    [
        {"a.xml": voc_xml(("rust", A_POINTS), ("spot", SPOT_POINTS), ("healthy", B_POINTS))},
        {"a.json": labelme(("rust", A_POINTS[::2]), ("x", SPOT_POINTS), ("healthy", B_POINTS), kind="rectangle")},
        {
            "a.txt": yolo_line(1, [[15, 12.5], [20, 15]])
            + yolo_line(1, [[11.5, 9.5], [3, 3]])
            + yolo_line(0, [[45, 30], [20, 16]]).replace("\n", " 0.9"),
            "classes.txt": "healthy\nrust",
        },
        {
            "boxes.csv": "filename,class,xmin,ymin,xmax,ymax\na.jpg,rust,5,5,25,20\n"
            "a.jpg,lesion,10,8,13,11\na.jpg,healthy,35,22,55,38"
        },
    ],
)
def test_boxes_keep_their_labels_and_a_small_one_inside_is_a_lesion(tmp_path, files):
    (photo,) = write(tmp_path, {"a.jpg": PHOTO} | files)
    edges = [np.multiply([x.left, x.top, x.right, x.bottom], [60, 40] * 2).round().tolist() for x in photo.boxes]
    assert (edges, [x.label for x in photo.boxes]) == ([[5, 5, 25, 20], [35, 22, 55, 38]], ["rust", "healthy"])
    assert photo.annotation is None
    assert np.array_equal(photo.lesions_in(A), SPOT)
    assert read_source(tmp_path, annotated=False).photos[0].boxes == photo.boxes


@pytest.mark.parametrize(
    ("leaf", "spot", "label"),
    [("leaf", "spot", "leaf"), ("Leaf_1", "rust", "rust"), ("leaf", "Rust Lesion", "Rust"), ("leaf spot",) * 3],
)
def test_a_shape_inside_a_leaf_is_its_lesion(tmp_path, leaf, spot, label):
    shapes = labelme((spot, SPOT_POINTS), (leaf, A_POINTS), ("leaf", B_POINTS))
    shapes["shapes"][2]["shape_type"] = "oriented_rectangle"
    (photo,) = write(tmp_path, {"a.jpg": PHOTO, "a.json": shapes})
    assert same(photo, A, B)
    assert np.array_equal(photo.lesions_in(A), SPOT)
    assert (photo.label(0), photo.label(1), photo.lesions_in(B)) == (label, "leaf", None)


def test_a_box_names_the_class_of_a_mask_picture(tmp_path):
    (photo,) = write(tmp_path, {"a.jpg": PHOTO, "a.xml": voc_xml(("rust", A_POINTS)), "masks/a.png": A})
    assert (photo.label(), photo.boxes) == ("rust", ())
    assert same(photo, A)


def test_a_leaf_in_the_corner_of_anothers_box_is_a_leaf(tmp_path):
    (photo,) = write(tmp_path, {"a.jpg": PHOTO, "a.xml": voc_xml(("rust", box(0, 0, 60, 40)[1]), ("rust", A_POINTS))})
    assert (len(photo.boxes), photo.lesions) == (2, None)


@given(st.integers(0, 2**32), st.floats(0.001, 0.999))
def test_compressed_run_lengths_give_the_mask_back(seed, share):
    mask = np.random.default_rng(seed).random(SHAPE) < share
    assert np.array_equal(run_lengths("", to_rle(mask)).mask(SHAPE), mask)


def test_a_size_from_before_exif_rotation_is_named(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(np.rot90(PHOTO)).save(tmp_path / "a.jpg", exif=exif)
    (photo,) = write(tmp_path, {"x.json": coco([[1, 1, 9, 1, 9, 9]], size=(60, 40))})
    with pytest.raises(UserError, match=r"x\.json.*before EXIF rotation.*a\.jpg"):
        photo.leaves()
