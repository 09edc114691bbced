import shutil

import numpy as np
import pytest

from bench.data.images import read_photo, write_image
from bench.data.masks import read_mask
from bench.data.maskstore import MaskStore
from bench.data.prepare import prepare
from bench.data.segment import segment
from bench.data.segmenter import Segmenter
from bench.data.sources import read_source
from bench.errors import UserError
from tests.helpers import contents, iou, leaf


def test_photos_without_masks_get_them_and_a_review_counts(own_photos, few_photos, tmp_path):
    shutil.rmtree(own_photos / "masks/rust")
    write_image(own_photos / "images/rust/wall.png", np.full((64, 80, 3), (150, 90, 80), np.uint8))
    before = contents(own_photos)
    data = prepare(own_photos, tmp_path / "set", size=32)
    assert data.summary["masks"] == {"mask pictures": 4, "SAM 2.1": 4}
    assert "doubtful" in data.summary["set_aside"]["images/rust/wall.png"]

    store = MaskStore(data.root / "auto-masks")
    assert store.in_review_order()[0] == "images/rust/wall.png"
    assert iou(store.read("images/rust/001.png"), read_mask(few_photos / "masks/rust/001.png")) > 0.9
    store.decide("images/rust/wall.png", np.tri(64, 80, dtype=bool), accept=True)
    store.decide("images/rust/001.png", store.read("images/rust/001.png"), accept=False)
    reviewed = prepare(own_photos, tmp_path / "reviewed", size=32, masks=store.root)
    assert reviewed.summary["set_aside"] == {"images/rust/001.png": "its mask was rejected in review"}
    assert contents(own_photos) == before


def test_it_resumes_and_tells_leaves_and_namesakes_apart(tmp_path, monkeypatch):
    pair = np.hstack([np.where(x.mask[..., None], x.photo, np.uint8([120, 85, 70])) for x in (leaf(1), leaf(2))])
    for name in "a.png", "a.jpg":
        write_image(tmp_path / "photos" / name, pair)
    segment(tmp_path / "photos", out := tmp_path / "masks", leaves=2)
    for photo in read_source(tmp_path / "photos", [out]).photos:
        left, right = sorted(photo.leaves(), key=lambda mask: mask[:, 256:].sum())
        assert min(iou(left[:, :256], leaf(1).mask), iou(right[:, 256:], leaf(2).mask)) > 0.85

    monkeypatch.setattr(Segmenter, "leaves", None)
    (tmp_path / "photos" / "empty.jpg").touch()
    assert sorted(segment(tmp_path / "photos", out, leaves=2)["status"]) == ["confident", "confident", "unreadable"]


def test_a_folder_of_the_users_masks_is_never_written_to(own_photos):
    with pytest.raises(UserError, match="other files"):
        segment(own_photos / "images", own_photos / "masks")


def test_field_photos_get_the_leaf_that_was_marked(field_photos, tmp_path):
    paths = sorted(field_photos.glob("beans/images/*/*.jpg"))[5::93]
    for path in paths:
        write_image(tmp_path / "photos" / path.name, read_photo(path))
    segment(tmp_path / "photos", tmp_path / "masks")
    store = MaskStore(tmp_path / "masks")
    marked = (read_mask(field_photos / "beans/masks" / x.parent.name / f"{x.stem}.png") for x in paths)
    assert sum(iou(store.read(x.name), mask) > 0.9 for x, mask in zip(paths, marked, strict=True)) >= 9
