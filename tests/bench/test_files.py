import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.errors import UserError
from bench.files import atomic, read_record
from bench.journal import Journal
from bench.tables import read_csv, to_csv, write_csv


@given(st.lists(st.text("=+-@'\",;a1 .\n葉", min_size=1) | st.sampled_from(["NA", "007", "nan"]), min_size=1))
def test_text_comes_back_from_csv_as_it_was(tmp_path_factory, labels):
    path = tmp_path_factory.mktemp("csv") / "t.csv"
    write_csv(path, pd.DataFrame({"label": labels, "score": -1.5}))
    assert read_csv(path).to_dict("list") == {"label": labels, "score": [-1.5] * len(labels)}


def test_a_formula_is_written_as_text_and_a_negative_number_is_not():
    assert to_csv(pd.DataFrame({"label": ["=1+1"], "kid": [-0.5]})) == "label,kid\n'=1+1,-0.5\n"


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "a.txt").write_text("old")
    with pytest.raises(ZeroDivisionError), atomic(path) as temporary:
        temporary.write_text("half of the new")
        assert path.read_text() == "old"
        raise ZeroDivisionError
    assert [(x.name, x.read_text()) for x in tmp_path.iterdir()] == [("a.txt", "old")]


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "run.json").write_text('{"format": 99}')
    with pytest.raises(UserError, match="Upgrade"):
        read_record(tmp_path / "run.json")


def test_a_torn_line_spoils_no_other(tmp_path):
    Journal(path := tmp_path / "j", "k").add({"k": 1})
    path.write_text(path.read_text() + '\n{"k": 2, "x')
    Journal(path, "k").add({"k": 3})
    assert list(Journal(path, "k").items) == [1, 3]
