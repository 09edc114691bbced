from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score

from bench.data.prepared.dataset import PreparedSet
from bench.downstream.conditions import Condition, Draw, draw_leaves
from bench.downstream.experiment import utility
from bench.downstream.summary import macro_f1, summarise
from bench.errors import UserError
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
    guesses = [np.where(np.arange(60) < wrong, 0, truth) for wrong in (10, 40)]
    table = summarise(truth, {"real": guesses, "generated": guesses, "all-real": [truth] * 2}).set_index("condition")
    assert table.loc["real", "macro_f1_high"] - table.loc["real", "macro_f1_low"] > 0.2
    assert table.loc["generated", ["gain_low", "gain_high", "gap_closed"]].tolist() == [0, 0, 0]
    assert table.loc["all-real", "gap_closed"] == 1


def test_generators_read_nothing_but_their_draws_photos(prepared, tmp_path, monkeypatch):
    leaves, seen, read = draw_leaves(prepared, 3, seed=1), set(), PreparedSet.read
    assert Counter(x.label for x in leaves) == {"healthy": 18, "septoria": 3}
    monkeypatch.setattr(PreparedSet, "read", lambda self, row: seen.add(row.source) or read(self, row))
    draw = Draw(prepared, leaves, 1, Budget(1, "steps"), tmp_path, CPU)
    assert len(draw.images(Condition("x", METHODS["leaftone"]), 32, count=8)["septoria"]) == 8
    assert seen == set(draw.own_set.manifest["source"]) == {x.source for x in leaves}


def test_the_table_has_a_row_for_each_condition_and_draw_and_resumes(photos, tmp_path, monkeypatch):
    settings = {"k": 2, "seeds": [1, 2], "steps": 2, "size": 32, "generator_steps": 1}
    summary = utility(photos, tmp_path, **settings)
    table = read_csv(tmp_path / "utility.csv")
    assert list(table)[:3] == ["condition", "seed", "macro_f1"]
    assert table.groupby("condition", sort=False)["real_photos"].agg(list).to_dict() == {
        "real": [20, 20],
        "raw-paste": [20, 20],
        "generated": [20, 20],
        "all-real": [36, 36],
    }
    assert table["macro_f1"].between(0, 1).all()
    assert "utility-summary" in Report.open(tmp_path).tables
    monkeypatch.setattr("bench.downstream.experiment.fit_and_predict", None)
    assert utility(photos, tmp_path, **settings).equals(summary)


@pytest.mark.parametrize(("settings", "message"), [({"k": 19}, "18 training photos"), ({"limit": 10}, "2 test photos")])
def test_it_refuses_a_k_or_a_test_set_that_the_photos_cannot_fill(photos, tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        utility(photos, tmp_path, **settings)
