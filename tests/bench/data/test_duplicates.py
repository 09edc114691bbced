import cv2
import numpy as np
import pytest

from bench.data.files.images import read_photo, resize, to_bytes
from bench.data.prepared.duplicates import duplicate_groups, is_among, perceptual_hash, thumbnail
from tests.helpers import leaf


def groups_of(photos):
    return duplicate_groups([thumbnail(photo) for photo in photos], [str(n) for n in range(len(photos))])


def altered(photo, rng):
    """Turn, zoom, shift, crop, mirror, relight and recompress, as augmentation does."""
    height, width = photo.shape[:2]
    affine = cv2.getRotationMatrix2D((width / 2, height / 2), rng.uniform(0, 360), rng.uniform(0.8, 1.2))
    affine[:, 2] += rng.uniform(-0.1, 0.1, 2) * (width, height)
    padding = rng.choice([cv2.BORDER_CONSTANT, cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT])
    moved = cv2.warpAffine(photo, affine, (width, height), borderMode=padding)
    cropped = moved[rng.integers(height // 5) :, rng.integers(width // 5) :][:, :: rng.choice([1, -1])]
    jpeg = cv2.imencode(".jpg", to_bytes(cropped * rng.uniform(0.8, 1.2)), [cv2.IMWRITE_JPEG_QUALITY, 70])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


@pytest.mark.parametrize("crop", ["beans", "apple"])
def test_altered_copies_join_their_photo_and_no_other(field_photos, crop):
    paths = sorted(field_photos.glob(f"{crop}/images/*/*.jpg"))
    photos, rng = [read_photo(path)[30:-30] for path in paths[:: len(paths) // 70]], np.random.default_rng(0)
    originals, copies = np.split(groups_of(photos + [altered(photo, rng) for photo in photos]), 2)
    assert np.mean(originals == copies) >= 0.97
    assert len(set(originals)) == len(photos)


def test_one_patterned_backdrop_does_not_join_different_leaves():
    rng = np.random.default_rng(0)
    backdrop = resize(rng.integers(100, 220, (40, 40, 3), np.uint8), 256)
    photos = [np.where(x.mask[..., None], x.photo, backdrop) for x in map(leaf, range(8))]
    assert groups_of([*photos, altered(photos[2], rng)]).tolist() == [*range(8), 2]


def test_photos_without_detail_are_grouped_only_with_their_exact_copies():
    blank, strip = np.full((50, 70, 3), 90, np.uint8), leaf(0).photo[:1]
    assert groups_of([blank]).tolist() == [0]
    assert groups_of([blank, leaf(0).photo, strip, blank + 60, blank]).tolist() == [0, 1, 2, 3, 0]


def test_roboflows_copies_are_known_by_name():
    names = [f"train/{stem}_jpg.rf.{digit * 32}.jpg" for stem, digit in ("a0", "b1", "a2")]
    assert duplicate_groups([thumbnail(leaf(n).photo) for n in range(3)], names).tolist() == [0, 1, 0]


def test_a_hash_that_a_checkpoint_stores_still_names_its_photo():
    stored = "f2371250910ccd7cd1a8e254477dbe6d7dd6d813b02c42f9bdd1e0047d62b5ff"
    photos = [resize(np.random.default_rng(n).integers(0, 256, (24, 24, 3), np.uint8), 150, 200) for n in range(2)]
    assert is_among([perceptual_hash(thumbnail(photo)) for photo in photos], [stored]).tolist() == [True, False]
