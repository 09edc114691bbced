"""Label tables: Kaggle's `train.csv`, the Hub's `metadata.jsonl`, Roboflow's `_classes.csv`, and tables of boxes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from bench.data.files.images import upright_shape
from bench.data.files.marks import from_regions
from bench.data.files.regions import Region, Shape, box
from bench.data.sources.layout import SourceFile
from bench.data.sources.readers.cells import Row, csv_rows, json_lines, json_rows
from bench.data.sources.readers.class_names import ClassNames, is_mask_legend, read_text
from bench.data.sources.readers.columns import Table, are_numbers, class_columns
from bench.data.sources.readers.objects import COLUMN, Record, box_records
from bench.data.sources.readers.reading import SMALL, Folder, Reading
from bench.errors import UserError

FORMAT = "a table"


def read_table(folder: Folder) -> Reading:
    reading, classes = Reading(), defaultdict[str, set[str]](set)
    for table in _tables(folder, reading):
        if table.photo_column is not None:
            _add(reading, folder, table, classes)
        elif table.file.suffix != ".json" and (class_columns(table.header) or _is_named_as_labels(table.file)):
            reading.note_missing(table.file, [], [])
    for name, labels in classes.items():
        reading.labels[name] = min(labels)
        if len({label.casefold() for label in labels}) > 1:
            reading.set_aside[name] = "the label table gives it several classes"
    for file in folder.with_suffix(".xlsx", ".xls", ".ods"):
        reading.notes.append(f"Passed over {file.name}. If it lists the photos' classes, save it as CSV UTF-8.")
    return reading


def _tables(folder: Folder, reading: Reading) -> Iterator[Table]:
    for file in folder.with_suffix(".csv", ".tsv", ".jsonl"):
        if "submission" in file.path.stem.lower() or is_mask_legend(file):  # the first is Kaggle's example of an answer
            continue
        text, is_needed = read_text(file), _is_named_as_labels(file) and len(folder.index.labels) == 1
        if is_needed and text.count("\0") > len(text) / 10:
            raise _not_utf8(file)
        if file.suffix == ".jsonl":
            try:
                yield from _tables_of_records(folder, reading, file, json_lines(text))
            except ValueError as error:
                if is_needed:
                    raise UserError(f"{file.path} cannot be read: {error}.") from None
        else:
            start = Table(file, csv_rows(text[:SMALL]), folder.index)
            is_all = len(text) <= SMALL or (start.photo_column is None and not class_columns(start.header))
            yield start if is_all else Table(file, csv_rows(text), folder.index)
    for file, content in folder.json.items():
        if not folder.index.beside(file) and (rows := json_rows(content)) and class_columns(rows[0]):
            yield Table(file, rows, folder.index)


def _tables_of_records(folder: Folder, reading: Reading, file: SourceFile, records: list[Any]) -> Iterator[Table]:
    """Yield the table of the photos' classes and, if the records have `objects`, one of their boxes."""
    table = Table(file, json_rows(records), folder.index)
    has_boxes = COLUMN in table.header and table.photo_column is not None
    if not has_boxes or class_columns(table.header):
        yield table

    def shape_of(record: Record) -> Shape | None:
        with suppress(UserError):  # a photo that cannot be read is set aside later, with the reason
            for photo in folder.index.named(str(record.get(table.header[table.photo_column or 0])), file):
                return upright_shape(photo.path)
        return None

    try:
        if has_boxes and (boxes := box_records(records, shape_of)):
            yield Table(file, json_rows(boxes), folder.index)
    except ValueError as error:
        reading.notes.append(f"Passed over the boxes in {file.name}: {error}.")


def _is_named_as_labels(file: SourceFile) -> bool:
    return bool(class_columns([file.path.stem]) or file.named_split or file.path.stem.lower() == "metadata")


def _add(reading: Reading, folder: Folder, table: Table, classes: dict[str, set[str]]) -> None:
    file, labels = table.file, table.labels()
    reading.used.add(file)
    if not labels and file.named_split != "test" and len(folder.index.labels) == 1:
        reading.notes.append(f"{file.name} names photos, but not their classes. Head their column `label`.")
    if labels and are_numbers(labels):
        names = ClassNames(folder, reading).of(file)
        labels = [label and names.get(int(label), label) for label in labels]
    rows = [(row, x, table.photo(row, x)) for row, x in zip(table.rows, labels or [""] * len(table.rows), strict=True)]
    if labels and any("\ufffd" in label + table.name(row) for row, label, _ in rows):
        raise _not_utf8(file)
    for row, label, photo in rows:
        if photo:
            reading.set_split(photo, table.split(row), file)
            if label and not table.edges:
                classes[photo.name].add(label)
    if labels and table.edges:
        boxes = defaultdict(list)
        for row, label, photo in rows:
            boxes[photo.name if photo else table.name(row)].append((label, [row[n] for n in table.edges]))
        reading.add_all(
            folder, file, [from_regions(file.path, FORMAT, partial(_boxes, y), x) for x, y in boxes.items()]
        )
    elif labels:
        reading.classes_from.add(file.name)
        reading.note_missing(file, [table.name(row) for row, _, photo in rows if not photo], [x[2] for x in rows])


def _boxes(rows: list[tuple[str, Row]]) -> list[Region]:
    return [box(label, [float(edge.replace(",", ".")) for edge in edges]) for label, edges in rows]


def _not_utf8(file: SourceFile) -> UserError:
    return UserError(f"{file.path} is not UTF-8 text. Save it as CSV UTF-8.")
