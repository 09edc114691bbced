"""A study's results as tables, and as the plot of the four rates (the study's Figure 13)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.console import say
from bench.report.columns import MODEL, NOTE, Column, Layout, N
from bench.report.plots import GREEN, ORANGE, plain, styled
from bench.report.text import print_table

_RATES = {"r_r": GREEN, "r_g": "#a9d3b8", "g_g": ORANGE, "g_r": "#f2cfa6"}
_RATER, _QUESTION = Column("rater", "Rater"), Column("question", "Question")
_SCORES = (
    N,
    Column("accuracy", "Accuracy", ".1%"),
    Column("p_value", "p", ".4f"),
    Column("cohens_h", "Cohen’s h", ".3f"),
    *(Column(key, key.upper().replace("_", "-"), ".0%") for key in _RATES),
)
_EQUIVALENCE = Column("equivalence_p", "Equivalence p", ".4f")


def tables(result: dict[str, Any]) -> list[tuple[Layout, pd.DataFrame]]:
    pooled = [{"question": q, **row, "kappa": result["fleiss_kappa"][q]} for q, row in result["pooled"].items()]
    several = len({row["model"] for row in result["models"]}) > 1
    parts = [
        (
            Layout(
                "All raters",
                "The interval is for these raters, and allows for their sharing images. An equivalence p under 0.05 "
                "puts accuracy within 10 points of chance. Fleiss’ κ is over the raters who finished.",
                (
                    _QUESTION,
                    Column("raters", "Raters", ".0f"),
                    *_SCORES,
                    _EQUIVALENCE,
                    Column("kappa", "Fleiss’ κ", ".3f"),
                ),
            ),
            pooled,
        ),
        (
            Layout(
                "By model",
                "Each model's images, with the real ones matched to them.",
                (MODEL, _QUESTION, *_SCORES, _EQUIVALENCE),
            ),
            result["models"],
        ),
        (
            Layout(
                "By rater",
                "Exact 95% intervals, and two-sided binomial tests against chance. R-G is the share of real images "
                "that were called generated.",
                (_RATER, _QUESTION, *_SCORES, NOTE),
            ),
            result["raters"],
        ),
        (
            Layout("By rater and model", "", (_RATER, MODEL, _QUESTION, *_SCORES, NOTE)),
            result["raters_by_model"] * several,
        ),
    ]
    return [(layout, _frame(rows)) for layout, rows in parts if rows]


def show(result: dict[str, Any]) -> None:
    for layout, table in tables(result):
        print_table(layout, table, spreads=True)
    say(f"\n{result['conclusion']}", "bold")


def _frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    table = pd.DataFrame([row | {"note": "" if row.get("finished", True) else "unfinished"} for row in rows])
    return table.rename(columns={"ci_low": "accuracy_low", "ci_high": "accuracy_high"})


@styled()
def rates_figure(result: dict[str, Any]) -> Figure:
    table = _frame(result["raters"])
    figure = Figure((9, 1.4 + 0.42 * table["rater"].nunique()), layout="constrained")
    groups = table.groupby("question", sort=False)
    for axes, (question, rows) in zip(figure.subplots(1, len(groups), squeeze=False)[0], groups, strict=True):
        places, rates = -np.arange(len(rows)), 100 * rows[list(_RATES)].astype(float).fillna(0)
        for key, colour in _RATES.items():
            right = key[0] == key[2]
            axes.barh(
                places + (0.19 if key[0] == "r" else -0.19),
                rates[key],
                0.36,
                left=0 if right else 100 - rates[key],
                color=colour,
                label=key.upper().replace("_", "-"),
            )
        axes.axvline(50, color="black", linewidth=0.8, linestyle=":")
        names = [plain(x.rater)[:30] + (" (unfinished)" if x.note else "") for x in rows.itertuples()]
        axes.set(title=question, xlim=(0, 100), xlabel="% of images", yticks=places, yticklabels=names)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    return figure
