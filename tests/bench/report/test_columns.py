from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bench.report.build import Report
from bench.report.columns import LAYOUTS
from bench.report.marks import DOES_NOTHING, MARKS, legend
from bench.report.summary import show_summary

COLUMNS = list(dict.fromkeys(column for layout in LAYOUTS.values() for column in layout.columns))


def test_the_docs_define_every_column_and_mark_in_the_same_words():
    docs = (Path(__file__).parents[3] / "docs/protocol.md").read_text(encoding="utf-8")
    assert all(column.meaning.endswith(".") for column in COLUMNS)
    rows = [f"| `{column.key}` | {column.title} | {column.meaning} |" for column in COLUMNS]
    rows += [f"| {mark} | The row {meaning}. |" for mark, meaning in MARKS.items()]
    assert [row for row in rows if row not in docs] == []


@pytest.mark.parametrize(
    ("key", "title", "best_first"),
    [
        ("fmse", "fMSE ↓", [1, 2, 9]),
        ("psnr", "PSNR ↑", [9, 2, 1]),
        ("symptoms", "Symptoms →1", [0.9, 1.3, 0.2]),
        ("probe", "Probe accuracy →50%", [0.52, 0.4, 0.9]),
    ],
)
def test_a_column_ranks_its_values(key, title, best_first):
    (column,) = LAYOUTS["harmonization"].only(key)
    assert (column.title, sorted(np.roll(best_first, 1), key=column.badness)) == (title, best_first)


def test_the_legend_explains_only_what_the_table_has():
    table = pd.DataFrame({"model": ["a"], "fmse": 2, "fmse_low": 1, "fmse_std": None, "note": f"x; {DOES_NOTHING}"})
    assert [sentence.split()[0] for sentence in legend(LAYOUTS["harmonization"], table)] == ["Brackets", "↓", "A"]


def test_the_translation_table_names_its_disease_and_the_row_that_does_nothing(finished):
    table = finished.tables["translation"]
    assert table["target_class"][0] in LAYOUTS["translation"].caption_of(table)
    assert DOES_NOTHING in table.set_index("model")["note"]["composite"]


def test_the_summary_explains_only_the_columns_that_it_shows(tmp_path, capsys):
    table = pd.DataFrame({"model": ["cut"], "kid": 0.1, "recipe_share": 1.0, "note": ""})
    show_summary(Report(tmp_path, {"translation": table}))
    printed = capsys.readouterr().out
    assert "kernel distance" in printed
    assert "fMSE" not in printed
