"""A user's folder as a list of photos, each with its class, its given split and its annotation."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import yaml

from bench.data import annotations
from bench.data.annotations import Annotation
from bench.data.images import SUFFIXES, upright_shape
from bench.data.layout import Place, survey, tidy
from bench.data.masks import check_mask, check_shape
from bench.errors import UserError
from bench.files import fingerprint
from bench.seeds import SEED, derive

UNLABELLED = "leaf"


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # relative to the source, with forward slashes
    folder_label: str
    split: str | None
    annotation: Annotation | None = None

    def label(self, leaf: int = 0) -> str:
        """The class folder, or else the name that the annotation gives this leaf."""
        named = self.annotation.labels if self.annotation else ()
        return self.folder_label or (named[leaf] if named else "") or UNLABELLED

    def leaves(self) -> list[np.ndarray]:
        """One checked mask a leaf, at the size of the upright photo."""
        if self.annotation is None:
            return []
        shape, file = upright_shape(self.path), self.annotation.file
        check_shape(self.annotation.shape or shape, file, shape, self.path)
        masks = self.annotation.masks(shape)
        for mask in masks:
            check_mask(mask, file, shape, self.path)
        return masks


@dataclass(frozen=True)
class Source:
    root: Path
    photos: list[Photo]
    references: dict[str, list[Path]]  # style -> colour references

    def limited(self, limit: int | None) -> "Source":
        """At most `limit` photos a class. A larger limit keeps the photos of a smaller one."""
        classes = defaultdict(list)
        for photo in sorted(self.photos, key=lambda photo: derive(SEED, photo.name)):
            classes[photo.label()].append(photo.name)
        kept = {name for names in classes.values() for name in names[:limit]}
        return replace(self, photos=[photo for photo in self.photos if photo.name in kept])

    def fingerprint(self) -> str:
        """Changes when any photo, annotation or reference does."""
        files = {photo.path for photo in self.photos} | {p for ps in self.references.values() for p in ps}
        files |= {photo.annotation.file for photo in self.photos if photo.annotation}
        return fingerprint(sorted(files), [photo.name for photo in self.photos])


def read_source(root: Path, masks: Sequence[Path] = (), *, annotated: bool = True) -> Source:
    """Find the photos below `root`, and pair them with annotations in the folders `masks`, or else beside them."""
    given = [[Place(x, x.name, True, None, "")] if x.is_file() else survey(x) for x in masks]
    elsewhere = {x.path.resolve() for path, found in zip(masks, given, strict=True) if path != root for x in found}
    places = [place for place in survey(root) if not elsewhere or place.path.resolve() not in elsewhere]
    pictures = [place for place in places if _is_picture(place) and not place.among_masks]
    references = defaultdict(list)
    for place in filter(_is_reference, pictures):
        references[place.label.partition("/")[2]].append(place.path)
    stems = {place.key(place.path.stem) for place in pictures}
    photos = [
        place
        for place in pictures
        if not _is_reference(place) and not (_stem(place) != place.path.stem and place.key(_stem(place)) in stems)
    ]
    if not photos:
        raise UserError(f"{root} holds no photos. These kinds are read: {', '.join(sorted(SUFFIXES))}.")

    taken = {place.name for place in photos}
    others = [place for place in places if place.name not in taken and not _is_reference(place)]
    index, found = _Index(photos), dict[str, Annotation]()
    for files in [*(x for path, x in zip(masks, given, strict=True) if path != root), others] if annotated else []:
        for place, annotation in _annotations(files, index):
            for photo in index.photos_of(place, annotation.photo_name):
                found.setdefault(photo.name, annotation)

    spellings: dict[str, str] = {}

    def spelt(label: str) -> str:
        """`Healthy` in one place and `healthy ` in another are one class."""
        return spellings.setdefault(tidy(label).casefold(), tidy(label))

    found = {name: replace(x, labels=tuple(map(spelt, x.labels))) for name, x in sorted(found.items())}
    listed = [Photo(x.path, x.name, spelt(x.label), x.split, found.get(x.name)) for x in photos]
    return Source(root, listed, dict(references))


def _is_picture(place: Place) -> bool:
    return place.path.suffix.lower() in SUFFIXES


def _is_reference(place: Place) -> bool:
    return place.label.casefold().partition("/")[0] == "references"


def _stem(place: Place) -> str:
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
        for stem in place.path.stem, _stem(place):
            if photos := self.by_key.get(place.key(stem)):
                return photos
        _, label, stem = place.key(_stem(place))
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
    for place in sorted(filter(_is_picture, places), key=lambda place: _stem(place) != place.path.stem):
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
