"""Which of a table's columns hold the photos, their classes, their split and their boxes."""

from collections.abc import Iterable

from bench.data.sources.layout import SourceFile, split_in
from bench.data.sources.pairing import PhotoIndex
from bench.data.sources.readers.cells import Row, is_file_name, number_in
from bench.names import words_of

SAMPLE_ROWS = 2000  # in which the photos' column is looked for
TITLE_ROWS = 20  # that may stand above the header

_CLASS_WORDS = "label labels class classes classname disease diagnosis category target condition status clase kelas"
_PHOTO_WORDS = {"image", "img", "file", "filename", "filepath", "path", "photo", "picture", "url"}
_SPLIT_HEADERS = {"split", "set", "subset", "dataset", "partition", "usage", "phase"}
_EDGES = "xmin", "ymin", "xmax", "ymax"
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "-", "?"}


def class_columns(headers: Iterable[str]) -> list[str]:
    """List the headers that may name the class, the likeliest first."""
    ranks = _CLASS_WORDS.split()
    found = {x: [ranks.index(word) for word in words_of(x) if word in ranks] for x in headers}
    rest = {x: set(words_of(x)) - {*ranks, "name", "names", "id", "text", "type"} for x in found if found[x]}
    return sorted(rest, key=lambda x: (bool(rest[x]), min(found[x])))


class Table:
    """The rows below a file's header. The photos' column is the one that names the most photos, if any does."""

    def __init__(self, file: SourceFile, rows: list[Row], index: PhotoIndex) -> None:
        self.file, self.index = file, index
        top = self._header_row(rows[:TITLE_ROWS])
        self.header = rows[top] if top is not None else [""] * len(rows[0]) if rows else []
        self.rows = [row for row in rows[0 if top is None else top + 1 :] if row != self.header]
        scores = [self._photo_score(n) for n in range(len(self.header))]
        self.photo_column = scores.index(max(scores)) if scores and max(scores)[0] else None
        self.rows = [row for row in self.rows if self.name(row)]
        keys = ["".join(words_of(header)) for header in self.header]
        self.edges = [keys.index(x) for x in _EDGES] if set(_EDGES) <= set(keys) else []
        self.split_column = next((n for n, key in enumerate(keys) if key in _SPLIT_HEADERS), None)

    def _header_row(self, rows: list[Row]) -> int | None:
        """Choose among the rows above the first that names a photo."""
        above = next((n for n, row in enumerate(rows) if any(self.index.named(x, self.file) for x in row)), len(rows))
        return max(
            (n for n in range(above) if not _is_data(rows[n])), key=lambda n: _header_score(rows[n]), default=None
        )

    def _photo_score(self, column: int) -> tuple[bool, bool, int]:
        """Prefer a column that is headed as the photos', since row numbers may happen to name photos too."""
        cells, header = {row[column] for row in self.rows[:: 1 + len(self.rows) // SAMPLE_ROWS]}, self.header[column]
        count = sum(bool(self.index.named(cell, self.file)) for cell in cells)
        return bool(count) and not class_columns([header]), not _PHOTO_WORDS.isdisjoint(words_of(header)), count

    def name(self, row: Row) -> str:
        return row[self.photo_column or 0]

    def photo(self, row: Row, label: str) -> SourceFile | None:
        found = self.index.named(self.name(row), self.file, label)
        found = [x for x in found if x.split == self.split(row)] if len(found) > 1 else found
        return found[0] if len(found) == 1 else None

    def split(self, row: Row) -> str | None:
        return (None if self.split_column is None else split_in(row[self.split_column])) or self.file.named_split

    def labels(self) -> list[str]:
        """Return each row's class, or nothing if no column has classes."""
        others = [n for n in range(len(self.header)) if n not in (self.photo_column, self.split_column, *self.edges)]
        columns = {n: cells for n in others if any(cells := [_class(row[n]) for row in self.rows])}
        named = [n for header in class_columns(self.header) for n in columns if self.header[n] == header]
        flags = [
            n
            for n, cells in columns.items()
            if self.header[n] and _mostly(number_in(x or "0") in (0, 1) for x in cells)
        ]
        ticked = [[self.header[n] for n in flags if number_in(row[n]) == 1] for row in self.rows]
        if len(flags) > 1 and _mostly(len(x) == 1 for x in ticked) and set(named) <= set(flags):
            return ["+".join(headers) for headers in ticked]  # a column for each class
        if named:
            first = columns[named[0]]
            spelt = (
                columns[n] for n in named if not are_numbers(columns[n])
            )  # the numbers' names may stand beside them
            return next((x for x in spelt if len(set(zip(first, x, strict=True))) == len(set(first))), first)
        repeating = [cells for cells in columns.values() if 2 * len(set(cells)) <= len(cells)]
        return repeating[0] if len(repeating) == 1 and len(self.index.labels - {""}) < 2 else []


def are_numbers(cells: list[str]) -> bool:
    return all(cell.isdecimal() for cell in cells if cell)


def _class(cell: str) -> str:
    number = number_in(cell) if cell[:1].isdecimal() and not cell.isdecimal() else None
    return (
        "" if cell.casefold() in _MISSING else f"{number:.0f}" if number is not None and number.is_integer() else cell
    )


def _mostly(checks: Iterable[bool]) -> bool:
    results = list(checks)
    return 2 * sum(results) > len(results)


def _is_data(row: Row) -> bool:
    return any(map(is_file_name, row))


def _header_score(row: Row) -> tuple[int, int]:
    """Rank a row that names the photos' or the classes' column above a title."""
    filled = sum(map(bool, row))
    return (filled > 1) * sum(bool(class_columns([x]) or _PHOTO_WORDS.intersection(words_of(x))) for x in row), filled
