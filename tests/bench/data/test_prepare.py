import shutil
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bench.data.files.images import read_photo, resize, write_image
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import PreparedSet
from bench.data.prepared.duplicates import duplicate_groups, is_among, perceptual_hash, thumbnail
from bench.data.prepared.originals import Originals
from bench.data.prepared.prepare import open_or_prepare, prepare
from bench.data.prepared.split import assign_splits
from bench.errors import UserError
from tests.helpers import contents, leaf


def test_the_set_has_the_iharmony_layout(prepared):
    manifest = prepared.manifest
    assert list(manifest)[:7] == ["composite", "mask", "real", "source", "label", "split", "method"]
    assert len(manifest) >= 0.95 * 3 * 50
    assert set(manifest["method"]) == {"reinhard", "histogram", "welsh"}
    assert set(manifest["style"]) == {"sunny", "rainy", "morning", "noon", "evening"}
    assert Counter(x.split for x in prepared.leaves()) == {"train": 36, "test": 10, "val": 4}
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
    assert len(data.leaves()) == 7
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
    assert Counter(x.label for x in data.leaves()) == {"healthy": 3, "rust": 3}


def test_an_iharmony_folder_keeps_its_composites_and_lists(tiny_set, tmp_path):
    subset = tmp_path / "given" / "HLeaf"
    for path in tiny_set.root.glob("*/*.png"):
        target = subset / path.relative_to(tiny_set.root)
        write_image(
            *(target, read_mask(path)) if "masks" in path.parts else (target.with_suffix(".jpg"), read_photo(path))
        )
    for split in "train", "test":
        names = [x.composite for x in tiny_set.composites(split)]
        (subset.parent / f"IHD_{split}.txt").write_text("\r\n".join(f"HLeaf/{x[:-4]}.jpg" for x in names))
    data = prepare(subset.parent, tmp_path / "set", size=32)
    assert len(data.manifest) == len(tiny_set.manifest)
    assert {x.source.split("/")[-1][:-4] for x in data.photos("test")} == {
        x.real[12:-4] for x in tiny_set.photos("test")
    }


def test_originals_are_found_after_a_move_or_a_rename_and_never_replaced_by_small_copies(own_photos, tmp_path):
    data = prepare(own_photos, tmp_path / "set", size=32)
    limited, leaf_row = prepare(data.root, tmp_path / "limited", size=32, limit=3), data.leaves(label="rust")[0]
    assert Originals(limited, "").specimen(limited.leaves()[0]).mask.shape == (256, 256)
    for folder in "images", "masks":
        (own_photos / folder / "rust").rename(own_photos / folder / "renamed")
    assert np.array_equal(
        Originals(data, "").specimen(leaf_row).photo, read_photo(own_photos / "images/renamed/000.png")
    )

    moved = own_photos.rename(tmp_path / "moved")
    with pytest.raises(UserError, match=r"(?s)no longer in.*000\.png.*advice"):
        Originals(data, "advice").require(data.leaves())
    assert Originals(data, "", moved).specimen(leaf_row).mask.shape == (256, 256)
    write_image(moved / "images/renamed/000.png", leaf(9).photo)
    with pytest.raises(UserError, match="has changed"):
        Originals(data, "", moved).specimen(leaf_row)


def test_an_edited_manifest_makes_another_set(tiny_set, tmp_path):
    manifest = shutil.copytree(tiny_set.root, tmp_path / "set") / "manifest.csv"
    assert PreparedSet.open(manifest.parent).hash == tiny_set.hash
    manifest.write_text(manifest.read_text().replace(",test,", ",train,", 1))
    assert PreparedSet.open(manifest.parent).hash != tiny_set.hash


def test_masks_are_not_ignored_for_a_prepared_set(tiny_set, tmp_path):
    for limit in None, 3:
        with pytest.raises(UserError, match="cannot apply"):
            open_or_prepare(tiny_set.root, tmp_path, size=None, limit=limit, masks="nowhere", default_size=32)


def test_photos_that_a_model_saw_are_never_held_out(photos, prepared, tmp_path):
    small = prepare(photos, tmp_path / "small", size=64, limit=12)
    seen, names = (
        small.perceptual_hashes(x.real for x in small.leaves("train")),
        {x.source for x in small.leaves("train")},
    )
    assert names & {x.source for x in prepared.leaves("test")}
    options = {"size": 32, "limit": None, "masks": None, "default_size": 32, "seen": seen}
    for number, source in enumerate([photos, prepared.root]):
        data = open_or_prepare(source, tmp_path / str(number), **options)
        assert data.leaves("test")
        assert names.isdisjoint(x.source for x in data.leaves() if x.split != "train")
    with pytest.raises(UserError, match="trained on these test photos"):
        prepare(photos, prepared.root, size=32, seen=seen)
    same = prepare(
        photos, tmp_path / "same", size=32, seen=prepared.perceptual_hashes(x.real for x in prepared.leaves("train"))
    )
    assert same.hash == prepared.hash


@pytest.mark.parametrize("crop", ["beans", "apple"])
def test_a_perceptual_hash_knows_a_photo_in_any_form_and_no_other(field_photos, crop):
    photos = [read_photo(path) for path in sorted(field_photos.glob(f"{crop}/images/*/*.jpg"))[::4]]
    hashes = [perceptual_hash(thumbnail(photo)) for photo in photos]
    copies = (resize(np.ascontiguousarray(np.rot90(x[:, :: (-1) ** (n // 4)], n)), 64) for n, x in enumerate(photos))
    assert is_among([perceptual_hash(thumbnail(x)) for x in copies], hashes).all()
    assert not is_among(hashes[::2], hashes[1::2]).any()


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 30)), min_size=1, max_size=60))
def test_near_duplicates_share_a_split_and_something_is_left_to_train_on(rows):
    photos = pd.DataFrame(rows, columns=["label", "group"]).assign(given=None, seen=False)
    splits = assign_splits(photos)
    assert splits.groupby(photos["group"]).nunique().max() == 1
    assert "train" in set(splits) <= {"train", "val", "test"}


def test_a_given_split_is_kept_but_never_leaks():
    photos = pd.DataFrame({"label": "a", "group": [0, 1, 2, 2], "given": ["train", "val", "test", "train"]}).assign(
        seen=False
    )
    assert assign_splits(photos).tolist() == ["train", "val", "test", None]


def test_copies_are_found_among_field_photos(field_photos, tmp_path):
    photos = [read_photo(path) for path in sorted(field_photos.glob("beans/images/*/*.jpg"))[::3]]
    copies = []
    for number, photo in enumerate(photos[:48]):
        turned = np.rot90(photo[:, :: 1 if number % 8 < 4 else -1], number)
        Image.fromarray(resize(np.ascontiguousarray(turned), 200)).save(tmp_path / "a.jpg", quality=60)
        copies.append(read_photo(tmp_path / "a.jpg"))
    groups = duplicate_groups([thumbnail(x) for x in photos + copies], [str(n) for n in range(len(photos) + 48)])
    assert list(groups[:48]) == list(groups[-48:])
    assert len(set(groups)) == len(photos)
