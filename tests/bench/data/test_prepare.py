import shutil

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bench.data.images import read_photo, resize, write_image
from bench.data.masks import read_mask
from bench.data.originals import Originals
from bench.data.prepare import prepare
from bench.data.split import assign_splits
from bench.data.twins import thumbnail, twin_groups
from bench.errors import UserError
from tests.helpers import contents, leaf


def test_the_set_has_the_iharmony_layout(prepared):
    manifest = prepared.manifest
    assert list(manifest)[:7] == ["composite", "mask", "real", "source", "label", "split", "method"]
    assert len(manifest) >= 0.95 * 3 * 50
    assert set(manifest["method"]) == {"reinhard", "histogram", "welsh"}
    assert set(manifest["style"]) == {"sunny", "rainy", "morning", "noon", "evening"}
    assert prepared.all_leaves["split"].value_counts().to_dict() == {"train": 36, "test": 10, "val": 4}
    for row in manifest.itertuples():
        stem = row.composite.removeprefix("composite_images/")
        assert (row.mask, row.real) == (
            f"masks/{stem.rsplit('_', 1)[0]}.png",
            f"real_images/{stem.rsplit('_', 2)[0]}.png",
        )
        (real, mask), composite = prepared.read(row), read_photo(prepared.root / row.composite)
        assert np.array_equal(composite[~mask], real[~mask])
        assert not np.array_equal(composite, real)


def test_the_same_photos_give_the_same_set_anywhere(own_photos, tiny_set, tmp_path):
    assert prepare(own_photos, tmp_path / "set", size=32).hash == tiny_set.hash


def test_other_photos_are_refused_and_nothing_is_overwritten(own_photos, tmp_path):
    prepare(own_photos, out := own_photos / "set", size=32)
    before = contents(out)
    assert prepare(own_photos, out, size=32).size == 32  # its own output is not taken for photos
    write_image(own_photos / "images/rust/000.png", leaf(9).photo)
    with pytest.raises(UserError, match="hash of the photos"):
        prepare(own_photos, out, size=32)
    assert contents(out) == before


def test_bad_photos_are_listed_and_metadata_is_left_behind(own_photos, tmp_path):
    (own_photos / "images/rust/000.png").write_bytes(b"")
    exif = Image.Exif()
    exif[270] = "secret field"
    Image.open(path := own_photos / "images/rust/001.png").save(path, exif=exif)
    data = prepare(own_photos, tmp_path / "set", size=32)
    assert list(data.summary["set_aside"]) == ["images/rust/000.png"]
    assert len(data.all_leaves) == 7
    assert not any(b"secret field" in path.read_bytes() for path in data.root.rglob("*.*") if path.is_file())


def test_every_bad_mask_is_named_at_once(own_photos, tmp_path):
    for name in "rust/000.png", "healthy/002.png":
        write_image(own_photos / "masks" / name, np.zeros((256, 256), bool))
    with pytest.raises(UserError, match=r"(?s)healthy/002.*rust/000"):
        prepare(own_photos, tmp_path / "set", size=32)


def test_the_users_references_and_a_limit(own_photos, tmp_path):
    write_image(own_photos / "references/evening/a.jpg", leaf(3).photo)
    data = prepare(own_photos, tmp_path / "set", size=32, limit=3)
    assert set(data.manifest["style"]) == {"evening"}
    assert data.all_leaves["label"].value_counts().to_dict() == {"healthy": 3, "rust": 3}


def test_an_iharmony_folder_keeps_its_composites_and_lists(tiny_set, tmp_path):
    subset = tmp_path / "given" / "HLeaf"
    for path in tiny_set.root.glob("*/*.png"):
        target = subset / path.relative_to(tiny_set.root)
        write_image(
            *(target, read_mask(path)) if "masks" in path.parts else (target.with_suffix(".jpg"), read_photo(path))
        )
    for split in "train", "test":
        names = tiny_set.composites(split)["composite"]
        (subset.parent / f"IHD_{split}.txt").write_text("\r\n".join(f"HLeaf/{x[:-4]}.jpg" for x in names))
    data = prepare(subset.parent, tmp_path / "set", size=32)
    assert len(data.manifest) == len(tiny_set.manifest)
    assert {x.split("/")[-1][:-4] for x in data.photos("test")["source"]} == {
        x[12:-4] for x in tiny_set.photos("test")["real"]
    }


def test_originals_come_at_full_size_until_they_change(own_photos, tmp_path):
    data = prepare(own_photos, tmp_path / "set", size=32)
    row = next(data.all_leaves.itertuples())
    assert Originals(data).read(row)[1].shape == (256, 256)
    write_image(own_photos / row.source, leaf(9).photo)
    assert Originals(data).read(row)[1].shape == (32, 32)
    shutil.rmtree(own_photos)
    assert Originals(data).read(row)[1].shape == (32, 32)


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30)), min_size=1, max_size=60))
def test_twins_share_a_side_and_something_is_left_to_train_on(rows):
    photos = pd.DataFrame(rows, columns=["label", "group"]).assign(given=None)
    splits = assign_splits(photos)
    assert splits.groupby(photos["group"]).nunique().max() == 1
    assert "train" in set(splits) <= {"train", "val", "test"}


def test_a_given_split_is_kept_but_never_leaks():
    photos = pd.DataFrame({"label": "a", "group": [0, 1, 2, 2], "given": ["train", "val", "test", "train"]})
    assert assign_splits(photos).tolist() == ["train", "val", "test", None]


def test_twins_are_found_among_field_photos(field_photos, tmp_path):
    photos = [read_photo(path) for path in sorted(field_photos.glob("beans/images/*/*.jpg"))[::3]]
    twins = []
    for number, photo in enumerate(photos[:48]):
        turned = np.rot90(photo[:, :: 1 if number % 8 < 4 else -1], number)
        Image.fromarray(resize(np.ascontiguousarray(turned), 200)).save(tmp_path / "a.jpg", quality=60)
        twins.append(read_photo(tmp_path / "a.jpg"))
    groups = twin_groups([thumbnail(x) for x in photos + twins], [str(n) for n in range(len(photos) + 48)])
    assert list(groups[:48]) == list(groups[-48:])
    assert len(set(groups)) == len(photos)
