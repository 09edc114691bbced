import numpy as np
import pytest
from PIL import Image

import bench
from bench.data.files.images import write_image
from bench.errors import UserError
from tests.helpers import leaf

LEAF = leaf(1)


def test_paths_pil_images_and_arrays_give_the_same_result(tmp_path):
    write_image(tmp_path / "a.png", LEAF.photo)
    write_image(tmp_path / "mask.png", LEAF.mask)
    harmonize, levels = bench.harmonizer(), LEAF.mask.astype(np.uint8)
    photos = str(tmp_path / "a.png"), Image.fromarray(LEAF.photo), np.asfortranarray(LEAF.photo)
    masks = (
        tmp_path / "mask.png",
        Image.fromarray(LEAF.mask),
        levels,
        255 * levels[..., None],
        levels / 1.0,
        levels.astype(int),
    )
    expected = harmonize(LEAF.photo, LEAF.mask)
    for photo in photos:
        for mask in masks:
            assert np.array_equal(harmonize(photo, mask), expected)
            assert np.array_equal(bench.Specimen(photo, mask).mask, LEAF.mask)


@pytest.mark.parametrize(
    ("photo", "mask", "message"),
    [
        (LEAF.photo / 255, LEAF.mask, "must be uint8"),
        (LEAF.photo.transpose(2, 0, 1), LEAF.mask, r"\(H, W, 3\)"),
        (LEAF.photo, LEAF.mask[1:], "height and width"),
        (LEAF.photo, LEAF.mask[None], r"\(H, W\)"),
        (LEAF.photo, LEAF.mask * np.nan, "finite"),
        (LEAF.photo, LEAF.mask * 0, "empty"),
    ],
)
def test_a_wrong_array_is_explained(photo, mask, message):
    with pytest.raises(bench.UserError, match=message):
        bench.harmonizer()(photo, mask)


def test_an_uploaded_mask_that_cannot_be_a_leaf_is_refused(tmp_path):
    write_image(photo := tmp_path / "a.png", leaf(1).photo)
    speck = np.pad(np.ones((3, 3), bool), (100, 153))
    for pixels, cause in (leaf(1).photo, "is a photo"), (~leaf(1).mask, "black on white"), (speck, "too few"):
        write_image(mask := tmp_path / "m.png", pixels)
        with pytest.raises(UserError, match=cause):
            bench.Specimen.open(photo, mask)
