import json
import shutil

import numpy as np
import pytest
import yaml
from pycocotools.coco import COCO
from safetensors.torch import load_file, save_file
from torchvision.datasets import ImageFolder

from bench.data.files.annotations import from_file
from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import pieces, read_mask
from bench.data.prepared.prepare import prepare
from bench.data.sources.folders import read_source
from bench.errors import UserError
from bench.files import write_text
from bench.generation.choice import SHIPPED
from bench.generation.generate import generate
from bench.tables import read_csv
from tests.helpers import contents, iou, leaf


def test_the_data_set_loads_as_it_is_written_and_is_made_from_training_photos_only(photos, tmp_path):
    made, split = generate(photos, 12, tmp_path), read_csv(tmp_path / "split.csv").set_index("source")["split"]
    assert (len(made), set(made["mode"]), set(made["label"])) == (12, {"lesion", "cutout"}, {"septoria"})
    generated = read_csv(tmp_path / "manifest.csv").query("origin == 'generated'")
    assert generated["label"].value_counts().to_dict() == {"septoria": 12, "healthy": 12}
    assert set(split[[*generated["host"], *generated["donor"]]]) == {"train"}

    config = yaml.safe_load((tmp_path / "data.yaml").read_text())
    assert config["names"] == {0: "septoria", 1: "healthy", 2: "septoria_lesion"}
    for name, count in {"train": 24 + 36, "val": 4, "test": 10}.items():
        folder = ImageFolder(tmp_path / config[name])
        assert (folder.classes, len(folder)) == (["healthy", "septoria"], count)
        root = (tmp_path / config[name]).parent
        manifest, coco = read_csv(root / "manifest.csv"), COCO(root / "annotations.json")
        real = manifest.query("origin == 'real'")
        assert set(real["source"]) == set(split.index[split == name])
        assert set(real.query("label == 'septoria'")["lesion_labels"]) == {"model-labelled"}
        for image, row in zip(coco.dataset["images"], manifest.itertuples(), strict=True):
            assert image["file_name"] == row.image
            check_labels(root, row, coco, coco.imgToAnns[image["id"]])
    assert {x.label() for x in read_source(tmp_path).photos} == {"healthy", "septoria"}


def check_labels(root, row, coco, annotations):
    """One annotation and one line of each kind for the leaf, and for each lesion."""
    mask, lesions = read_mask(root / row.mask), read_mask(root / row.lesion_mask)
    leaf_shape, *lesion_shapes = annotations
    assert np.array_equal(coco.annToMask(leaf_shape), mask)
    assert len(lesion_shapes) == len(pieces(lesions)) and bool(lesion_shapes) == (row.label == "septoria")
    if lesion_shapes:
        assert iou(np.any([coco.annToMask(x) for x in lesion_shapes], 0), lesions) > 0.8
    outlines, boxes = ((root / row.image.replace("images/", x)).with_suffix(".txt") for x in ("labels/", "boxes/"))
    assert iou(from_file(outlines, outlines).masks(mask.shape)[0], mask) > 0.95
    for shape, outline, box in zip(
        annotations, outlines.read_text().splitlines(), np.loadtxt(boxes, ndmin=2), strict=True
    ):
        category, *points = map(float, outline.split())
        assert category == box[0] == shape["category_id"] - 1
        assert len(points) >= 6 and len(points) % 2 == 0 and 0 <= min(points) <= max(points) <= 1
        assert [*(box[1:3] - box[3:] / 2), *box[3:]] == pytest.approx(np.divide(shape["bbox"], 256), abs=1e-4)


def test_small_classes_give_no_val_and_use_all_holds_nothing_out(photos, tmp_path):
    for name, use_all, splits in ("a", False, {"train": 8, "test": 2}), ("b", True, {"train": 10}):
        generate(photos, 1, tmp_path / name, limit=10, use_all=use_all, size=96, jpeg=True)
        assert (
            read_csv(tmp_path / name / "split.csv").query("label == 'septoria'")["split"].value_counts().to_dict()
            == splits
        )
        assert {read_photo(path).shape for path in tmp_path.glob(f"{name}/**/images/*/*.jpg")} == {(96, 96, 3)}


def test_no_image_is_made_twice(few_photos, photos, finished, tmp_path):
    generate(few_photos, 30, tmp_path / "leaf", mode="leaf", size=64)
    assert len(set(contents(tmp_path / "leaf/images/rust").values())) == 30 + 3
    assert len(generate(photos, 30, tmp_path / "gan", model=finished.folder / "models/cyclegan", size=32)) == 18


def test_the_users_lesion_outlines_label_their_photos(own_photos, tmp_path):
    square = [[120, 120], [132, 120], [132, 132], [120, 132]]
    for path in own_photos.glob("images/rust/*"):
        path.with_suffix(".json").write_text(json.dumps({"shapes": [{"label": "lesion", "points": square}]}))
    generate(own_photos, 1, tmp_path / "out")
    real = read_csv(tmp_path / "out/manifest.csv").query("origin == 'real' and label == 'rust'")
    assert set(real["lesion_labels"]) == {"given"}
    assert {read_mask(tmp_path / "out" / name).sum() for name in real["lesion_mask"]} == {144}


def test_a_prepared_set_gives_its_photos_at_full_size_or_says_how(own_photos, tmp_path):
    prepared = prepare(own_photos, tmp_path / "set", size=64)
    generate(prepared.root, 2, tmp_path / "a", limit=3)
    assert {read_photo(path).shape for path in tmp_path.glob("a/images/*/*")} == {(256, 256, 3)}
    generate(own_photos, 1, tmp_path / "b")
    moved = own_photos.rename(tmp_path / "moved")
    assert len(generate(moved, 2, tmp_path / "b")) == 2
    with pytest.raises(UserError, match=r"(?s)no longer in.*--size 64"):
        generate(prepared.root, 2, tmp_path / "c")
    assert len(generate(prepared.root, 2, tmp_path / "c", size=64)) == 2


def test_it_is_seeded_and_resumes(few_photos, tmp_path):
    generate(few_photos, 6, tmp_path / "whole")
    generate(few_photos, 3, tmp_path / "resumed")
    generate(few_photos, 6, tmp_path / "resumed")
    assert contents(tmp_path / "whole/images") == contents(tmp_path / "resumed/images")
    generate(few_photos, 6, tmp_path / "other", seed=1)
    assert contents(tmp_path / "whole/images") != contents(tmp_path / "other/images")
    with pytest.raises(UserError, match="seed: was 42"):
        generate(few_photos, 6, tmp_path / "whole", seed=1)


def test_rare_classes_come_first_and_a_yellowed_leaf_is_moved_whole(own_photos, tmp_path):
    for number in range(8):
        sick = leaf(number)
        sick.photo[sick.mask, 0] = sick.photo[sick.mask, 1]
        write_image(own_photos / f"images/yellows/{number}.png", sick.photo)
        write_image(own_photos / f"masks/yellows/{number}.png", sick.mask)
    manifest = generate(own_photos, 10, tmp_path / "out")
    real = read_csv(tmp_path / "out/split.csv").query("split == 'train'")["label"].value_counts()
    assert np.ptp((manifest["label"].value_counts() + real).dropna()) <= 1
    assert set(manifest.query("label == 'yellows'")["mode"]) == {"cutout"}


def test_a_gan_makes_its_own_class_at_the_hosts_size(photos, finished, tmp_path):
    manifest = generate(photos, 2, tmp_path, model=finished.folder / "models/cyclegan")
    assert manifest[["label", "model"]].to_numpy().tolist() == [["septoria", "cyclegan"]] * 2
    assert read_photo(tmp_path / manifest["image"][0]).shape == (256, 256, 3)


def test_a_model_that_erases_the_disease_makes_nothing(few_photos, finished, tmp_path):
    with pytest.raises(UserError, match="No image kept its symptoms"):
        generate(few_photos, 1, tmp_path, model=finished.folder / "models/improved-dovenet")


def test_without_healthy_photos_only_whole_leaves_can_move(own_photos, tmp_path):
    shutil.rmtree(own_photos / "images/healthy")
    assert set(generate(own_photos, 2, tmp_path / "a")["mode"]) == {"cutout"}
    with pytest.raises(UserError, match="no healthy class"):
        generate(own_photos, 2, tmp_path / "b", mode="lesion")


def listed_and_present(out):
    present = {path.relative_to(out).as_posix() for path in out.glob("images/*/*")}
    assert set(read_csv(out / "manifest.csv")["image"]) == present
    assert {image["file_name"] for image in COCO(out / "annotations.json").dataset["images"]} == present
    assert {len(list(out.glob(f"{name}/*/*"))) for name in ("masks", "labels", "lesions")} == {len(present)}
    return present


def test_continuing_respects_deletions_and_edits(few_photos, tmp_path):
    (deleted := tmp_path / generate(few_photos, 3, tmp_path).query("label == 'rust'")["image"].iloc[0]).unlink()
    (tmp_path / "data.yaml").write_text("val: mine")
    (tmp_path / "masks/rust/000002.png").unlink()
    generate(few_photos, 5, tmp_path)
    assert "images/rust/000005.png" in listed_and_present(tmp_path)
    assert not deleted.exists() and (tmp_path / "data.yaml").read_text() == "val: mine"
    (tmp_path / "annotations.json").write_text("corrected")
    with pytest.raises(UserError, match=r"(?s)annotations\.json.*--overwrite"):
        generate(few_photos, 6, tmp_path)


def test_the_manifest_lists_the_files_after_an_interruption(few_photos, tmp_path, monkeypatch):
    def interrupt(path, text):
        if path.name == "000003.txt":
            raise KeyboardInterrupt
        write_text(path, text)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("bench.generation.export.write_text", interrupt)
        generate(few_photos, 20, tmp_path)
    assert "images/rust/000003.png" not in listed_and_present(tmp_path)
    generate(few_photos, 4, tmp_path)
    assert "images/rust/000003.png" in listed_and_present(tmp_path)


def test_it_does_not_continue_with_other_weights(few_photos, tmp_path):
    weights = shutil.copytree(SHIPPED, tmp_path / "weights")
    generate(few_photos, 1, tmp_path / "out", model=weights)
    tensors = load_file(weights / "model.safetensors")
    save_file(tensors | {"head.bias": tensors["head.bias"].flip(0)}, weights / "model.safetensors")  # the same sum
    with pytest.raises(UserError, match="model: was leaftone with weights"):
        generate(few_photos, 2, tmp_path / "out", model=weights)


def test_a_gan_needs_its_class_and_takes_no_mode(few_photos, photos, finished, tmp_path):
    with pytest.raises(UserError, match="no class septoria"):
        generate(few_photos, 1, tmp_path / "a", model=finished.folder / "models/cyclegan")
    with pytest.raises(UserError, match="does not apply"):
        generate(photos, 1, tmp_path / "b", model=finished.folder / "models/cyclegan", mode="lesion")


def test_a_name_picks_only_weights_that_were_trained_on_these_photos(
    photos, few_photos, finished, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "results/local").mkdir(parents=True)
    (tmp_path / "results/local/run").symlink_to(finished.folder)
    with pytest.raises(UserError, match=r"(?s)no trained weights for cyclegan on these photos.*local/run/models"):
        generate(few_photos, 1, "a", model="cyclegan")
    generate(photos, 1, "b", model="cyclegan")
    assert "from results/local/run/models/cyclegan/seed-42" in capsys.readouterr().out


def test_the_checkpoint_of_a_method_without_weights_generates(photos, finished, tmp_path):
    assert "lesion" in set(generate(photos, 1, tmp_path, model=finished.folder / "models/lesion-graft")["mode"])
