import os
from itertools import pairwise

import pytest

from bench.data.files.annotations import to_rle
from bench.data.sources.folders import read_source
from bench.errors import UserError
from tests.bench.data.layouts import (
    A_POINTS,
    B_POINTS,
    PHOTO,
    A,
    B,
    coco,
    coco_set,
    labelme,
    labels,
    same,
    source,
    voc_xml,
    write,
    yolo_line,
)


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
