"""A user's folder as a list of photos, each with its class, its given split and its annotation."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from bench.data.files.annotations import Annotation, from_file
from bench.data.files.images import SUFFIXES, upright_shape
from bench.data.files.masks import check_mask, check_shape
from bench.data.files.maskstore import MaskStore
from bench.data.sources.layout import Listing, SourceFile, list_files
from bench.data.sources.pairing import bare_stem, pair_annotations
from bench.errors import UserError
from bench.files import fingerprint
from bench.names import normalise_name
from bench.parallel import parallel_map
from bench.seeds import SEED, derive_seed

UNLABELLED = "leaf"
_UNREAD_PICTURES = {
    ".gif",
    ".avif",
    ".jxl",
    ".jp2",
    ".psd",
    ".dng",
    ".cr2",
    ".cr3",
    ".nef",
    ".arw",
    ".raf",
    ".orf",
    ".rw2",
}


@dataclass(frozen=True)
class Box:
    """A box around one leaf. Its edges are shares, from 0 to 1, of the upright photo's width and height."""

    left: float
    top: float
    right: float
    bottom: float
    label: str = ""


@dataclass(frozen=True)
class Photo:
    path: Path
    name: str  # relative to the source, with forward slashes
    folder_label: str
    split: str | None
    annotation: Annotation | None = None
    lesions: Annotation | None = None
    set_aside: str = ""  # why its automatic mask may not be used
    boxes: tuple[Box, ...] = ()  # of a photo whose leaves are not outlined: each prompts an automatic mask

    @classmethod
    def with_mask(cls, path: Path, mask: Path) -> "Photo":
        """Pair one photo with a mask picture or an annotation."""
        annotation = from_file(mask, path)
        return cls(path, path.name, "", None, annotation, annotation if annotation.lesions else None)

    def reason(self, error: UserError) -> str:
        """Strip this photo's path from an error, for a list that already names it."""
        return str(error).removeprefix(str(self.path)).strip()

    def label(self, leaf: int = 0) -> str:
        """Return the class folder, or else the name that the annotation gives this leaf."""
        named = self.annotation.labels if self.annotation else ()
        return self.folder_label or (named[leaf] if named else "") or UNLABELLED

    def leaves(self, shape: tuple[int, ...] | None = None) -> list[np.ndarray]:
        """Return a checked mask for each leaf, at `shape` or else at the size of the upright photo."""
        if self.annotation is None:
            return []
        shape, file = shape or upright_shape(self.path), self.annotation.file
        check_shape(self.annotation.shape or shape, file, shape, self.path)
        masks = self.annotation.masks(shape)
        for mask in masks:
            check_mask(mask, file, shape, self.path)
        return masks

    def lesions_in(self, leaf: np.ndarray) -> np.ndarray | None:
        """Return the part of a leaf's mask that the user has outlined as lesions, if there is any."""
        found = self.lesions.lesion_mask(leaf.shape) & leaf if self.lesions else None
        return found if found is not None and found.any() else None


@dataclass(frozen=True)
class Source:
    root: Path
    photos: list[Photo]
    references: dict[str, list[Path]]  # style -> colour references
    notes: list[str]  # what was passed over

    def limited(self, limit: int | None) -> "Source":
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


def read_source(
    root: Path, masks: Sequence[Path] = (), *, layout: str | None = None, annotated: bool = True, by_name: bool = False
) -> Source:
    """Find the photos below `root`, and pair them with annotations in the folders `masks`, or else beside them.

    An automatic mask goes with the contents of the photo that it was made for or, given `by_name`, with its name.
    """
    given = {
        path: Listing([SourceFile(path, path.name, True, None, "")]) if path.is_file() else list_files(path)
        for path in masks
        if path != root
    }
    elsewhere, listing = {file.path.resolve() for found in given.values() for file in found.files}, list_files(root)
    files = [file for file in listing.files if not elsewhere or file.path.resolve() not in elsewhere]
    pictures = [file for file in files if file.is_picture and not file.among_masks]
    references = defaultdict(list)
    for file in filter(_is_reference, pictures):
        references[file.label.partition("/")[2]].append(file.path)
    stems = {file.key(file.path.stem) for file in pictures}
    photos = [
        file
        for file in pictures
        if not _is_reference(file) and not (bare_stem(file) != file.path.stem and file.key(bare_stem(file)) in stems)
    ]
    if not photos:
        raise UserError(f"{root} holds no photos. These kinds are read: {', '.join(sorted(SUFFIXES))}.")

    taken = {file.name for file in photos}
    others = [file for file in files if file.name not in taken and not _is_reference(file)]
    found, lesions = pair_annotations(photos, [*(x.files for x in given.values()), others] if annotated else [])

    spellings: dict[str, str] = {}

    def spelt(label: str) -> str:
        """Unify spellings, so that `Healthy` and `healthy ` are one class."""
        return spellings.setdefault(normalise_name(label).casefold(), normalise_name(label))

    found = {name: replace(x, labels=tuple(map(spelt, x.labels))) for name, x in sorted(found.items())}
    listed = [Photo(x.path, x.name, spelt(x.label), x.split, found.get(x.name), lesions.get(x.name)) for x in photos]
    notes = [f"Passed over {listing.own_pictures} pictures that LeafBench wrote."] * bool(listing.own_pictures)
    notes += _classes_without_photos(others, photos)
    if annotated and (stores := list(chain(*(x.mask_stores for x in (*given.values(), listing))))):
        listed = with_stored_masks(listed, stores, notes, by_name=by_name)
    used = {annotation.file for annotation in (*found.values(), *lesions.values())}
    notes += [
        f"Nothing in {path} matches a photo."
        for path, x in given.items()
        if not x.mask_stores and used.isdisjoint(file.path for file in x.files)
    ]
    return Source(root, listed, dict(references), notes)


def with_stored_masks(
    photos: list[Photo], stores: list[MaskStore], notes: list[str], *, by_name: bool = False
) -> list[Photo]:
    """Give each photo its automatic mask or its review's verdict. Only an accepted mask outranks the user's own."""
    stored, names = defaultdict(list), {name for store in stores for name in store.records}
    for store in stores:
        for record in store.records.values():
            stored[record.source if by_name else record.digest].append((store, record))
    keys = parallel_map(lambda photo: photo.name if by_name else fingerprint([photo.path]), photos)
    result, counts = [], Counter[str]()
    for photo, key in zip(photos, keys, strict=True):
        if key in stored:
            store, record = min(stored[key], key=lambda x: (not x[1].reviewed, x[1].source != photo.name))
            automatic = store.annotation(record) if record.usable else None
            if photo.annotation and not (automatic and record.reviewed):
                counts["have masks of your own, which are used in place of the automatic ones"] += 1
            else:
                counts["use the mask that you accepted in review, in place of your own"] += bool(photo.annotation)
                label = photo.folder_label or (photo.label() if photo.annotation else "")
                reason = "" if automatic else record.reason_unusable
                photo = replace(photo, folder_label=label, annotation=automatic, set_aside=reason)
        elif photo.name in names and not photo.annotation:
            counts["have changed since their automatic masks were made, which are therefore not used"] += 1
        result.append(photo)
    notes += [f"{count} photos {text}." for text, count in counts.items() if count]
    return result


def _classes_without_photos(others: list[SourceFile], photos: list[SourceFile]) -> list[str]:
    """Name the folders whose only pictures are of a kind that is not read, such as a camera's raw files."""
    labels = {photo.label for photo in photos}
    unread = Counter(x.label for x in others if x.path.suffix.lower() in _UNREAD_PICTURES and x.label not in labels)
    return [
        f"Passed over {label}: its {count} pictures are of a kind that is not read." for label, count in unread.items()
    ]


def _is_reference(file: SourceFile) -> bool:
    return file.label.casefold().partition("/")[0] == "references"
