"""A user's folder as a list of photos, each with its class, its given split and its annotation."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bench.data.annotations import Annotation, from_file
from bench.data.images import SUFFIXES, upright_shape
from bench.data.layout import Place, survey
from bench.data.masks import check_mask, check_shape
from bench.data.pairing import bare_stem, pair_annotations
from bench.errors import UserError
from bench.files import fingerprint
from bench.names import tidy
from bench.seeds import SEED, derive

UNLABELLED = "leaf"


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # relative to the source, with forward slashes
    folder_label: str
    split: str | None
    annotation: Annotation | None = None

    @classmethod
    def with_mask(cls, path: Path, mask: Path) -> "Photo":
        """One photo on its own. `mask` is a picture or an annotation."""
        return cls(path, path.name, "", None, from_file(mask, path))

    def reason(self, error: UserError) -> str:
        """What an error says of this photo, for a list that already names it."""
        return str(error).removeprefix(str(self.path)).strip()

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
    pictures = [place for place in places if place.is_picture and not place.among_masks]
    references = defaultdict(list)
    for place in filter(_is_reference, pictures):
        references[place.label.partition("/")[2]].append(place.path)
    stems = {place.key(place.path.stem) for place in pictures}
    photos = [
        place
        for place in pictures
        if not _is_reference(place)
        and not (bare_stem(place) != place.path.stem and place.key(bare_stem(place)) in stems)
    ]
    if not photos:
        raise UserError(f"{root} holds no photos. These kinds are read: {', '.join(sorted(SUFFIXES))}.")

    taken = {place.name for place in photos}
    others = [place for place in places if place.name not in taken and not _is_reference(place)]
    folders = [*(x for path, x in zip(masks, given, strict=True) if path != root), others]
    found = pair_annotations(photos, folders if annotated else [])

    spellings: dict[str, str] = {}

    def spelt(label: str) -> str:
        """`Healthy` in one place and `healthy ` in another are one class."""
        return spellings.setdefault(tidy(label).casefold(), tidy(label))

    found = {name: replace(x, labels=tuple(map(spelt, x.labels))) for name, x in sorted(found.items())}
    listed = [Photo(x.path, x.name, spelt(x.label), x.split, found.get(x.name)) for x in photos]
    return Source(root, listed, dict(references))


def _is_reference(place: Place) -> bool:
    return place.label.casefold().partition("/")[0] == "references"
