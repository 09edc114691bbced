import shutil

import numpy as np
import pytest
from pycocotools.coco import COCO
from safetensors.torch import load_file, save_file

from bench.data.files.annotations import from_yolo
from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import read_mask
from bench.data.sources.folders import read_source
from bench.errors import UserError
from bench.files import write_text
from bench.generation.choice import SHIPPED
from bench.generation.generate import generate
from bench.tables import read_csv
from tests.helpers import contents, iou, leaf


def test_images_come_with_matching_masks_and_annotations_from_training_photos_only(photos, tmp_path):
    manifest = generate(photos, 12, tmp_path)
    split = read_csv(tmp_path / "split.csv").set_index("source")["split"]
    assert set(split[[*manifest["host"], *manifest["donor"]]]) == {"train"}
    assert (len(manifest), set(manifest["mode"]), set(manifest["label"])) == (12, {"lesion", "leaf"}, {"septoria"})
    assert len(read_source(tmp_path).photos) == 12
    coco = COCO(tmp_path / "annotations.json")
    for image, row in zip(coco.dataset["images"], manifest.itertuples(), strict=True):
        mask, lesions = read_mask(tmp_path / row.mask), read_mask(tmp_path / row.lesion_mask)
        assert image["file_name"] == row.image
        assert np.array_equal([coco.annToMask(x) for x in coco.imgToAnns[image["id"]]], [mask, lesions])
        assert np.array_equal(read_photo(tmp_path / row.image)[~mask], read_photo(photos / row.host)[~mask])
        labels = (tmp_path / row.image.replace("images/", "labels/")).with_suffix(".txt")
        assert iou(from_yolo(labels, {}).masks(mask.shape)[0], mask) > 0.95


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
    assert set(manifest.query("label == 'yellows'")["mode"]) == {"leaf"}


def test_a_gan_makes_its_own_class_at_the_hosts_size(photos, finished, tmp_path):
    manifest = generate(photos, 2, tmp_path, model=finished.folder / "models/cyclegan")
    assert manifest[["label", "model"]].to_numpy().tolist() == [["septoria", "cyclegan"]] * 2
    assert read_photo(tmp_path / manifest["image"][0]).shape == (256, 256, 3)


def test_a_model_that_erases_the_disease_makes_nothing(few_photos, finished, tmp_path):
    with pytest.raises(UserError, match="No image kept its symptoms"):
        generate(few_photos, 1, tmp_path, model=finished.folder / "models/improved-dovenet")


def test_without_healthy_photos_only_whole_leaves_can_move(own_photos, tmp_path):
    shutil.rmtree(own_photos / "images/healthy")
    assert set(generate(own_photos, 2, tmp_path / "a")["mode"]) == {"leaf"}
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
