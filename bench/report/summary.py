"""A run's results on one screen."""

from collections.abc import Collection

import pandas as pd

from bench.console import say
from bench.report.build import Report
from bench.report.columns import KID, LAYOUTS, MODEL, Layout
from bench.report.marks import DOES_NOTHING, NO_BETTER
from bench.report.scores import SHORT_OF_RECIPE
from bench.report.text import print_table
from bench.runfolder import REFERENCES

BEST_HARMONIZERS, BEST_TRANSLATORS = 4, 3
SCORES = (*LAYOUTS["harmonization"].only("fmse", "relit", "symptoms"), KID)
COLUMNS = (MODEL, *SCORES, *LAYOUTS["harmonization"].only("recipe_share"))


def show_summary(report: Report, always: Collection[str] = ()) -> None:
    """Print the leading rows, those named in `always`, and what this much training can show."""
    harmonizers, ablations, translators = (
        report.tables.get(name, pd.DataFrame(columns=["model", "note"])).set_index("model")
        for name in ("harmonization", "ablation", "translation")
    )
    translators = translators.drop(list(REFERENCES), errors="ignore")
    rows = harmonizers.combine_first(translators).combine_first(ablations)
    notes, others = rows["note"].fillna(""), translators.index.difference(harmonizers.index, sort=False)
    leading = [*harmonizers.index[:BEST_HARMONIZERS], *rows.index[notes.str.contains(DOES_NOTHING)], *always]
    leading = [
        *harmonizers.index.intersection(leading, sort=False),
        *others.intersection([*others[:BEST_TRANSLATORS], *always], sort=False),
    ]
    leading = leading or list(ablations.index)

    title = f"Results of {len(rows)} models" + f": the leading {len(leading)}" * (len(leading) < len(rows))
    shown = rows.loc[leading].rename_axis("model").reset_index()
    for column in print_table(Layout(title, "", COLUMNS), shown, brief=True):
        if column in SCORES:
            say(f"{column.heading}: {column.meaning}", "dim")
    short = rows["recipe_share"] < SHORT_OF_RECIPE
    if short.any():
        losing = (short & notes.str.contains(NO_BETTER)).sum()
        say(
            f"{short.sum()} of these {len(rows)} models got under a tenth of their published training"
            + f",\nand {losing} of those cannot yet beat doing nothing" * bool(losing)
            + ".\nSo little training cannot show which method is better.",
            "yellow",
        )
    say(f"Every table, with intervals and pictures: {report.page}")
