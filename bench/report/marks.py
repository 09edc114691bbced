"""The notes that mark a row, and what the brackets and marks of a table mean."""

import pandas as pd

from bench.report.columns import Layout
from bench.runfolder import REFERENCES

PASS_THROUGH = "composite"  # the harmonizer that returns its input
DOES_NOTHING = "does nothing"
NO_BETTER = "does not beat doing nothing"
FAR_SHORT = "far short of its recipe"
TRAINED_ELSEWHERE = "trained elsewhere"
UNKNOWN_TRAINING = "it is unknown whether it saw the test photos"

MARKS = {
    DOES_NOTHING: "returns its input unchanged, which is the recoloured or pasted leaf",
    NO_BETTER: "scores no better than the untouched input",
    FAR_SHORT: "got under a tenth of its method's full training, so it says little about the method",
    TRAINED_ELSEWHERE: "is a checkpoint of its authors' own code, so it has no share of a recipe",
}


def notes_of(table: pd.DataFrame) -> pd.Series:
    """Split the rows' notes into their parts, each under its row's index."""
    return table.reindex(columns=["note"])["note"].astype("string").fillna("").str.split("; ").explode()


def is_reference(table: pd.DataFrame) -> pd.Series:
    """Find the rows that only frame the others, and so are never the best."""
    names = table.reindex(columns=["model", "condition"])
    framing = names["model"].isin([*REFERENCES, PASS_THROUGH]) | names["condition"].isin(["real", "all-real"])
    return framing | notes_of(table).eq(DOES_NOTHING).groupby(level=0).any().astype(bool)


def legend(layout: Layout, table: pd.DataFrame, *, spreads: bool = True) -> list[str]:
    """Explain, a sentence each, those brackets, arrows and marks that the table has."""
    columns = layout.shown(table)
    arrows, notes = {column.arrow[:1] for column in columns}, set(notes_of(table))

    def has(part: str) -> bool:
        return spreads and bool(table.reindex(columns=[f"{x.key}_{part}" for x in columns]).notna().any(axis=None))

    sentences = {
        "Brackets hold the 95% interval.": has("low"),
        "± is the standard deviation over seeds.": has("std"),
        "↓ means that lower is better.": "↓" in arrows,
        "↑ means that higher is better.": "↑" in arrows,
        "→ gives the value to come close to.": "→" in arrows,
    }
    sentences |= {f"A row marked “{mark}” {meaning}.": mark in notes for mark, meaning in MARKS.items()}
    return [sentence for sentence, applies in sentences.items() if applies]
