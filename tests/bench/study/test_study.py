from collections import Counter
from itertools import product

import numpy as np
import pytest

from bench.data.files.images import read_photo, write_image
from bench.data.sources.sample import write_sample
from bench.errors import UserError
from bench.runs.run import run
from bench.study.create import create_study
from bench.study.stats import analyse
from bench.study.store import ANSWERS
from bench.study.votes import read_votes
from bench.tables import write_csv
from tests.helpers import bench

REAL, SECONDS = {"whole": "real", "lesion": "real"}, {"whole": 1.5, "lesion": 2.5}


@pytest.mark.parametrize(
    ("models", "pairs"), [([], 5), (["improved-dovenet", "unet"], 5), (["leaftone", "cyclegan", "lesion-graft"], 7)]
)
def test_it_takes_what_it_can_matched_by_class_and_no_photo_twice(finished, tmp_path, capsys, models, pairs):
    items = create_study(finished.folder, tmp_path, models=models).items
    assert "fewer than the 60" in capsys.readouterr().out
    real, generated = (Counter((x.label, x.model) for x in items if x.truth == t) for t in ("real", "generated"))
    assert real == generated
    assert real.total() == pairs
    assert set(Counter(source for x in items for source in x.sources).values()) == {1}
    assert {read_photo(tmp_path / "images" / x.image).shape for x in items} == {(256, 256, 3)}


def test_every_model_gets_every_disease_equally_and_no_healthy_leaf(tmp_path, no_efficiency):
    photos = write_sample(tmp_path / "photos", {"healthy": 5, "rust": 10, "septoria": 10})
    models = ["composite", "color-match"]
    report = run(photos, tmp_path / "run", models=models, profile="quick", size=32)
    items = create_study(report.folder, tmp_path / "study", models=models).items
    assert Counter((x.model, x.label) for x in items) == {(m, x): 2 for m in models for x in ("rust", "septoria")}


def test_images_made_elsewhere_are_a_model_unless_their_size_would_give_them_away(finished, tmp_path):
    for number in range(3):
        write_image(tmp_path / f"diffusion/{number}.jpg", np.full((300, 400, 3), 40 * number, np.uint8))
    arguments = {"models": ["leaftone"], "images": {"mine": tmp_path / "diffusion"}, "count": 4}
    study = create_study(finished.folder, tmp_path / "study", **arguments)
    assert Counter((x.model, x.truth) for x in study.items) == dict.fromkeys(product(["leaftone", "mine"], ANSWERS), 2)
    shown = [read_photo(study.root / "images" / x.image) for x in study.items if not x.sources]
    assert {(x.shape, np.ptp(x)) for x in shown} == {((256, 256, 3), 0)}
    assert len({x.max() for x in shown}) == 2
    with pytest.raises(UserError, match="under 512 px"):
        create_study(finished.folder, tmp_path / "large", size=512, **arguments)
    assert not (tmp_path / "large").exists()


def test_a_study_is_never_made_over_another(finished, study):
    with pytest.raises(UserError, match="already holds"):
        create_study(finished.folder, study.root)


def test_all_see_the_same_images_in_their_own_order_and_namesakes_stay_apart(study):
    for code in [study.enrol("Li", "rice", 3) for _ in range(3)]:
        for position in range(8):
            study.vote(code, position, REAL, SECONDS)
        assert study.turn(code.lower()).image is None
    orders = study.votes().query("question == 'whole'").groupby("rater")["image"].agg(tuple)
    assert list(orders.index) == ["Li", "Li (2)", "Li (3)"]
    assert len(set(orders)) > 1 == len(set(map(frozenset, orders)))
    with pytest.raises(UserError, match="No rater"):
        study.turn("Li")


def test_a_repeated_or_early_vote_changes_nothing(study):
    code = study.enrol("A", "", 0)
    study.vote(code, 0, REAL, SECONDS)
    assert study.vote(code, 0, REAL, {"whole": 9, "lesion": 9}).position == 1
    for position, back in (0, False), (5, False), (1, True):
        with pytest.raises(UserError, match="not saved"):
            study.vote(code, position, dict.fromkeys(REAL, "generated"), SECONDS, back=back)
    assert study.votes()[["answer", "seconds"]].to_numpy().tolist() == [["real", 1.5], ["real", 2.5]]


def test_an_export_gives_the_same_report_and_keeps_names_as_text(study, tmp_path):
    assert analyse(study.votes())["conclusion"] == "There are no votes yet."
    for name, count in ("=1+1", 8), ("NA", 8), ("Half", 3):
        code = study.enrol(name, "", 1)
        for position in range(count):
            study.vote(code, position, REAL | {"whole": ("real", "generated")[position % 2]}, SECONDS)
    write_csv(path := tmp_path / "votes.csv", study.votes())
    assert "\n'=1+1," in path.read_text()
    result = analyse(read_votes(path))
    assert result == analyse(study.votes())
    assert {x["rater"]: x["finished"] for x in result["raters"]} == {"=1+1": True, "NA": True, "Half": False}
    assert (result["under_way"], "no verdict yet" in result["conclusion"]) == (["Half"], True)

    assert f"Half {code} 3 excluded" in " ".join(bench("study", "raters", study.root, "--exclude", code).stdout.split())
    write_csv(path, study.votes())
    assert len(read_votes(path)) == 2 * (8 + 8 + 3)
    assert (result := analyse(read_votes(path))) == analyse(study.votes())
    assert (result["pooled"]["whole"]["n"], result["conclusion"][:3]) == (16, "For")
