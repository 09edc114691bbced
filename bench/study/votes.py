"""Votes from a study, or from a CSV file as a spreadsheet saves it."""

import csv
import io
from pathlib import Path

import pandas as pd

from bench.errors import UserError
from bench.names import normalise_name
from bench.study.store import ANSWERS, QUESTIONS, Study
from bench.tables import unguard

REQUIRED = ("rater", "image", "truth", "question", "answer")
_ALLOWED = {"truth": ANSWERS, "answer": ANSWERS, "question": QUESTIONS}
_BOOLEANS = dict.fromkeys(["true", "yes", "y", "1"], True) | dict.fromkeys(["false", "no", "n", "0"], False)


def read_votes(path: Path) -> pd.DataFrame:
    """Read the votes, with at least the required columns and `finished`."""
    if path.is_dir():
        return Study(path).votes()
    votes = _read_table(path)
    votes = votes[votes["answer"] != ""]  # left open by a rater who stopped
    for column in REQUIRED:
        typed = votes[column]
        if column in _ALLOWED:
            votes[column] = typed.str.casefold()
        wrong = ~votes[column].isin(_ALLOWED[column]) if column in _ALLOWED else typed == ""
        if wrong.any():
            line, wanted = wrong.idxmax(), " or ".join(_ALLOWED.get(column, ["filled in"]))
            raise UserError(f"{path}, line {line}: {column} is {typed[line]!r}, and must be {wanted}.")
    if (again := votes.duplicated(["rater", "image", "question"])).any():
        row = votes.loc[again.idxmax()]
        raise UserError(
            f"{path}, line {row.name}: {row['rater']} answers {row['question']} for {row['image']} a second time. "
            "Remove one of the rows or, if these are two people, give them different names."
        )
    if (changed := votes["truth"] != votes.groupby("image")["truth"].transform("first")).any():
        line = changed.idxmax()
        raise UserError(f"{path}, line {line}: {votes['image'][line]} is real on one line and generated on another.")
    complete = (
        votes.groupby("rater")["image"].transform("size") == votes["image"].nunique() * votes["question"].nunique()
    )
    under_way = ~_yes_or_no(path, votes, "finished", default=True)
    excluded = _yes_or_no(path, votes, "excluded", default=False)
    return votes.assign(finished=complete & ~under_way, under_way=under_way, excluded=excluded)


def _yes_or_no(path: Path, votes: pd.DataFrame, column: str, *, default: bool) -> pd.Series:
    typed = votes.get(column, pd.Series("", votes.index))
    values = typed.str.casefold().map(_BOOLEANS | {"": default})
    if values.isna().any():
        line = values.isna().idxmax()
        raise UserError(f"{path}, line {line}: {column} is {typed[line]!r}, and must be true or false.")
    return values.astype(bool)


def _read_table(path: Path) -> pd.DataFrame:
    """Read the rows under the header, as stripped text, indexed by their line in the file."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f'{path} is not UTF-8 text. Save it from the spreadsheet as "CSV UTF-8".') from error
    closest: list[str] = list(REQUIRED)
    for delimiter in ",;\t|":
        reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        rows = (
            (reader.line_num, [str(unguard(" ".join(normalise_name(cell).split()))) for cell in row]) for row in reader
        )
        try:
            for _, row in rows:
                header = [cell.casefold() for cell in row]
                if not (missing := [name for name in REQUIRED if name not in header]):
                    return _table(path, header, {line: cells for line, cells in rows if any(cells)})
                closest = min(closest, missing, key=len)
        except csv.Error as error:
            raise UserError(f"{path}, line {reader.line_num}: {error}") from error
    raise UserError(f"{path} needs the columns {', '.join(REQUIRED)}, and lacks {', '.join(closest)}.")


def _table(path: Path, header: list[str], rows: dict[int, list[str]]) -> pd.DataFrame:
    if twice := [name for name in REQUIRED if header.count(name) > 1]:
        raise UserError(f"{path} has two columns named {twice[0]}.")
    if long := [line for line, cells in rows.items() if any(cells[len(header) :])]:
        raise UserError(
            f"{path}, line {long[0]}: there are more cells than columns. Put quotes around text with commas."
        )
    kept = {line: cells for line, cells in rows.items() if [cell.casefold() for cell in cells] != header}
    padded = [(cells + [""] * len(header))[: len(header)] for cells in kept.values()]
    table = pd.DataFrame(padded, index=list(kept), columns=header, dtype=str)
    return table.loc[:, ~table.columns.duplicated()]
