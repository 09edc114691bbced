import base64
import os
from itertools import pairwise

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
    A,
    B,
    box,
    coco,
    coco_set,
    labelme,
    labels,
    same,
    source,
    splits,
    voc_xml,
    write,
    yolo_line,
)
from tests.helpers import iou


@pytest.mark.parametrize(
    ("photo", "mask", "label", "split"),
    [
        ("images/rust/a.b_c.JPG", "masks/rust/a.b_c.png", "rust", None),
        ("锈病 é/a.jpg", "锈病 é/a_mask.png", "锈病 é", None),
        ("Valid/healthy /a.jpg", "masks/val/Healthy/a.jpg.png", "healthy", "val"),
        ("test/images/rust/a.jpg", "test/masks/rust/a.png", "rust", "test"),
        ("soy/rust/a.jpg", "masks/a.png", "soy/rust", None),
        ("a.jpg", "masks/a.png", "leaf", None),
        ("Train Set/rust/a.jpg", "train_masks/rust/a.png", "rust", "train"),
        ("data/val_images/a.jpg", "data/val_labels/a.png", "leaf", "val"),
        ("img/rust/a.jpg", "GroundTruth/rust/a_gt.png", "rust", None),
        ("rust/a.jpg", "rust_masks/mask_a.png", "rust", None),
        ("dev/label 1/a.jpg", "leaf_masks/a.png", "label 1", "val"),
        ("raw/color/Corn___rust/a b.JPG", "raw/segmented/Corn___rust/a b_final_masked.png", "Corn___rust", None),
        ("segmented/rust/a.jpg", "segmented/rust/a_seg.png", "segmented/rust", None),
        ("img_dir/val/a.jpg", "ann_dir/val/a.png", "leaf", "val"),
        ("trainB/a.jpg", "trainB_mask/a.png", "B", "train"),
        ("healthy2rust/test_A/a.jpg", "healthy2rust/test_A_seg/a.png", "A", "test"),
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


SPOT, SPOT_POINTS = box(10, 8, 13, 11)
TWO = {"a": "healthy", "b": "rust"}


@pytest.mark.parametrize(
    ("folders", "file", "name", "split"),
    [
        (["images/default"] * 2, "annotations/instances_default.json", "{}.jpg", None),
        (["images/north", "images/south"], "annotations/all.json", "{}.jpg", None),
        (["val2014"] * 2, "annotations/instances_val2014.json", "{}.jpg", "val"),
        (["images"] * 2, "test.json", "C:\\work\\{}.JPEG", "test"),
        (["Field trip"] * 2, "export.json", "https://example.org/p%2F12%2F{}.jpg?token=a.b", None),
        (["images"] * 2, "result.json", "/data/upload/1/9f3a77c1-{}.jpg", None),
    ],
)
def test_coco_names_the_classes_where_folders_do_not(tmp_path, folders, file, name, split):
    files = {f"{folder}/{stem}.jpg": PHOTO for folder, stem in zip(folders, TWO, strict=True)}
    found = source(tmp_path, files | {file: coco_set({name.format(x): y for x, y in TWO.items()})})
    assert (labels(found), set(splits(found).values()), found.notes) == (TWO, {split}, [])
    assert (found.layout, found.classes_from) == ("COCO", file)


def test_annotations_find_their_photos_from_any_folder(tmp_path):
    files = {f"images/{x}/1.jpg": PHOTO for x in TWO}
    found = source(
        tmp_path / "1", files | {f"annotations/instances_{x}.json": coco_set({"1.jpg": y}) for x, y in TWO.items()}
    )
    assert [x.label() for x in found.photos] == ["healthy", "rust"]
    files = {f"Bilder/{x}.jpg": PHOTO for x in TWO} | {f"xmls/{x}.xml": voc_xml((y, A_POINTS)) for x, y in TWO.items()}
    assert labels(source(tmp_path / "2", files)) == TWO


def test_class_folders_outrank_the_names_of_shapes_and_a_subset_is_no_class(tmp_path):
    files = {"healthy/a.jpg": PHOTO, "rust/b.jpg": PHOTO, "x.json": coco_set({"a.jpg": "h", "b.jpg": "r"})}
    assert labels(source(tmp_path / "1", files)) == TWO
    files = {"images/june/a.jpg": PHOTO, "annotations/instances_june.json": coco_set({"a.jpg": "rust"})}
    assert labels(source(tmp_path / "2", files)) == {"a": "rust"}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("classes.txt", "healthy\r\nrust\r\n\r\n"),
        ("labels/classes.txt", "healthy\nrust"),
        ("obj.names", "healthy\nrust"),
        ("labels.txt", "1 rust\n0 healthy"),
        ("configs/My Beans.yml", "nc: 2\nnames:\n  1: rust\n  0: healthy"),
        ("label_map.json", {"rust": 1, "healthy": 0}),
    ],
)
def test_yolo_class_names_come_from_a_file_of_any_kind(tmp_path, name, content):
    files = {f"obj_train_data/{x}.jpg": PHOTO for x in TWO} | {"train.txt": "data/obj_train_data/a.jpg"}
    files |= {f"obj_train_data/{x}.txt": yolo_line(n, A_POINTS) for n, x in enumerate(TWO)}
    found = source(tmp_path, files | {name: content})
    assert (labels(found), found.classes_from, found.notes) == (TWO, name, [])
    assert splits(found) == {"a": "train", "b": "train"}


def test_the_split_comes_from_a_yaml_file_or_from_lists(tmp_path):
    files = {"images/may/a.jpg": PHOTO, "images/june/b.jpg": PHOTO, "labels/may/a.txt": yolo_line(0, A_POINTS)}
    files |= {
        "labels/june/b.txt": yolo_line(0, A_POINTS),
        "x.yaml": "train: ../images/may\ntest: [images/june]\nnames: [no]",
    }
    found = source(tmp_path / "1", files)
    assert (splits(found), set(labels(found).values())) == ({"a": "train", "b": "test"}, {"no"})
    files = {"JPEGImages/a.jpg": PHOTO, "JPEGImages/b c.jpg": PHOTO, "ImageSets/Main/trainval.txt": "a\nb c"}
    found = source(tmp_path / "2", files | {"ImageSets/Main/val.txt": "b c\n", "train_list.txt": "JPEGImages/a.jpg 3"})
    assert splits(found) == {"a": "train", "b c": "val"}


def indexed(numbers):
    image = Image.fromarray(numbers.astype(np.uint8))
    image.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0, 9, 9, 9] + [224, 224, 192] * 252)
    return image


CLASSES = 2 * A + B + SPOT + 255 * box(0, 0, 60, 2)[0]
LABEL_MAP = "# label:color_rgb:parts:actions\nbackground:0,0,0::\nrust:0,128,0::\nhealthy:128,0,0::\nlesion:9,9,9::"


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


def test_two_layouts_are_named_and_the_user_settles_it(tmp_path):
    files = {"images/a.jpg": PHOTO, "labels/a.txt": yolo_line(0, B_POINTS), "x.json": coco(to_rle(A))}
    with pytest.raises(UserError, match=r"COCO and YOLO.*--layout coco or --layout yolo"):
        source(tmp_path, files)
    assert same(read_source(tmp_path, layout="COCO").photos[0], A)
    assert same(read_source(tmp_path, layout="yolo").photos[0], B)
    assert read_source(tmp_path, layout="folders").photos[0].annotation is None
    with pytest.raises(UserError, match="do not have the layout voc"):
        read_source(tmp_path, layout="Pascal VOC")
    with pytest.raises(UserError, match="Did you mean 'yolo'"):
        read_source(tmp_path, layout="yollo")


def test_two_formats_on_different_photos_are_both_read(tmp_path):
    found = source(
        tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "x.json": coco(to_rle(A)), "b.json": labelme(("x", B_POINTS))}
    )
    assert (found.layout, labels(found)) == ("COCO and Labelme", {"a": "rust", "b": "x"})


@pytest.mark.parametrize(
    "files",
    [
        {"other.json": coco_set({"z.jpg": "rust"})},
        {"some.json": coco_set({"a.jpg": "rust", "z.jpg": "rust"})},
        {"z.json": labelme(("leaf", A_POINTS))},
        {"labels/z.txt": yolo_line(0, A_POINTS)},
        {"Annotations/z.xml": voc_xml()},
        {"annotations/via.json": {"_via_img_metadata": {}}},
        {f"masks/z{n}.png": A for n in range(9)},
        {"train.csv": "id,label\nz.jpg,rust"},
        {"labels.xlsx": "PK"},
        {"grayscale/a.jpg": PHOTO},
    ],
)
def test_what_is_passed_over_is_named_once(tmp_path, files):
    found = source(tmp_path, {"color/a.jpg": PHOTO} | files)
    assert len(found.notes) == len(found.photos) == 1
    assert next(iter(files)) in found.notes[0]


def test_bystanders_are_passed_over(tmp_path):
    laughs = "a: &a [x, x]\n" + "".join(f"{y}: &{y} [{f'*{x}, ' * 9}]\n" for x, y in pairwise("abcdefghijkl"))
    files = {
        "deep.json": "[" * 5000,
        "big.json": "[" * 2**21,
        "dataset.yaml": "title: x",
        "x.yaml": laughs + "names: *l",
    }
    files |= {
        "results.csv": "epoch,loss\n1,0.5",
        "empty.csv": "",
        "page.xml": "<html",
        "deep.yml": "names: " + "[" * 900,
    }
    found = source(tmp_path, {"a.jpg": PHOTO, "labels/a.txt": yolo_line(0, A_POINTS)} | files)
    assert (labels(found), found.notes) == ({"a": "class 0"}, [])


def test_photos_without_shapes_or_a_class_are_set_aside(tmp_path):
    files = {f"{x}.jpg": PHOTO for x in ("rust/a", "rust/b", "rust/c", "test_images/d")}
    found = source(
        tmp_path, files | {"rust/a.json": labelme(), "rust/b.txt": "\n", "rust/c.txt": yolo_line(0, A_POINTS)}
    )
    assert [x.set_aside.split()[-1:] for x in found.photos] == [["shapes"], ["shapes"], [], ["class"]]
