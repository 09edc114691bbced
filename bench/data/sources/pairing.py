"""Which annotation is about which photo."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from bench.data.files import annotations
from bench.data.files.annotations import Annotation
from bench.data.sources.layout import SourceFile
from bench.errors import UserError
from bench.names import normalise_name


def pair_annotations(
    photos: list[SourceFile], folders: Iterable[list[SourceFile]]
) -> tuple[dict[str, Annotation], dict[str, Annotation]]:
    """Map each photo's name to the annotation of its leaves, and of its lesions. The earliest folder counts."""
    index, leaves, lesions = _Index(photos), dict[str, Annotation](), dict[str, Annotation]()
    for files in folders:
        for file, annotation in _annotations(files, index):
            for photo in index.photos_of(file, annotation.photo_name):
                if annotation.has_leaves:
                    leaves.setdefault(photo.name, annotation)
                if annotation.lesions:
                    lesions.setdefault(photo.name, annotation)
    return leaves, lesions


def bare_stem(file: SourceFile) -> str:
    """Return the stem without the ending that marks a mask or one of EISeg's previews."""
    return re.sub(r"(?i)[_.-](mask|pseudo|cutout)$", "", file.path.stem)


class _Index:
    """Finds the photos that an annotation is about."""

    def __init__(self, photos: list[SourceFile]) -> None:
        self.by_key, self.by_stem = defaultdict(list), defaultdict(list)
        for photo in photos:
            for stem in photo.path.stem, photo.path.name:  # x.png or x.jpg.png
                self.by_key[photo.key(stem)].append(photo)
                self.by_stem[photo.key(stem)[2]].append(photo)

    def beside(self, file: SourceFile) -> list[SourceFile]:
        """Find photos by the file's own name: in the matching folder, or anywhere if it has no class or split."""
        for stem in file.path.stem, bare_stem(file):
            if photos := self.by_key.get(file.key(stem)):
                return photos
        _, label, stem = file.key(bare_stem(file))
        return [
            photo
            for photo in self.by_stem.get(stem, [])
            if file.split in (None, photo.split) and label in ("", photo.label.casefold())
        ]

    def photos_of(self, file: SourceFile, photo_name: str | None) -> list[SourceFile]:
        photos = self.beside(file)
        if photo_name and len(photos) != 1:
            parts = normalise_name(photo_name).casefold().replace("\\", "/").split("/")
            candidates = self.by_stem.get(parts[-1]) or self.by_stem.get(Path(parts[-1]).stem, [])
            hints = {*parts[:-1], *normalise_name(file.name).casefold().split("/")[:-1]}
            scores = [len(hints.intersection(normalise_name(c.name).casefold().split("/"))) for c in candidates]
            photos = [c for c, score in zip(candidates, scores, strict=True) if score == max(scores)]
        if len(photos) > 1:
            raise UserError(
                f"{file.path} could be about {photos[0].name} or {photos[1].name}. Put it in a folder "
                "named as its photo's, and name it after the whole file name, as in x.jpg.png."
            )
        return photos


def _annotations(files: list[SourceFile], index: _Index) -> Iterator[tuple[SourceFile, Annotation]]:
    """Yield outlines before mask pictures, since only outlines tell leaves apart."""
    class_names = _yolo_names(files)
    for file in files:
        if file.path.suffix.lower() == ".json":
            expected = file.among_masks or index.beside(file) or re.search("(?i)annot|coco|instan", file.name)
            try:
                yield from ((file, found) for found in annotations.from_json(file.path))
            except UserError:
                if expected:  # any other broken JSON is somebody's notes
                    raise
    for file in files:
        if file.path.suffix.lower() == ".txt" and index.beside(file):
            is_note = not file.among_masks and not re.search(rb"\d\s+[01]\.\d+\s+[01]", file.path.read_bytes())
            if not is_note:
                yield file, annotations.from_yolo(file.path, class_names)
    for file in sorted((x for x in files if x.is_picture), key=lambda file: bare_stem(file) != file.path.stem):
        if file.among_lesions:
            yield file, annotations.from_lesion_picture(file.path)
        else:
            is_eiseg = file.path.parent.name == "label"
            yield file, (annotations.from_eiseg_labels if is_eiseg else annotations.from_picture)(file.path)


def _yolo_names(files: list[SourceFile]) -> dict[int, str]:
    for file in files:
        if file.path.name in ("data.yaml", "dataset.yaml"):
            try:
                names = yaml.safe_load(file.path.read_bytes())["names"]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
            except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
                raise UserError(f"{file.path} does not list YOLO's class `names`: {error}") from error
    return {}
