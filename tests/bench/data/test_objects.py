"""Boxes as the Hub gives them."""

import json

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest

from bench.data.files.images import encode
from bench.data.sources.folders import read_source
from bench.errors import UserError
from tests.bench.data.layouts import PHOTO, labels, source

CORNERS = [[5, 5, 25, 20], [35, 22, 55, 38]]
SIZES = [[5, 5, 20, 15], [35, 22, 20, 16]]
NAMES = {"_type": "ClassLabel", "names": ["healthy", "rust"]}


def lines(**objects):
    return "\n".join(json.dumps({"file_name": f"{stem}.jpg", "objects": x}) for stem, x in objects.items())


def boxes(photo):
    return [
        (x.label, np.multiply([x.left, x.top, x.right, x.bottom], [60, 40] * 2).round().tolist()) for x in photo.boxes
    ]


@pytest.mark.parametrize(
    "objects",
    [
        {"bbox": SIZES, "categories": [1, 0]},
        {"id": [7, 8], "bbox": CORNERS, "category": ["rust", "healthy"]},
        [{"category_id": n, "bbox": x} for n, x in zip((1, 0), SIZES, strict=True)],
    ],
)
def test_boxes_are_read_from_metadata(tmp_path, objects):
    files = {"train/a.jpg": PHOTO, "train/metadata.jsonl": lines(a=objects), "classes.txt": "healthy\nrust"}
    found = source(tmp_path, files)
    assert (boxes(found.photos[0]), found.notes) == ([("rust", CORNERS[0]), ("healthy", CORNERS[1])], [])


def test_a_box_that_fits_both_ways_has_a_width_and_height(tmp_path):
    found = source(tmp_path, {"a.jpg": PHOTO, "metadata.jsonl": lines(a={"bbox": [[5, 5, 56, 30]]})})
    assert [edges for _, edges in boxes(found.photos[0])] == [[5, 5, 60, 35]]


def test_a_photos_own_label_outranks_its_boxes(tmp_path):
    record = {"file_name": "a.jpg", "label": "rust", "objects": {"bbox": SIZES, "category": ["leaf"] * 2}}
    found = source(tmp_path, {"a.jpg": PHOTO, "metadata.jsonl": json.dumps(record)})
    assert (labels(found), len(found.photos[0].boxes)) == ({"a": "rust"}, 2)


@pytest.mark.parametrize("bad", [{"bbox": [[1, 2, 3]]}, {"bbox": SIZES, "category": [0]}, "leaf", [None]])
def test_a_bad_box_concerns_only_its_photo(tmp_path, bad):
    table = lines(a={"bbox": CORNERS, "category": ["rust"] * 2}, b=bad)
    good, other = source(tmp_path, {"a.jpg": PHOTO, "b.jpg": PHOTO, "metadata.jsonl": table}).photos
    assert boxes(good) == [("rust", x) for x in CORNERS]
    with pytest.raises(UserError, match="not a number"):
        other.leaves()


def test_boxes_that_are_not_in_pixels_are_named(tmp_path):
    found = source(tmp_path, {"a.jpg": PHOTO, "metadata.jsonl": lines(a={"bbox": [[0.5, 0.5, 0.2, 0.2]]})})
    assert found.notes == ["Passed over the boxes in metadata.jsonl: no object has a `bbox` of four numbers in pixels."]


@pytest.mark.parametrize(
    ("feature", "objects"),
    [
        ({"_type": "Sequence", "feature": {"category": NAMES}}, {"bbox": SIZES, "category": [1, 0]}),
        ({"category": {"_type": "List", "feature": NAMES}}, {"bbox": CORNERS, "category": [1, 0]}),
        ([{"label": NAMES}], [{"bbox": x, "label": n} for n, x in zip((1, 0), SIZES, strict=True)]),
    ],
)
def test_boxes_and_their_names_are_read_from_parquet(tmp_path, monkeypatch, feature, objects):
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / ".unpacked"))
    metadata = {"huggingface": json.dumps({"info": {"features": {"objects": feature}}})}
    table = pyarrow.Table.from_pylist([{"image": encode(PHOTO, ".jpg"), "objects": objects}], metadata=metadata)
    pyarrow.parquet.write_table(table, tmp_path / "test-00000-of-00001.parquet")
    found = read_source(tmp_path)
    assert boxes(found.photos[0]) == [("rust", CORNERS[0]), ("healthy", CORNERS[1])]
    assert (found.photos[0].split, found.classes_from, found.notes) == ("test", "the column `objects`", [])
