"""A study's results as tables, and as the plot of the four rates (the study's Figure 13)."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.console import say
from bench.report.columns import MODEL, NOTE, Column, Layout
from bench.report.plots import GREEN, ORANGE, plain, styled
from bench.report.text import print_table
from bench.study.store import Study

_RATES = {"r_r": GREEN, "r_g": "#a9d3b8", "g_g": ORANGE, "g_r": "#f2cfa6"}
_RATER = Column("rater", "Rater", meaning="The name that the rater gave, numbered if several gave the same.")
_QUESTION = Column("question", "Question", meaning="Whether the image was judged as a whole, or by its lesions.")
_SCORES = (
    Column("n", "n", ",.0f", meaning="The number of votes."),
    Column("accuracy", "Accuracy", ".1%", meaning="The share of right answers, where 50% is chance."),
    Column("p_value", "p", ".4f", meaning="The two-sided p-value of the accuracy against chance."),
    Column("cohens_h", "Cohen’s h", ".3f", meaning="The effect size against chance, where 0.2 counts as small."),
    Column("r_r", "R-R", ".0%", meaning="The share of real images that were called real."),
    Column("r_g", "R-G", ".0%", meaning="The share of real images that were called generated."),
    Column("g_g", "G-G", ".0%", meaning="The share of generated images that were called generated."),
    Column("g_r", "G-R", ".0%", meaning="The share of generated images that were called real."),
)
_EQUIVALENCE = Column(
    "equivalence_p", "Equivalence p", ".4f", meaning="Under 0.05, the accuracy is within 10 points of chance."
)

POOLED = Layout(
    "All raters",
    "The interval is for these raters, and allows for their sharing images.",
    (
        _QUESTION,
        Column("raters", "Raters", ".0f", meaning="The number of raters who voted."),
        *_SCORES,
        _EQUIVALENCE,
        Column("kappa", "Fleiss’ κ", ".3f", meaning="How far the raters who finished agree, where 0 is by chance."),
    ),
)
BY_MODEL = Layout(
    "By model", "Each model's images, with the real ones matched to them.", (MODEL, _QUESTION, *_SCORES, _EQUIVALENCE)
)
BY_RATER = Layout("By rater", "The intervals and tests are exact.", (_RATER, _QUESTION, *_SCORES, NOTE))
BY_RATER_AND_MODEL = Layout("By rater and model", "", (_RATER, MODEL, _QUESTION, *_SCORES, NOTE))
PROGRESS = Layout(
    "Raters",
    "",
    (
        _RATER,
        Column("code", "Personal code", meaning="What the rater types to continue in another browser."),
        Column("done", "Images done", ".0f", meaning="The number of images that the rater has answered."),
        Column("status", "Status", meaning="Not started, under way, finished or excluded."),
        Column("last_vote", "Last vote", meaning="When the rater last answered, in UTC."),
    ),
)


def tables(result: dict[str, Any]) -> list[tuple[Layout, pd.DataFrame]]:
    pooled = [{"question": q, **row, "kappa": result["fleiss_kappa"][q]} for q, row in result["pooled"].items()]
    several = len({row["model"] for row in result["models"]}) > 1
    parts = [
        (POOLED, pooled),
        (BY_MODEL, result["models"]),
        (BY_RATER, result["raters"]),
        (BY_RATER_AND_MODEL, result["raters_by_model"] * several),
    ]
    return [(layout, _frame(rows)) for layout, rows in parts if rows]


def show(result: dict[str, Any]) -> None:
    for layout, table in tables(result):
        print_table(layout, table, spreads=True)
    say(f"\n{result['conclusion']}", "bold")


def show_progress(study: Study) -> None:
    if len(raters := study.raters()):
        print_table(PROGRESS, raters)
    say(f"\n{len(raters)} raters have enrolled. The test has {len(study.items)} images.")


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
