from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bench.files import write_record
from bench.report.claims import claims_table
from bench.report.scores import ModelScores
from bench.runfolder import Entry
from bench.tables import write_csv

PHOTOS = np.random.default_rng(0).uniform(500, 1500, 40)


def model(folder, name, offsets, share=1.0, before=2000):
    """Each seed's error is that of the photo, plus its offset."""
    entries = [
        Entry(folder=folder / name / str(n), model=name, track="ablation", seed=n, recipe_share=share)
        for n in range(len(offsets))
    ]
    for entry, offset in zip(entries, offsets, strict=True):
        write_csv(
            entry.folder / "scores/harmonization.csv",
            pd.DataFrame({"source": range(40), "fmse": PHOTOS + offset, "fmse_before": before}),
        )
        write_record(entry.folder / "scores/harmonization.json", {"fid": 1})
    return ModelScores(name, entries, "harmonization")


def test_a_verdict_needs_a_difference_beyond_the_spread_of_seeds(tmp_path):
    offsets = {"unet-se": (0, 2, 4), "unet": (50, 52, 54), "unet-eca": (-50, -52, -54), "unet-gate": (-40, 50, 140)}
    table = claims_table([model(tmp_path, *item) for item in offsets.items()], []).set_index("rival")
    assert table["verdict"].to_dict() == {"unet": "holds", "unet-gate": "undecided", "unet-eca": "fails"}
    assert table["difference"].tolist() == pytest.approx([-50, -48, 54], abs=1e-3)
    assert set(table["note"]) == {""}


def test_one_seed_decides_nothing(tmp_path):
    table = claims_table([model(tmp_path, "unet-se", [0]), model(tmp_path, "unet", [500])], [])
    assert table[["verdict", "difference"]].to_numpy().tolist() == [["undecided", pytest.approx(-500, abs=1e-3)]]


@pytest.mark.parametrize(("obstacle", "note"), [({"share": 0.008}, "far short"), ({"before": 900}, "doing nothing")])
def test_a_row_that_has_not_learned_decides_nothing(tmp_path, obstacle, note):
    models = [model(tmp_path, "unet-se", (500, 502, 504), **obstacle), model(tmp_path, "unet", (0, 2, 4))]
    (row,) = claims_table(models, []).to_dict("records")
    assert (row["verdict"], row["difference_low"] > 0, note in row["note"]) == ("undecided", True, True)


def translator(folder, name, kids, images_seen=1):
    entries = [
        Entry(folder=folder / name / str(n), model=name, track="translation", seed=n, images_seen=images_seen)
        for n in range(2)
    ]
    for entry, kid in zip(entries, kids, strict=True):
        write_csv(entry.folder / "scores/translation.csv", pd.DataFrame({"source": list("abc")}))
        write_record(entry.folder / "scores/translation.json", {"kid": kid, "kid_without": [[kid] * 3] * 2})
    return ModelScores(name, entries, "translation")


def test_harmonization_is_set_against_the_best_trained_gan(tmp_path):
    kids = {"improved-dovenet": (0.020, 0.021), "unit": (0.060, 0.061), "cut": (0.040, 0.041)}
    models = [translator(tmp_path, *item) for item in kids.items()] + [translator(tmp_path, "graft", (0, 0), 0)]
    models[0].entries[:] = [replace(entry, track="harmonization") for entry in models[0].entries]
    (row,) = claims_table([], models).to_dict("records")
    assert (row["rival"], row["verdict"], row["difference"]) == ("cut", "holds", pytest.approx(-20))


def test_the_claim_on_gans_is_tested_on_kid_and_says_how_little_it_rests_on(finished):
    (row,) = finished.tables["claims"].to_dict("records")
    kid = 1000 * finished.tables["translation"].set_index("model")["kid"]
    assert (row["model"], row["rival"]) == ("improved-dovenet", "cyclegan")
    assert row["difference"] == pytest.approx(kid["improved-dovenet"] - kid["cyclegan"], abs=1e-3)
    assert row["verdict"] == "undecided"
    assert "one seed" in row["note"] and "far short" in row["note"]
