"""A user's photos, each with its class, its given split and its annotation."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from bench.data.files.annotations import PICTURES, Annotation, from_file
from bench.data.files.images import upright_shape
from bench.data.files.masks import WrongMaskError, check_mask, check_shape, is_inverted
from bench.errors import UserError
from bench.files import fingerprint
from bench.names import printable
from bench.seeds import SEED, derive_seed

UNLABELLED = "leaf"


@dataclass(frozen=True)
class Box:
    """A box around one leaf. Its edges are shares, from 0 to 1, of the upright photo's width and height."""

    left: float
    top: float
    right: float
    bottom: float
    label: str = ""

    def overlap(self, other: "Box") -> float:
        """Return the intersection over the union."""
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        shared = max(0, width) * max(0, height)
        return shared / (sum((x.right - x.left) * (x.bottom - x.top) for x in (self, other)) - shared)


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # relative to the source, with forward slashes
    photo_label: str  # the class of all its leaves, from its folder or a table
    split: str | None
    annotation: Annotation | None = None  # that outlines its leaves
    lesions: Annotation | None = None
    set_aside: str = ""  # why it may not be used
    boxes: tuple[Box, ...] = ()  # of a photo whose leaves are not outlined: each prompts an automatic mask

    @classmethod
    def with_mask(cls, path: Path, mask: Path) -> Self:
        """Pair one photo with a mask picture or an annotation."""
        annotation = from_file(mask, path)
        return cls(path, path.name, "", None, annotation, annotation if annotation.lesions else None)

    def reason(self, error: UserError) -> str:
        """Strip the paths from an error, for a list that already names this photo, so that one cause reads alike."""
        text = str(error).removeprefix(str(self.path)).replace(f" of the photo {self.path}", "")
        for file in (x.file for x in (self.annotation, self.lesions) if x):
            text = text.replace(f"The mask {file}", "its mask").replace(str(file), "its annotation")
        return printable(text).strip()

    def label(self, leaf: int = 0) -> str:
        """Return the photo's class, or else the one that this leaf's outline, box or lesions name."""
        drawn = self.annotation.label(leaf) if self.annotation else self.boxes[leaf].label if self.boxes else ""
        disease = self.lesions.label(0) if self.lesions and not self.lesions.labels else ""  # it marks only lesions
        return self.photo_label or drawn or disease or UNLABELLED

    def leaves(self, shape: tuple[int, ...] | None = None) -> list[np.ndarray]:
        """Return a checked mask for each leaf, at `shape` or else at the size of the upright photo."""
        if self.annotation is None:
            return []
        shape = shape or upright_shape(self.path)
        with self._checking(self.annotation, shape):
            masks = self.annotation.masks(shape)
            for mask in masks:
                check_mask(mask, self.annotation.file, shape, self.path)
                if self.annotation.format == PICTURES and is_inverted(mask):
                    raise WrongMaskError("is black on white, and a mask's leaf must be the white part")
        return masks

    def lesion_mask(self, shape: tuple[int, ...]) -> np.ndarray | None:
        """Return all that the user has marked as lesions, if there is any."""
        if self.lesions is None:
            return None
        mask = np.zeros(shape, bool)
        with self._checking(self.lesions, shape):
            for lesion in self.lesions.lesion_masks(shape):
                check_shape(lesion.shape, self.lesions.file, shape, self.path)
                mask |= lesion
        return mask

    def lesions_in(self, leaf: np.ndarray) -> np.ndarray | None:
        """Return the part of a leaf's mask that the user has marked as lesions, if there is any."""
        found = self.lesion_mask(leaf.shape)
        return found & leaf if found is not None and (found & leaf).any() else None

    @contextmanager
    def _checking(self, annotation: Annotation, shape: tuple[int, ...]) -> Iterator[None]:
        """Check the shape that the annotation states, and name both files in any error about its masks."""
        check_shape(annotation.shape or shape, annotation.file, shape, self.path)
        try:
            yield
        except WrongMaskError as error:
            raise WrongMaskError(error.cause, error.detail, annotation.file, self.path) from None


@dataclass(frozen=True)
class Source:
    root: Path
    photos: list[Photo]
    references: dict[str, list[Path]]  # style -> colour references
    notes: list[str]  # what was passed over
    layout: str = ""
    classes_from: str = ""  # the files or folders that give them, if any do
    split_from: str = ""
    annotations: dict[str, Annotation] = field(default_factory=dict)  # the user's own, boxes too, by photo

    def limited(self, limit: int | None) -> Self:
        """Keep at most `limit` photos a class. A larger limit keeps the photos of a smaller one."""
        classes = defaultdict(list)
        for photo in sorted(self.photos, key=lambda photo: derive_seed(SEED, photo.name)):
            classes[photo.label()].append(photo.name)
        kept = {name for names in classes.values() for name in names[:limit]}
        return replace(self, photos=[photo for photo in self.photos if photo.name in kept])

    def fingerprint(self) -> str:
        """Hash every photo, annotation and reference."""
        files = {photo.path for photo in self.photos} | {p for ps in self.references.values() for p in ps}
        files |= {x.file for photo in self.photos for x in (photo.annotation, photo.lesions) if x}
        return fingerprint(sorted(files), [photo.name for photo in self.photos])

    def fingerprint_of_labels(self) -> str:
        """Hash what tables, lists and boxes say, which no photo or mask holds."""
        rows = ((x.photo_label, x.annotation and x.annotation.labels, x.split, x.boxes) for x in self.photos)
        return fingerprint([], list(map(str, rows)))
