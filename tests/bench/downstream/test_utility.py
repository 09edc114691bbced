import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.metrics import f1_score

from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.classes import Hosts
from bench.downstream.classifier import Classifier
from bench.downstream.conditions import Condition, Draw, draw_leaves
from bench.downstream.experiment import utility
from bench.downstream.summary import answer, macro_f1, summarise
from bench.errors import UserError
from bench.files import read_json
from bench.registry import METHODS
from bench.report.build import Report
from bench.tables import read_csv
from bench.training.budget import Budget
from tests.helpers import CPU


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1))
def test_macro_f1_equals_scikit_learns(pairs):
    truth, predicted = np.array(pairs).T
    assert macro_f1(truth, predicted) == pytest.approx(
        f1_score(truth, predicted, average="macro", labels=np.unique(truth))
    )


def test_gains_are_paired():
    truth = np.arange(60) % 3
    guesses = {wrong: np.where(np.arange(60) < wrong, 0, truth) for wrong in (10, 40)}
    table = summarise(
        truth, {"real": guesses, "generated": guesses, "all-real": dict.fromkeys(guesses, truth)}
    ).set_index("condition")
    assert table.loc["real", "macro_f1_high"] - table.loc["real", "macro_f1_low"] > 0.2
    assert table.loc["generated", ["gain_low", "gain_high", "gap_closed"]].tolist() == [0, 0, 0]
    assert table.loc["all-real", "gap_closed"] == 1


def test_generators_read_nothing_but_their_draws_photos(prepared, tmp_path, monkeypatch):
    hosts = Hosts.find(prepared.labels)
    leaves, seen, read = draw_leaves(prepared, hosts, 3, seed=1), set(), PreparedSet.read
    assert Counter(x.label for x in leaves) == {"healthy": 18, "septoria": 3}
    monkeypatch.setattr(PreparedSet, "read", lambda self, row: seen.add(row.source) or read(self, row))
    draw = Draw(prepared, hosts, leaves, 1, Budget(1, "steps"), tmp_path, CPU)
    assert list(map(len, draw.images(Condition("x", METHODS["leaftone"]), 32, count=8).values())) == [8, 8]
    assert seen == set(draw.own_set.manifest["source"]) == {x.source for x in leaves}


RESNET = "timm/resnet18.a1_in1k"
QUICK = {"k": 2, "seeds": [1], "size": 28, "frozen": True, "copy_paste": False, "all_real": False}


def test_the_classifier_learns_and_the_best_loads_in_timm(photos, tmp_path, monkeypatch):
    settings = {"k": 2, "seeds": [1], "steps": 25, "size": 96, "classifier": RESNET, "copy_paste": False}
    summary = utility(photos, tmp_path, **settings)
    table = read_csv(tmp_path / "utility.csv").set_index("condition")
    assert table[["real_photos", "generated_images"]].T.to_dict("list") == {
        "real": [20, 0],
        "generated": [20, 800],
        "all-real": [36, 0],
    }
    assert table.loc[["generated", "all-real"], "macro_f1"].min() > 0.85
    classes = read_csv(tmp_path / "utility-classes.csv").groupby("condition")["f1"].mean()
    assert classes.to_dict() == pytest.approx(table["macro_f1"].to_dict())
    assert "utility-summary" in Report.open(tmp_path).tables

    net = timm.create_model(f"local-dir:{tmp_path / 'utility/classifier'}", pretrained=True).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(net))
    files = sorted(photos.glob("images/*/*"))
    predicted = net(torch.stack([transform(Image.open(file)) for file in files])).argmax(1)
    names = read_json(tmp_path / "utility/classifier/config.json")["label_names"]
    assert np.mean([names[n] == file.parent.name for n, file in zip(predicted, files, strict=True)]) > 0.85

    monkeypatch.setattr("bench.downstream.trials.fine_tune", None)
    assert utility(photos, tmp_path, **settings).equals(summary)


def test_a_vit_works_frozen_and_fine_tuned_and_rows_add_up(photos, tmp_path):
    settings = {"seeds": [1], "size": 56, "all_real": False}
    utility(photos, tmp_path, k=[2, 4], frozen=True, **settings)
    assert len(utility(photos, tmp_path, k=2, steps=1, copy_paste=False, **settings)) == 2
    table = read_csv(tmp_path / "utility.csv")
    assert table.groupby(["tuning", "k"]).size().to_dict() == {("fine-tuned", 2): 2, ("frozen", 2): 3, ("frozen", 4): 3}
    assert (tmp_path / "plots/utility-summary-gain.png").exists()
    net = timm.create_model(f"local-dir:{tmp_path / 'utility/classifier'}", pretrained=True)
    assert net(torch.zeros(1, 3, 56, 56)).shape == (1, 2)


def test_a_classifier_brings_its_own_mean_and_size(tmp_path):
    net = timm.create_model("test_vit")
    net.pretrained_cfg |= {"mean": (0.2, 0.4, 0.6), "std": (0.5, 0.5, 0.25)}
    timm.models.save_for_hf(net, tmp_path, safe_serialization=True)
    model = Classifier(str(tmp_path), ["a", "b"])
    model.net = torch.nn.Identity()
    assert (model.size, model(torch.ones(1, 3, 1, 1)).flatten().tolist()) == (160, pytest.approx([1.6, 1.2, 1.6]))


@pytest.mark.parametrize(("gain", "low", "word"), [(0.05, 0.01, "Yes"), (0.02, -0.01, "Perhaps"), (-0.02, -0.05, "No")])
def test_the_answer_is_a_plain_sentence(gain, low, word):
    row = {"condition": "generated", "k": 10, "macro_f1": 0.8, "gain": gain, "gain_low": low, "gain_high": 0.09}
    assert answer(pd.DataFrame([row])).startswith(f"{word}: with 10 real photos")


def test_it_states_the_true_k_and_refuses_a_tiny_test_set(photos, tmp_path):
    assert set(utility(photos, tmp_path / "a", **QUICK | {"k": 30})["k"]) == {18}
    with pytest.raises(UserError, match="2 test photos"):
        utility(photos, tmp_path / "b", limit=10)


def test_a_folder_of_outside_images_is_a_condition_without_its_copies_of_held_out_photos(photos, prepared, tmp_path):
    folder = shutil.copytree(photos / "images/septoria", tmp_path / "made")
    summary = utility(prepared.root, tmp_path / "run", images={"mine": folder}, **QUICK).set_index("condition")
    assert "unknown whether it saw the test photos" in summary["note"]["mine"]
    counts = read_csv(tmp_path / "run/utility.csv").set_index("condition")["generated_images"]
    assert counts["mine"] == len(prepared.photos("train", "septoria"))
    (folder / Path(prepared.photos("train", "septoria")[0].source).name).unlink()
    with pytest.raises(UserError, match="images of mine"):
        utility(prepared.root, tmp_path / "run", images={"mine": folder}, **QUICK)
    with pytest.raises(UserError, match="name of their own"):
        utility(prepared.root, tmp_path / "run", images={"real": folder}, **QUICK)


def test_the_healthy_class_is_the_one_that_is_named(photos, tmp_path, capsys):
    renamed = shutil.copytree(photos, tmp_path / "photos")
    for part in "images", "masks":
        (renamed / part / "healthy").rename(renamed / part / "plot 7")
    summary = utility(renamed, tmp_path / "run", healthy=["plot 7"], **QUICK)
    assert "plot 7 hosts septoria" in capsys.readouterr().out
    assert set(read_csv(tmp_path / "run/utility.csv")["real_photos"]) == {18 + 2}
    assert utility(renamed, tmp_path / "run", **QUICK).equals(summary)
