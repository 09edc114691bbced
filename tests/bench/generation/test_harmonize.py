import numpy as np
import pytest

from bench.data.files.images import read_photo, resize, write_image
from bench.errors import UserError
from bench.generation.choice import harmonizer
from bench.generation.harmonize import harmonize
from tests.helpers import contents, leaf


def write_pair(root, name, shape):
    photo, mask = resize(leaf(1).photo, *shape), resize(leaf(1).mask, *shape)
    photo[mask] //= 2
    write_image(image := root / "images" / name, photo)
    write_image(mask_file := (root / "masks" / name).with_suffix(".png"), mask)
    return image, mask_file, photo, mask


@pytest.mark.parametrize("shape", [(9, 13), (333, 257), (700, 1001)])
@pytest.mark.parametrize("trained", [None, "improved-dovenet"])
def test_the_size_and_the_background_are_kept(tmp_path, finished, shape, trained):
    image, mask_file, photo, mask = write_pair(tmp_path, "a.png", shape)
    model = finished.folder / "models" / trained if trained else "leaftone"
    harmonize(image, mask_file, tmp_path / "out.webp", model=model)
    result = read_photo(tmp_path / "out.webp")
    assert np.array_equal(result[~mask], photo[~mask])
    small = harmonizer(model)(resize(photo, 32), resize(mask, 32))[resize(mask, 32)]
    assert result[mask].mean(0) == pytest.approx(small.mean(0), abs=8)
    assert abs(result[mask].mean() - photo[mask].mean()) > 6


def test_folders_are_paired_by_name_and_a_bad_file_stops_no_other(tmp_path):
    for name in "x/a.jpg", "y/a.png", "y/b.png":
        _, last_mask, *_ = write_pair(tmp_path, name, (50, 70))
    last_mask.unlink()
    with pytest.raises(UserError, match=r"b\.png has no mask"):
        harmonize(tmp_path / "images", tmp_path / "masks", tmp_path / "out")
    assert list(contents(tmp_path / "out")) == ["x/a.jpg", "y/a.png"]


def test_an_input_is_never_overwritten(tmp_path):
    image, mask, *_ = write_pair(tmp_path, "a.png", (50, 70))
    for arguments in (image, mask, image), (image, mask, mask), (image.parent, mask.parent, image.parent):
        with pytest.raises(UserError, match="overwrite the input"):
            harmonize(*arguments, overwrite=True)


def test_a_gan_is_refused(tmp_path, finished):
    with pytest.raises(UserError, match="not a harmonizer"):
        harmonize("a.png", "b.png", tmp_path / "c.png", model=finished.folder / "models/cyclegan")
