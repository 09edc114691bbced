"""CSV files in which users' text stays text, in a spreadsheet and on the way back."""

import re
from pathlib import Path

import pandas as pd

from bench.files import write_text

# A spreadsheet would run a cell that starts so. An apostrophe in front makes it text.
_FORMULA = r"'*[=+\-@\t\r]"
_TEXT_COLUMNS = (
    "model",
    "label",
    "source",
    "method",
    "data_hash",
    "group",
    "image",
    "host",
    "donor",
    "error",
    "target_class",
    "condition",
    "rival",
    "crop",
)


def to_csv(table: pd.DataFrame) -> str:
    guarded = table.astype(object).map(_guard).infer_objects()
    whole = [column for column in table if pd.api.types.is_integer_dtype(table[column])]
    guarded[whole] = table[whole]
    return guarded.to_csv(index=False, float_format="%.8g", lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, to_csv(table))


def read_csv(path: Path) -> pd.DataFrame:
    """Read a table that `write_csv` wrote. A class named NA or 007 keeps its name."""
    table = pd.read_csv(path, dtype=dict.fromkeys(_TEXT_COLUMNS, str), keep_default_na=False, na_values=[""])
    for column in table.select_dtypes(exclude=["number", "bool"]):
        table[column] = table[column].map(unguard)
    return table


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and re.match(_FORMULA, cell) else cell


def unguard(cell: object) -> object:
    return cell[1:] if isinstance(cell, str) and re.match("'" + _FORMULA, cell) else cell
