import pytest

from bench.data.sources.folders import read_source
from bench.errors import UserError
from tests.bench.data.layouts import PHOTO, A, coco_set, labels, same, source, splits

PHOTOS = {f"train_images/{stem}.jpg": PHOTO for stem in ("001", "002", "003", "004")}
CLASSES = {"001": "healthy", "002": "rust", "003": "rust", "004": "healthy"}
NUMBERS = "image_id,label\n001.jpg,0\n002.jpg,1\n003.jpg,1.0\n004.jpg,0"


def rows(header, row):
    return header + "".join(row.format(x, y, int(x), int(y == "rust"), int(y != "rust")) for x, y in CLASSES.items())


@pytest.mark.parametrize(
    "files",
    [
        {"train.csv": rows("image_id,label\n", "{}.jpg,{}\n")},
        {"x.CSV": rows("Field survey;;\r\n\r\nNo;Disease Name;File\r\n", "{2}; {1} ;train_images\\{0}.JPG\r\n;;\r\n")},
        {"labels.tsv": rows("crop\tid\tClass\n", "bean\t{2}\t{1}\n")},
        {"labels.csv": rows("", "{}.jpg,{}\n")},
        {"daftar.csv": rows("berkas,penyakit\n", "{}.jpg,{}\n")},
        {"train.csv": rows("image,label,class_name\n", "{0},{3},{1}\n")},
        {"train_images/_classes.csv": rows("filename, rust, healthy\n", "{0}.jpg, {3}, {4}\n")},
        {"train_images/metadata.jsonl": rows("", '{{"file_name": "{}.jpg", "labels": ["{}"]}}\n')},
        {"annotations.json": [{"disease_class": y, "image_id": f"{x}.jpg"} for x, y in CLASSES.items()]},
        {"gt.json": {f"{x}.jpg": y for x, y in CLASSES.items()}},
        {"train.csv": "id,healthy,rust\n001,1e0,n/a\n002,,TRUE\n003,0,1.0\n004,1,0"},
        {"train.csv": "id,label\n001,healthy\n002,rust\n003,Rust.\n004,\uff48ealthy"},
        {"train.csv": NUMBERS, "label_num_to_disease_map.json": {"0": "healthy", "1": "rust"}},
        {"train.csv": NUMBERS, "classes.txt": "healthy\nrust", "sample_submission.csv": "image_id,label\n001.jpg,1"},
    ],
)
def test_classes_come_from_a_table(tmp_path, files):
    found = source(tmp_path, PHOTOS | files)
    assert (labels(found), found.layout, found.notes) == (CLASSES, "label table", [])


def test_the_split_comes_from_a_column_or_the_tables_name(tmp_path):
    files = {f"images/{stem}.jpg": PHOTO for stem in "abc"} | {"valid.csv": "file,label\nc.jpg,x"}
    found = source(tmp_path, files | {"all.csv": "file,Split,label\na.jpg,Training,x\nb.jpg,test,NO"})
    assert (splits(found), labels(found)["b"]) == ({"a": "train", "b": "test", "c": "val"}, "NO")


def test_photos_with_no_class_or_several_are_set_aside(tmp_path):
    table = "id,label\n001.jpg,a\n002.jpg,a\n002.jpg,b\n003.jpg,N/A\ngone.jpg,a"
    found = source(tmp_path, PHOTOS | {"test_images/001.jpg": PHOTO, "train.csv": table})
    assert [x.name for x in found.photos if not x.set_aside] == ["train_images/001.jpg"]
    assert found.notes == ["train.csv names photos that are not here: gone.jpg."]


def test_a_table_gives_the_classes_and_annotations_the_masks(tmp_path):
    outlines = coco_set({f"{stem}.jpg": "leaf" for stem in CLASSES})
    found = source(tmp_path, PHOTOS | {"train.csv": NUMBERS, "x.json": outlines})
    assert (found.layout, set(labels(found).values())) == ("COCO and label table", {"0", "1"})
    assert same(found.photos[0], A)


def test_a_table_that_contradicts_the_class_folders_is_named(tmp_path):
    files = {f"{label}/{stem}.jpg": PHOTO for stem, label in CLASSES.items()}
    assert labels(source(tmp_path, files | {"train.csv": NUMBERS})) == CLASSES
    found = source(tmp_path, {"train.csv": "file,condition\n001,sunny\n002,sunny\n003,rain\n004,rain"})
    assert (labels(found), found.layout, len(found.notes)) == (CLASSES, "class folders", 1)
    with pytest.raises(UserError, match="--layout folders or --layout table"):
        source(tmp_path, {"train.csv": NUMBERS.replace("004.jpg,0", "004.jpg,1")})
    assert labels(read_source(tmp_path, layout="folders")) == CLASSES
    assert labels(read_source(tmp_path, layout="table"))["004"] == "1"


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named(tmp_path, encoding):
    with pytest.raises(UserError, match=r"train\.csv is not UTF-8"):
        source(tmp_path, PHOTOS | {"train.csv": "id,label\n001.jpg,tizón".encode(encoding)})


def test_a_broken_line_is_named(tmp_path):
    with pytest.raises(UserError, match=r"metadata\.jsonl cannot be read: line 2"):
        source(tmp_path, PHOTOS | {"metadata.jsonl": '{"file_name": "001.jpg", "label": "a"}\n{"file'})
