"""What a release wrote must open in every later one. Never regenerate a fixture: add the next format beside it."""

import shutil

import pytest

from bench.data.files.images import read_photo
from bench.data.prepared.dataset import PreparedSet
from bench.files import read_json
from bench.generation.choice import harmonizer
from bench.metrics.pixel import mse
from bench.report.build import report
from bench.runs.run import run
from bench.study.stats import analyse
from bench.study.store import Study
from bench.tables import read_csv
from tests.conftest import RUN
from tests.helpers import ROOT, contents


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(ROOT / "tests/fixtures/format-1", tmp_path / "stored")


def test_a_set_and_a_checkpoint_give_the_predictions_that_they_gave(stored):
    data, model = PreparedSet.open(stored / "run/set"), stored / "run/models/leaftone/seed-42"
    assert (data.labels, len(data.leaves())) == (["healthy", "rust"], 4)
    for row in data.composites("test"):
        composite, mask = read_photo(data.root / row.composite), data.read(row)[1]
        then = read_photo(model / "predictions" / row.composite.split("/")[1])
        assert mse(harmonizer(model)(composite, mask), then, mask) < 1 < mse(composite, then, mask)


def test_a_run_gives_the_table_that_it_gave(stored):
    columns = ["fmse", "psnr", "ssim", "lpips", "fid", "relit", "images_seen"]
    then = read_csv(stored / "run/harmonization.csv")[columns]
    assert report([stored / "run"]).tables["harmonization"][columns].equals(then)


def test_a_rater_continues_in_a_vote_store(stored):
    study, code = Study(stored / "study"), (stored / "simulated-raters-code.txt").read_text()
    assert study.turn(code).position == 1
    assert study.vote(code, 1, {"whole": "real", "lesion": "real"}, {"whole": 1, "lesion": 1}).image is None
    assert [(x["rater"], x["n"], x["correct"]) for x in analyse(study.votes())["raters"]] == [("Simulated", 2, 1)] * 2


def test_votes_of_format_2_keep_their_exclusions_changes_and_access_code(tmp_path):
    study = Study(shutil.copytree(ROOT / "tests/fixtures/format-2/study", tmp_path / "study"))
    assert (study.raters()["status"].tolist(), study.access_code()) == (["excluded", "under way"], "4NGWU6EGEDD6")
    assert study.votes().iloc[-1][["answer", "first_answer"]].tolist() == ["generated", "real"]


@pytest.mark.usefixtures("no_efficiency")
def test_a_run_continues_under_the_new_protocol_and_loses_nothing(stored):
    root, before = stored / "run", contents(stored / "run")
    settings, then = read_json(root / "run.json")["settings"], read_csv(root / "harmonization.csv")
    assert PreparedSet.open(root / "set").hash == settings["data_hash"]
    steps = int(settings["budget"].split()[0])
    table = run(root / "set", root, models=["composite"], profile=settings["profile"], steps=steps).tables[
        "harmonization"
    ]
    assert (
        table.set_index("model").loc["leaftone", ["fmse", "relit"]].tolist() == then[["fmse", "relit"]].iloc[0].tolist()
    )
    assert table["symptoms"].notna().tolist() == [True, True]
    assert {digest for name, digest in before.items() if "/" in name} <= set(contents(root).values())


@pytest.mark.usefixtures("no_efficiency")
def test_a_checkpoint_that_lists_no_photos_says_so_in_its_row(stored, tiny_set, tmp_path):
    report = run(
        tiny_set.root, tmp_path / "new", models=[], weights={"leaftone": stored / "run/models/leaftone"}, **RUN
    )
    assert "unknown whether it saw the test photos" in report.tables["harmonization"]["note"][0]
