"""Which annotation is about which photo."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import yaml

from bench.data import annotations
from bench.data.annotations import Annotation
from bench.data.layout import Place
from bench.errors import UserError
from bench.names import tidy


def pair_annotations(photos: list[Place], folders: Iterable[list[Place]]) -> dict[str, Annotation]:
    """By the photo's name. Of several for one photo, the one in the earliest folder counts."""
    index, found = _Index(photos), dict[str, Annotation]()
    for files in folders:
        for place, annotation in _annotations(files, index):
            for photo in index.photos_of(place, annotation.photo_name):
                found.setdefault(photo.name, annotation)
    return found


def bare_stem(place: Place) -> str:
    """The stem without the ending that marks a mask or one of EISeg's previews."""
    return re.sub(r"(?i)[_.-](mask|pseudo|cutout)$", "", place.path.stem)


class _Index:
    """Finds the photos that an annotation is about."""

    def __init__(self, photos: list[Place]) -> None:
        self.by_key, self.by_stem = defaultdict(list), defaultdict(list)
        for photo in photos:
            for stem in photo.path.stem, photo.path.name:  # x.png or x.jpg.png
                self.by_key[photo.key(stem)].append(photo)
                self.by_stem[photo.key(stem)[2]].append(photo)

    def beside(self, place: Place) -> list[Place]:
        """By the file's own name: in the matching folder, or anywhere if its folders say less."""
        for stem in place.path.stem, bare_stem(place):
            if photos := self.by_key.get(place.key(stem)):
                return photos
        _, label, stem = place.key(bare_stem(place))
        return [
            photo
            for photo in self.by_stem.get(stem, [])
            if place.split in (None, photo.split) and label in ("", photo.label.casefold())
        ]

    def photos_of(self, place: Place, photo_name: str | None) -> list[Place]:
        photos = self.beside(place)
        if photo_name and len(photos) != 1:
            parts = tidy(photo_name).casefold().replace("\\", "/").split("/")
            candidates = self.by_stem.get(parts[-1]) or self.by_stem.get(Path(parts[-1]).stem, [])
            hints = {*parts[:-1], *tidy(place.name).casefold().split("/")[:-1]}
            scores = [len(hints.intersection(tidy(c.name).casefold().split("/"))) for c in candidates]
            photos = [c for c, score in zip(candidates, scores, strict=True) if score == max(scores)]
        if len(photos) > 1:
            raise UserError(
                f"{place.path} could be about {photos[0].name} or {photos[1].name}. Put it in a folder "
                "named as its photo's, and name it after the whole file name, as in x.jpg.png."
            )
        return photos


def _annotations(places: list[Place], index: _Index) -> Iterator[tuple[Place, Annotation]]:
    """Best first: outlines tell leaves apart, and a picture of them all does not."""
    class_names = _yolo_names(places)
    for place in places:
        if place.path.suffix.lower() == ".json":
            expected = place.among_masks or index.beside(place) or re.search("(?i)annot|coco|instan", place.name)
            try:
                yield from ((place, found) for found in annotations.from_json(place.path))
            except UserError:
                if expected:  # any other broken JSON is somebody's notes
                    raise
    for place in places:
        if place.path.suffix.lower() == ".txt" and index.beside(place):
            is_note = not place.among_masks and not re.search(rb"\d\s+[01]\.\d+\s+[01]", place.path.read_bytes())
            if not is_note:
                yield place, annotations.from_yolo(place.path, class_names)
    for place in sorted((x for x in places if x.is_picture), key=lambda place: bare_stem(place) != place.path.stem):
        is_eiseg = place.path.parent.name == "label"
        yield place, (annotations.from_eiseg_labels if is_eiseg else annotations.from_picture)(place.path)


def _yolo_names(places: list[Place]) -> dict[int, str]:
    for place in places:
        if place.path.name in ("data.yaml", "dataset.yaml"):
            try:
                names = yaml.safe_load(place.path.read_bytes())["names"]
                pairs = names.items() if isinstance(names, dict) else enumerate(names)
                return {int(number): str(name) for number, name in pairs}
            except (yaml.YAMLError, KeyError, TypeError, ValueError) as error:
                raise UserError(f"{place.path} does not list YOLO's class `names`: {error}") from error
    return {}
