"""A table's cells as text, from a file as people and spreadsheets save it."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import suppress
from typing import Any

from bench.tables import unguard

type Row = list[str]


def csv_rows(text: str) -> list[Row]:
    """Split at the delimiter that gives the most rows of one length."""

    def split(delimiter: str, source: str) -> list[Row]:
        with suppress(csv.Error):
            return list(csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=delimiter != "\t"))
        return []

    def score(delimiter: str) -> int:
        return max(Counter(len(row) for row in split(delimiter, text[:20_000]) if len(row) > 1).values(), default=0)

    return _tidy(split(max("\t;,|", key=score), text))


def json_lines(text: str) -> list[Any]:
    """Parse a JSON value a line. A `ValueError` names the first line that is none."""
    items = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            items += [json.loads(line)] if line.strip() else []
        except (ValueError, RecursionError):
            raise ValueError(f"line {number} is not valid JSON") from None
    return items


def json_rows(content: Any) -> list[Row]:
    """Read a list of records, or a map from file names to classes."""
    if isinstance(content, dict) and all(map(is_file_name, content)):
        content = [{"file": name, "label": x} for name, x in content.items() if isinstance(x, str | int)]
    if not isinstance(content, list) or not all(isinstance(item, dict) for item in content):
        return []
    header = list({key: None for item in content for key in item})
    return _tidy([header, *([cell_text(item.get(key)) for key in header] for item in content)])


def cell_text(value: object) -> str:
    """Spell a value, or a list of them. Anything that is nested deeper is left out."""
    return "+".join(str(x) for x in (value if isinstance(value, list) else [value]) if isinstance(x, str | int | float))


def is_file_name(cell: str) -> bool:
    return bool(re.search(r"\.[a-zA-Z]{3,4}$", cell))


def number_in(cell: str) -> float | None:
    with suppress(ValueError):
        return float({"true": "1", "false": "0"}.get(cell.lower(), cell).replace(",", "."))
    return None


def _tidy(rows: list[Row]) -> list[Row]:
    """Drop padding, empty rows, comments and what keeps a cell from being a formula, and give all rows one length."""
    rows = [
        [str(unguard(re.sub(r'^="(.*)"$', r"\1", x.strip(" \t\xa0\u200b\ufeff\x1a")))) for x in row] for row in rows
    ]
    rows = [row for row in rows if any(row) and not (row[0].startswith("#") and not any(row[1:]))]
    width = max(map(len, rows), default=0)
    return [row + [""] * (width - len(row)) for row in rows]
