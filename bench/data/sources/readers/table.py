"""Label tables: Kaggle's `train.csv`, the Hub's `metadata.jsonl`, Roboflow's `_classes.csv`, and tables of boxes."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property, partial

from bench.data.files.marks import from_regions
from bench.data.files.regions import Region, box
from bench.data.sources.layout import SourceFile, split_in
from bench.data.sources.readers.class_names import ClassNames, read_text
from bench.data.sources.readers.reading import Folder, Reading
from bench.errors import UserError
from bench.names import words_of
from bench.tables import unguard

FORMAT = "a table"
SAMPLE_ROWS = 2000  # in which the photos' column is looked for
TITLE_ROWS = 20  # that may stand above the header

_CLASS_WORDS = "label labels class classes classname disease diagnosis category target condition status clase kelas"
_PHOTO_WORDS = {"image", "img", "file", "filename", "filepath", "path", "photo", "picture", "url"}
_SPLIT_HEADERS = {"split", "set", "subset", "dataset", "partition", "usage", "phase"}
_EDGES = ["xmin", "ymin", "xmax", "ymax"]
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}
_FLAGS = {"0": False, "1": True, "false": False, "true": True, "": False}

Row = list[str]


def class_columns(headers: Iterable[str]) -> list[str]:
    """List the headers that may name the class, the likeliest first."""
    ranks = _CLASS_WORDS.split()
    found = {x: [ranks.index(word) for word in words_of(x) if word in ranks] for x in headers}
    rest = {x: set(words_of(x)) - {*ranks, "name", "names", "id", "text", "type"} for x in found if found[x]}
    return sorted(rest, key=lambda x: (bool(rest[x]), min(found[x])))


def read_table(folder: Folder) -> Reading:
    reading, classes = Reading(), defaultdict[str, set[str]](set)
    for file in folder.with_suffix(".csv", ".tsv", ".jsonl"):
        if "submission" in file.path.stem.lower() or read_text(file).startswith("Pixel Value"):
            continue  # Kaggle's example of an answer, and Roboflow's names for the levels of its masks
        table = _Table(file, folder)
        if table.photo_column is not None:
            _add(reading, table, classes)
        elif class_columns([*table.header, file.path.stem]) or file.named_split or file.path.stem == "metadata":
            if "\0" in table.text and not any(folder.index.labels):
                raise _not_utf8(file)
            reading.note_missing(file, [], [])
    for name, labels in classes.items():
        reading.labels[name] = min(labels)
        if len(labels) > 1:
            reading.set_aside[name] = "the label table gives it several classes"
    for file in folder.with_suffix(".xlsx", ".xls", ".ods"):
        reading.notes.append(f"Passed over {file.name}. If it lists the photos' classes, save it as CSV UTF-8.")
    return reading


def _add(reading: Reading, table: "_Table", classes: dict[str, set[str]]) -> None:
    file, labels = table.file, table.labels(reading)
    rows = [
        (row, label, table.photo(row, label))
        for row, label in zip(table.rows, labels or [""] * len(table.rows), strict=True)
    ]
    if any("\ufffd" in label + table.name(row) for row, label, _ in rows):
        raise _not_utf8(file)
    if not labels and not file.named_split and not any(table.folder.index.labels):
        reading.notes.append(f"{file.name} names photos, but not their classes. Head their column `label`.")
    if labels and table.edges:
        boxes = defaultdict(list)
        for row, label, photo in rows:
            boxes[photo.name if photo else table.name(row)].append((label, [row[n] for n in table.edges]))
        reading.add_all(
            table.folder, file, [from_regions(file.path, FORMAT, partial(_boxes, y), x) for x, y in boxes.items()]
        )
        return
    for row, label, photo in rows:
        if photo:
            reading.set_split(photo, table.split(row), file)
            if label:
                classes[photo.name].add(label)
    if labels:
        reading.classes_from.add(file.name)
        reading.note_missing(file, [table.name(row) for row, _, photo in rows if not photo], [x[2] for x in rows])


def _boxes(rows: list[tuple[str, Row]]) -> list[Region]:
    return [box(label, [edge.replace(",", ".") for edge in edges]) for label, edges in rows]


def _not_utf8(file: SourceFile) -> UserError:
    return UserError(f"{file.path} is not UTF-8 text. Save it as CSV UTF-8.")


class _Table:
    """A file's rows below its header, all of one length. The photos' column is the one that names the most photos."""

    def __init__(self, file: SourceFile, folder: Folder) -> None:
        self.file, self.folder, self.text = file, folder, read_text(file)
        rows = [
            [_cleaned(cell) for cell in row] for row in (_json_rows if file.suffix == ".jsonl" else _rows)(self.text)
        ]
        rows = [row for row in rows if any(row) and not (row[0].startswith("#") and not any(row[1:]))]
        width = max(map(len, rows), default=0)
        rows = [row + [""] * (width - len(row)) for row in rows]
        first = next((n for n, row in enumerate(rows[:TITLE_ROWS]) if any(map(self._photos, row))), TITLE_ROWS)
        top = max(range(len(rows[:first])), key=lambda n: _header_score(rows[n]), default=None)
        if top is not None and _header_score(rows[top]) < (True, 0, 0) and any(map(_is_file_name, rows[top])):
            top = None  # there is no header, and the first photos are missing
        self.header = [""] * width if top is None else rows[top]
        self.rows = [row for row in rows[0 if top is None else top + 1 :] if row != self.header]
        scores = [self._photo_score(n) for n in range(width)]
        self.photo_column = scores.index(max(scores)) if scores and max(scores)[0] else None
        self.rows = [row for row in self.rows if self.name(row)]
        keys = ["".join(words_of(header)) for header in self.header]
        self.edges = [keys.index(x) for x in _EDGES] if set(_EDGES) <= set(keys) else []
        self.split_column = next((n for n, key in enumerate(keys) if key in _SPLIT_HEADERS), None)

    def _photos(self, cell: str) -> list[SourceFile]:
        return self.folder.index.named(cell, self.file) if cell else []

    def _photo_score(self, column: int) -> tuple[bool, bool, int]:
        """Prefer a column that is headed as the photos', since row numbers may happen to name photos too."""
        cells = {row[column] for row in self.rows[:: 1 + len(self.rows) // SAMPLE_ROWS]}
        count, words = sum(bool(self._photos(cell)) for cell in cells), set(words_of(self.header[column]))
        return bool(count) and not class_columns([self.header[column]]), bool(words & _PHOTO_WORDS), count

    def name(self, row: Row) -> str:
        return row[self.photo_column or 0]

    def photo(self, row: Row, label: str) -> SourceFile | None:
        found = self.folder.index.named(self.name(row), self.file, label)
        found = [x for x in found if x.split == self.split(row)] if len(found) > 1 else found
        return found[0] if len(found) == 1 else None

    def split(self, row: Row) -> str | None:
        return (None if self.split_column is None else split_in(row[self.split_column])) or self.file.named_split

    @cached_property
    def _columns(self) -> dict[int, list[str]]:
        """Return the cells of every column that could hold classes."""
        others = [n for n in range(len(self.header)) if n not in (self.photo_column, self.split_column, *self.edges)]
        columns = {n: ["" if row[n].casefold() in _MISSING else _whole(row[n]) for row in self.rows] for n in others}
        return {n: cells for n, cells in columns.items() if any(cells)}

    def labels(self, reading: Reading) -> list[str]:
        """Return each row's class, or nothing if the table has none."""
        columns, ranked = self._columns, class_columns(self.header)
        flags = [n for n, cells in columns.items() if self.header[n] and all(x.lower() in _FLAGS for x in cells)]
        ticked = [[self.header[n] for n in flags if _FLAGS[row[n].lower().removesuffix(".0")]] for row in self.rows]
        named = [n for header in ranked for n in columns if self.header[n] == header]
        if len(flags) > 1 and 2 * sum(len(x) == 1 for x in ticked) > len(ticked) and set(named) <= set(flags):
            return ["+".join(headers) for headers in ticked]  # a column for each class
        repeating = [n for n, cells in columns.items() if 2 * len(set(cells)) <= len(cells)]
        if not named and (len(repeating) != 1 or len(self.folder.index.labels - {""}) > 1):
            return []
        first = columns[(named or repeating)[0]]
        if not _are_numbers(first):
            return first
        for cells in (columns[n] for n in named):  # the names of those numbers may stand beside them
            if not _are_numbers(cells) and len(set(zip(first, cells, strict=True))) == len(set(first)):
                return cells
        names = ClassNames(self.folder, reading).of(self.file)
        return [names.get(int(cell), cell) if cell else "" for cell in first]


def _rows(text: str) -> list[Row]:
    """Split at the delimiter that gives the most rows of one length, above 1."""

    def rows(delimiter: str, source: str) -> list[Row]:
        with suppress(csv.Error):
            return list(csv.reader(io.StringIO(source), delimiter=delimiter, skipinitialspace=delimiter != "\t"))
        return []

    def score(delimiter: str) -> int:
        return max(Counter(len(row) for row in rows(delimiter, text[:20_000]) if len(row) > 1).values(), default=0)

    return rows(max("\t;,|", key=score), text)


def _json_rows(text: str) -> list[Row]:
    with suppress(ValueError, RecursionError, AttributeError):
        items = [json.loads(line) for line in text.splitlines() if line.strip()]
        header = list({key: None for item in items for key in item.keys()})  # noqa: SIM118
        return [header, *([cell_text(item.get(key)) for key in header] for item in items)]
    return []


def cell_text(value: object) -> str:
    return "+".join(map(str, value)) if isinstance(value, list) else "" if value is None else str(value)


def _cleaned(cell: str) -> str:
    return str(unguard(re.sub(r'^="(.*)"$', r"\1", cell.strip(" \t\xa0\u200b\ufeff\x1a"))))


def _whole(cell: str) -> str:
    return re.sub(r"^(\d+)[.,]0+$", r"\1", cell)


def _are_numbers(cells: list[str]) -> bool:
    return all(cell.isdecimal() for cell in cells if cell)


def _is_file_name(cell: str) -> bool:
    return bool(re.search(r"\.[a-zA-Z]{3,4}$", cell))


def _header_score(row: Row) -> tuple[bool, int, int]:
    """Rank a row that names the photos' or the classes' column above a title, and a row of data."""
    known = [x for x in row if not _is_file_name(x) and (class_columns([x]) or _PHOTO_WORDS.intersection(words_of(x)))]
    filled = sum(map(bool, row))
    return bool(known) and filled > 1, len(known) * (filled > 1), filled
