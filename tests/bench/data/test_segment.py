import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import bounds, read_mask
from bench.data.files.maskstore import MaskStore
from bench.data.prepared.prepare import prepare
from bench.data.segmentation.segment import find_masks, segment
from bench.data.segmentation.segmenter import Segmenter, main_leaf
from bench.data.sources.folders import read_source
from bench.data.sources.photo import Box, Photo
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
    store.decide("images/rust/wall.png", accept=True, leaves=[np.tri(64, 80, dtype=bool)])
    store.decide("images/rust/001.png", accept=False)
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


def box_around(mask, margin=0):
    (rows, columns), (height, width) = bounds(mask, margin), mask.shape
    return Box(columns.start / width, rows.start / height, columns.stop / width, rows.stop / height)


def test_each_box_prompts_a_mask_which_is_made_again_when_the_boxes_change(tmp_path, monkeypatch, capsys):
    write_image(path := tmp_path / "photos/a.png", np.hstack([leaf(1).photo, leaf(2).photo[..., [1, 0, 2]]]))
    left, right = np.pad(leaf(1).mask, [(0, 0), (0, 256)]), np.pad(leaf(2).mask, [(0, 0), (256, 0)])

    def masks_for(*boxes):
        store = find_masks(path.parent, [replace(Photo(path, "a.png", "", None), boxes=boxes)], tmp_path / "masks")
        return store.leaves(store.records["a.png"])

    tight, loose = box_around(right), box_around(left, margin=15)
    assert min(iou(*pair) for pair in zip(masks_for(tight, loose), (right, left), strict=True)) > 0.9
    (only,) = masks_for(loose, Box(1, 1, 1.2, 1.2))
    assert iou(only, left) > 0.9
    assert "a.png: 1 of 2" in "".join(capsys.readouterr())
    monkeypatch.setattr(Segmenter, "leaves_in", None)
    assert np.array_equal(masks_for(replace(loose, label="renamed"), Box(1, 1, 1.2, 1.2)), [only])


def test_the_leaf_may_be_red_lobed_or_cut_off_by_the_frame():
    photo, mask = leaf(3).photo, leaf(3).mask
    assert iou(main_leaf(np.where(mask[..., None], photo[..., [1, 0, 2]], photo)), mask) > 0.9

    close = tuple(slice(side.start + 12, side.stop - 12) for side in bounds(mask))
    assert iou(main_leaf(photo[close].copy()), mask[close]) > 0.9

    y, x = np.mgrid[-128:128, -128:128]
    lobed = np.hypot(x, y) < 90 + 30 * np.cos(5 * np.arctan2(y, x))
    grain = cv2.resize(np.random.default_rng(0).normal(1, 0.08, (64, 64)), (256, 256))[..., None]
    assert iou(main_leaf((np.where(lobed[..., None], (70, 130, 60), (120, 85, 70)) * grain).astype("u1")), lobed) > 0.9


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


@pytest.fixture
def reviewed(own_photos, tmp_path):
    """Photos without masks, and a folder of automatic ones in which `rust/001.png` is rejected."""
    shutil.rmtree(own_photos / "masks")
    segment(own_photos, tmp_path / "auto")
    store = MaskStore(tmp_path / "auto")
    store.decide("images/rust/001.png", accept=False)
    return own_photos, store


def test_a_review_follows_its_photo_wherever_the_masks_are_put(reviewed, tmp_path, monkeypatch):
    photos, store = reviewed
    monkeypatch.setattr(Segmenter, "leaves", None)
    for name in "masks", "auto":
        shutil.copytree(store.root, photos / name, ignore=shutil.ignore_patterns(".*"))
        data = prepare(photos, tmp_path / f"set-{name}", size=32)
        assert (data.labels, list(data.summary["set_aside"])) == (["healthy", "rust"], ["images/rust/001.png"])
        shutil.rmtree(photos / name)
    (photos / "images/rust").rename(photos / "images/blight")
    assert list(prepare(photos, tmp_path / "set", size=32, masks=store.root).summary["set_aside"]) == [
        "images/blight/001.png"
    ]


def test_an_automatic_mask_yields_to_the_users_own_and_dies_with_its_photo(reviewed):
    photos, store = reviewed
    write_image(photos / "masks/rust/002.png", own := np.tri(256, dtype=bool))
    write_image(photos / "images/rust/003.png", leaf(9).photo)
    source = read_source(photos, [store.root])
    by_name = {photo.name: photo for photo in source.photos}
    assert np.array_equal(by_name["images/rust/002.png"].leaves(), [own])
    assert by_name["images/rust/003.png"].annotation is None
    assert len(source.notes) == 2


def test_a_second_folder_of_photos_replaces_no_masks(reviewed, tmp_path):
    photos, store = reviewed
    write_image(tmp_path / "other/images/rust/001.png", leaf(9).photo)
    before = contents(store.root)
    with pytest.raises(UserError, match=r"(?s)images/rust/001\.png.*--overwrite"):
        segment(tmp_path / "other", store.root)
    assert contents(store.root) == before
    assert "rejected" in set(segment(photos.rename(tmp_path / "moved"), store.root)["status"])


def test_a_set_is_not_used_again_once_one_of_its_masks_is_rejected(own_photos, tmp_path):
    shutil.rmtree(own_photos / "masks/rust")
    store = MaskStore(prepare(own_photos, tmp_path / "set", size=32).root / "auto-masks")
    store.decide("images/rust/000.png", accept=True)
    prepare(own_photos, tmp_path / "set", size=32)
    store.decide("images/rust/001.png", accept=False)
    with pytest.raises(UserError, match=r"(?s)reviewed after.*rust/001\.png.*--masks"):
        prepare(own_photos, tmp_path / "set", size=32)
