import pytest

from tests.bench.data.layouts import (
    A_POINTS,
    PHOTO,
    TWO,
    coco_set,
    labels,
    source,
    splits,
    voc_xml,
    yolo_line,
)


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
