import os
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
from bench.data.files.maskstore import MaskRecord, MaskStore
from bench.data.prepared.dataset import PreparedSet
from bench.data.prepared.duplicates import duplicate_groups, is_among, perceptual_hash, thumbnail
from bench.data.prepared.originals import Originals
from bench.data.prepared.prepare import open_or_prepare, prepare
from bench.data.prepared.split import assign_splits
from bench.data.prepared.summary import describe
from bench.data.sources.folders import read_source
from bench.errors import UserError
from bench.files import fingerprint, read_record, write_record
from bench.names import find_file
from bench.outputs import output_folder
from tests.bench.data.layouts import A_POINTS, B_POINTS, PHOTO, A, B, source, voc_xml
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


def test_every_wrong_mask_is_named_and_its_cause_is_said_once(own_photos, tmp_path):
    for name in "rust/000.png", "healthy/002.png":
        write_image(own_photos / "masks" / name, np.ones((256, 256), bool))
    with pytest.raises(UserError, match=r"(?s)healthy/002.*rust/000") as error:
        prepare(own_photos, tmp_path / "set", size=32)
    assert str(error.value).count("covers everything") == 1


def test_a_bad_annotation_sets_only_its_photo_aside(own_photos, tmp_path, capsys):
    for name in "rust/000.png", "healthy/002.png":
        write_image(own_photos / "masks" / name, np.zeros((256, 256), bool))
    (own_photos / "images/rust/001.json").write_text('{"shapes": [')
    describe(data := prepare(own_photos, tmp_path / "set", size=32))
    out = capsys.readouterr().out
    assert len(data.leaves()) == 5
    assert "Set aside 2 photos (its mask is empty): images/healthy/002.png, images/rust/000.png" in out
    assert "Set aside images/rust/001.png: its annotation is not valid JSON" in out
    assert "Classes: from the folders' names" in out and "Split: sampled" in out


def test_names_that_are_not_utf8_and_another_drive(own_photos, tmp_path, monkeypatch):
    def relpath(*_):
        raise ValueError("path is on mount 'D:', start on mount 'C:'")

    for folder in own_photos / "images", own_photos / "masks":
        (folder / "rust/000.png").rename(folder / "rust/ca\udcf1a.png")
        (folder / "rust").rename(folder / "tiz\udcf3n")
    monkeypatch.setattr(os.path, "relpath", relpath)
    data = prepare(own_photos, tmp_path / "set", size=32)
    (row,) = (x for x in data.leaves(label="tiz%F3n") if x.source.endswith("ca%F1a.png"))
    assert Originals(data, "").specimen(row).mask.shape == (256, 256)
    assert find_file(own_photos, row.source).is_file()


def test_a_set_keeps_its_layout_and_an_earlier_set_its_classes(own_photos, tmp_path):
    rows = "".join(f"{x.relative_to(own_photos)},{x.stem}\n" for x in own_photos.glob("images/*/*"))
    (own_photos / "train.csv").write_text(f"file,label\n{rows}")
    data = prepare(own_photos, out := tmp_path / "set", size=32, layout="folders")
    assert Originals(data, "").specimen(data.leaves()[0]).mask.shape == (256, 256)
    with pytest.raises(UserError, match="hash of the classes"):
        prepare(own_photos, out, size=32, layout="table")

    record = read_record(out / "set.json")  # as it was when tables were not read
    record["summary"] = {key: record["summary"][key] for key in ("masks", "set_aside")}
    del record["inputs"]["hash_of_the_classes_and_split"]
    write_record(out / "set.json", record)
    earlier = prepare(own_photos, out, size=32)
    assert earlier.leaves() == data.leaves()
    assert np.array_equal(*(Originals(x, "").specimen(x.leaves()[0]).mask for x in (data, earlier)))
    write_image(own_photos / "masks/rust/000.png", leaf(9).mask)
    with pytest.raises(UserError, match="hash of the photos"):
        prepare(own_photos, out, size=32, layout="folders")


def test_each_automatic_mask_gets_the_label_of_its_box(tmp_path):
    source(tmp_path, {"a.jpg": PHOTO, "a.xml": voc_xml(("rust", A_POINTS), ("healthy", B_POINTS))})
    with output_folder(tmp_path / "auto", "masks"):
        write_record(tmp_path / "auto/masks.json", {"photos": "..", "leaves": 1})
        record = MaskRecord(source="a.jpg", digest=fingerprint([tmp_path / "a.jpg"]), mask="a.png", status="confident")
        for leaves, labels in ([B, A], ["healthy", "rust"]), ([B], ["healthy"]):
            MaskStore(tmp_path / "auto").write(record, leaves)
            (photo,) = read_source(tmp_path).photos
            assert [photo.label(n) for n in range(len(photo.leaves()))] == labels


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
    for number, folder in enumerate([photos, prepared.root]):
        data = open_or_prepare(folder, tmp_path / str(number), **options)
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
