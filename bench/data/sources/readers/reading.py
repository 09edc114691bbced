"""What every reader is given, and what it returns."""

import mmap
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from bench.data.files.annotations import PICTURES, Annotation
from bench.data.sources.layout import SourceFile
from bench.data.sources.pairing import PhotoIndex
from bench.errors import UserError
from bench.files import read_json

SMALL = 2**20  # bytes. A larger JSON file is searched before it is parsed, and a larger YAML file is passed over
NAMED = 3  # files in one note

_KEYS = b'"shapes"', b'"annotations"', b'"points"', b'"image_id"'


@dataclass
class Folder:
    """The photos, and the other files that may describe them."""

    index: PhotoIndex
    files: list[SourceFile]
    rectangles_are_boxes: bool = True  # in a Labelme set that has no other shapes

    def with_suffix(self, *suffixes: str) -> list[SourceFile]:
        return [file for file in self.files if file.suffix in suffixes]

    def looks_like_annotation(self, file: SourceFile) -> bool:
        is_named_so = bool(re.search("(?i)annot|coco|instan", file.name))
        return is_named_so or file.among_masks or bool(self.index.beside(file))

    @cached_property
    def json(self) -> dict[SourceFile, Any]:
        """Parse each JSON file that may hold annotations or class names. An invalid one gives its error."""
        found: dict[SourceFile, Any] = {}
        for file in filter(_may_be_annotation, self.with_suffix(".json")):
            try:
                found[file] = read_json(file.path)
            except UserError as error:
                found[file] = error
            if isinstance(found[file], dict):
                found[file].pop("imageData", None)  # Labelme's copy of the whole photo
        return found


def _may_be_annotation(file: SourceFile) -> bool:
    with suppress(OSError), file.path.open("rb") as stream:
        if file.path.stat().st_size <= SMALL:
            return True
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return b"\0" in data[:4] or any(data.find(key) >= 0 for key in _KEYS)
    return False


@dataclass
class Reading:
    """What one layout says of the photos, each by its name."""

    annotations: dict[str, Annotation] = field(default_factory=dict)
    lesions: dict[str, Annotation] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # of whole photos
    splits: dict[str, str] = field(default_factory=dict)
    set_aside: dict[str, str] = field(default_factory=dict)
    classes_from: set[str] = field(default_factory=set)  # the files that name the classes
    split_from: set[str] = field(default_factory=set)
    subsets: set[str] = field(default_factory=set)  # folders that name no class, in lower case
    used: set[SourceFile] = field(default_factory=set)  # the files that this reader understood
    unmatched: list[SourceFile] = field(default_factory=list)  # those of them that are about no photo
    notes: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.annotations or self.lesions or self.labels)

    def add(self, photo: SourceFile | None, file: SourceFile, annotation: Annotation) -> None:
        """Take a file's annotation of one photo. An outline outranks a box, and otherwise the first one counts."""
        self.used.add(file)
        if photo is None:
            self.unmatched.append(file)
            return
        if annotation.lesions:
            self.lesions.setdefault(photo.name, annotation)
        self.annotations[photo.name] = best([self.annotations.get(photo.name, annotation), annotation])

    def add_all(self, folder: Folder, file: SourceFile, annotations: list[Annotation]) -> None:
        """Take a file that is about many photos. Its name, as in `instances_val.json`, may give their split."""
        self.used.add(file)
        self.subsets.add(file.subset)
        photos = [folder.index.photo_of(file, x.photo_name, alone=len(annotations) == 1) for x in annotations]
        for photo, annotation in zip(photos, annotations, strict=True):
            if photo:
                self.add(photo, file, annotation)
                self.classes_from.add(file.name)
                self.set_split(photo, self.splits.get(photo.name) or file.named_split, file)
        self.note_missing(file, [str(x.photo_name) for x, y in zip(annotations, photos, strict=True) if not y], photos)

    def set_split(self, photo: SourceFile, split: str | None, file: SourceFile) -> None:
        if split and not photo.split:
            self.splits[photo.name] = split
            self.split_from.add(file.name)

    def note_missing(self, file: SourceFile, missing: list[str], photos: list[SourceFile | None]) -> None:
        if missing and any(photos):
            self.notes.append(f"{file.name} names photos that are not here: {a_few(missing)}.")
        elif not any(photos):
            self.notes.append(f"{file.name} matches no photo." + f" It names {a_few(missing)}." * bool(missing))


def best(annotations: Sequence[Annotation]) -> Annotation:
    """Return the first with outlines, or else with boxes, or else with lesions. Another may name its one class."""
    chosen = max(annotations, key=lambda x: (bool(x.rasterise), bool(x.boxes), bool(x.lesions)))
    labels = next((x.labels[:1] for x in annotations if x.labels), ())
    return replace(chosen, labels=labels) if chosen.format == PICTURES and chosen.rasterise else chosen


def a_few(names: Iterable[str]) -> str:
    unique = list(dict.fromkeys(names))
    return ", ".join(unique[:NAMED]) + f" and {len(unique) - NAMED} more" * (len(unique) > NAMED)


def by_folder(files: Iterable[SourceFile], text: str) -> list[str]:
    """Say one thing of many files, once for each top folder."""
    folders = defaultdict(list)
    for file in files:
        folders[file.folder.partition("/")[0]].append(file.name)
    return [f"{text}: {a_few(names)}." for names in folders.values()]
