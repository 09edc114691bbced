"""Recognises the layout: runs the readers, and refuses to guess between two that describe the same photos."""

from collections.abc import Callable
from itertools import combinations

from bench.data.sources.readers.folders import read_cyclegan
from bench.data.sources.readers.reading import Folder, Reading
from bench.data.sources.readers.shapes import read_coco, read_cvat, read_eiseg, read_labelme
from bench.data.sources.readers.table import read_table
from bench.data.sources.readers.voc import read_voc
from bench.data.sources.readers.yolo import read_yolo
from bench.errors import UserError, suggestion
from bench.names import words_of

FOLDERS, TABLE, PARQUET, IHARMONY = "folders", "table", "parquet", "iharmony4"
READERS: dict[str, Callable[[Folder], Reading]] = {
    "coco": read_coco,
    "labelme": read_labelme,
    "eiseg": read_eiseg,
    "yolo": read_yolo,
    "voc": read_voc,
    "cvat": read_cvat,
    TABLE: read_table,
    "cyclegan": read_cyclegan,
}
TITLES = {
    FOLDERS: "class folders",
    "coco": "COCO",
    "labelme": "Labelme",
    "eiseg": "EISeg",
    "yolo": "YOLO",
    "voc": "Pascal VOC",
    "cvat": "CVAT XML",
    TABLE: "label table",
    "cyclegan": "CycleGAN folders",
    PARQUET: "Parquet",
    IHARMONY: "iHarmony4",
}


def find_layout(name: str | None) -> str | None:
    """Find the layout that the user means, by its name or its title."""
    for layout, title in TITLES.items():
        if name is None or "".join(words_of(name)) in (layout, "".join(words_of(title))):
            return name and layout
    raise UserError(f"There is no layout named {name!r}. {suggestion(name or '', list(TITLES))}")


def both_fit(first: str, second: str, evidence: str) -> UserError:
    return UserError(
        f"Two layouts fit these photos, {TITLES[first]} and {TITLES[second]}: {evidence}. "
        f"Choose one with --layout {first} or --layout {second}."
    )


def read_layouts(folder: Folder, layout: str | None) -> dict[str, Reading]:
    """Return the reading of `layout`, or else of every layout, including those that only have something to report."""
    readings = {name: read(folder) for name, read in READERS.items() if layout in (None, name)}
    for (first, a), (second, b) in combinations(readings.items(), 2):
        if shared := [x for x in a.annotations if x in b.annotations and _has_leaves(a, x) and _has_leaves(b, x)]:
            files = a.annotations[shared[0]].file, b.annotations[shared[0]].file
            raise both_fit(first, second, f"{files[0]} and {files[1]} both mark {shared[0]}")
    return readings


def _has_leaves(reading: Reading, photo: str) -> bool:
    return bool(reading.annotations[photo].labels)
