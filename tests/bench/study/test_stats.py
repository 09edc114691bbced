"""On simulated votes."""

import numpy as np
import pandas as pd
import pytest

from bench.errors import UserError
from bench.study.stats import analyse
from bench.study.votes import read_votes


def votes(correct):
    """From a bool array (raters, images), in which every second image is real."""
    kinds = "real", "generated"
    rows = [
        (f"r{r}", f"i{i}", kinds[i % 2], "whole", kinds[(i + (not ok)) % 2]) for (r, i), ok in np.ndenumerate(correct)
    ]
    return pd.DataFrame(rows, columns=["rater", "image", "truth", "question", "answer"]).assign(finished=True)


@pytest.mark.parametrize(
    ("correct", "n", "expected"),
    [
        (33, 60, [0.4161, 0.6788, 0.5190, 0.1002]),
        (36, 60, [0.4654, 0.7244, 0.1550, 0.2014]),
        (72, 120, [0.5066, 0.6883, 0.0353, 0.2014]),
    ],
)
def test_one_raters_figures(correct, n, expected):
    result = analyse(votes(np.arange(n)[None] < correct))
    for row in result["raters"][0], result["pooled"]["whole"]:
        assert [row[key] for key in ("ci_low", "ci_high", "p_value", "cohens_h")] == pytest.approx(expected, abs=1e-4)


def test_the_four_rates_and_kappa_of_a_worked_case():
    result = analyse(votes(np.array([[1, 1, 1, 0], [1, 1, 0, 0]], bool)))  # answers RGRR and RGGR
    assert [result["raters"][0][key] for key in ("r_r", "r_g", "g_g", "g_r")] == [1, 0, 0.5, 0.5]
    chance = (5 / 8) ** 2 + (3 / 8) ** 2
    assert result["fleiss_kappa"] == {"whole": pytest.approx((3 / 4 - chance) / (1 - chance))}


def test_raters_who_all_agree_are_worth_one():
    pooled = analyse(votes(np.tile(np.arange(120) < 72, (10, 1))))["pooled"]["whole"]
    assert pooled["effective_n"] == pytest.approx(120, rel=0.05)


def test_the_interval_for_raters_at_large_covers_when_images_and_raters_differ():
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        chance = 0.5 + rng.uniform(-0.35, 0.35, 60) + rng.uniform(-0.12, 0.12, (5, 1))
        pooled = analyse(votes(rng.random((5, 60)) < chance))["pooled"]["whole"]["at_large"]
        covered.append(pooled["ci_low"] < 0.5 < pooled["ci_high"])
    assert np.mean(covered) >= 0.92


@pytest.mark.parametrize(("accuracy", "least", "most"), [(0.5, 0, 0.07), (0.65, 0.85, 1)])
def test_the_size_and_power_of_the_test_for_these_raters(accuracy, least, most):
    rng, skill = np.random.default_rng(0), np.array([[-0.1], [0], [0.1]])
    draws = (rng.random((3, 96)) < accuracy + skill + rng.uniform(-0.25, 0.25, 96) for _ in range(150))
    assert least <= np.mean([analyse(votes(x))["pooled"]["whole"]["p_value"] < 0.05 for x in draws]) <= most


def test_a_better_rater_does_not_hide_a_difference():
    results = [analyse(votes(np.arange(96) < np.array([[62], [72], [best]]))) for best in (72, 92)]
    assert all("these raters could tell" in result["conclusion"] for result in results)
    pooled = results[1]["pooled"]["whole"]
    assert pooled["at_large"]["ci_low"] < 0.5 < pooled["ci_low"]


def test_each_model_gets_its_own_verdict():
    table = votes(np.random.default_rng(0).random((10, 240)) < np.repeat([0.48, 0.62], 120))
    table["model"] = np.tile(np.repeat(["a", "b"], 120), 10)
    first, second = analyse(table)["conclusion"].split(" For b, ")
    assert first.startswith("For a, ") and "within 10 points" in first
    assert "could tell" in second


@pytest.mark.parametrize(
    ("raters", "images", "accuracy", "says"),
    [
        (2, 20, 0.5, "too few"),
        (12, 120, 0.5, "within 10 points"),
        (5, 120, 0.8, "could tell"),
        (3, 40, 1.0, "could tell"),
    ],
)
def test_not_significant_is_not_called_indistinguishable(raters, images, accuracy, says):
    assert says in analyse(votes(np.random.default_rng(1).random((raters, images)) < accuracy))["conclusion"]


CLEAN = "rater,image,truth,question,answer\nZoë,1,real,whole,real\nZoë,2,generated,whole,real\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Blind test, May\n\n" + CLEAN.replace(",", "\t"),
        CLEAN.title().replace(",", " , ").replace("\n", ",,\n,,,,\n"),
        CLEAN + "Zoë,3,real,whole,\n",
    ],
)
def test_a_spreadsheets_file_gives_the_same_result(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "saved.csv").write_text(text, encoding="utf-8", newline="")
    rows = (analyse(read_votes(tmp_path / name))["raters"] for name in ("clean.csv", "saved.csv"))
    assert [(x["rater"], x["n"], x["correct"]) for each in rows for x in each] == [("Zoë", 2, 1)] * 2


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.replace("truth", "kind").encode(), "lacks truth"),
        ((CLEAN + "B,1,real,whole,maybe").encode(), "line 4: answer is 'maybe'"),
        ((CLEAN + "Zoë,1,real,whole,real").encode(), "line 4: .* a second time"),
        ((CLEAN + "B,1,generated,whole,real").encode(), "line 4: 1 is real on one line"),
    ],
)
def test_an_ambiguous_file_gets_a_message(tmp_path, data, message):
    (tmp_path / "votes.csv").write_bytes(data)
    with pytest.raises(UserError, match=message):
        read_votes(tmp_path / "votes.csv")
