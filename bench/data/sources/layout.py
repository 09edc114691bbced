"""What the folders in a path say of a file: its role, its split and its class."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import IntEnum, auto
from pathlib import Path

from bench.data.files import maskstore
from bench.data.files.images import SUFFIXES
from bench.data.files.maskstore import MaskStore
from bench.errors import UserError
from bench.names import normalise_name, printable, words_of
from bench.outputs import LEDGER, OutputFiles, folder_kind

MAX_FILES = 1_000_000
FOLDER_NAMES = "the folders' names"  # as the origin of classes or of a split

_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN"}
_SPLIT_WORDS = {
    "train": ("train", "training", "trainval"),
    "val": ("val", "valid", "validation", "dev"),
    "test": ("test", "testing", "eval", "evaluation"),
}
_SPLITS = {
    word + ending: split
    for split, words in _SPLIT_WORDS.items()
    for word in words
    for ending in ("", "set", "data", "images")
}
_COLOUR_WORDS = {"color", "colour", "rgb", "raw", "original", "originals"}
_PHOTO_WORDS = _COLOUR_WORDS | {"images", "image", "imgs", "img", "photos", "photo", "pictures", "pics", "jpegimages"}
_FILLERS = {"data", "dataset", "set", "dir", "folder", "files", "obj", "default", "jpeg", "vocdevkit", "voc"}
_MASK_WORDS = {"mask", "masks", "seg", "segs", "gt"}
_ANNOTATION_WORDS = _MASK_WORDS | {
    *("label", "labels", "annotation", "annotations", "ann", "anns"),
    *("segmentation", "segmentations", "cutouts"),
}
_COPY_WORDS = {"grayscale", "greyscale", "gray", "grey", "augmented", "augmentation", "augmentations", "aug"}


class Role(IntEnum):
    """What a folder holds. Of the folders in a path, the one that comes last here counts."""

    PHOTOS = auto()
    COPIES = auto()  # grey or augmented, beside the originals
    MASKS = auto()
    LESIONS = auto()


@dataclass(frozen=True)
class SourceFile:
    """A file, and what its path below the root says."""

    path: Path
    name: str  # relative to the root, with forward slashes
    role: Role = Role.PHOTOS
    split: str | None = None
    label: str = ""  # the class folders, joined by slashes; empty in a flat folder

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    @property
    def folder(self) -> str:
        return self.name.rpartition("/")[0]

    @property
    def named_split(self) -> str | None:
        """Return the split of its folder, or else the one in its own name, as in `train.csv`."""
        return self.split or split_in(self.path.stem)

    @property
    def subset(self) -> str:
        """Return the folder of photos that a file such as `instances_north.json` is named after, in lower case."""
        return self.path.stem.removeprefix("instances_").casefold()

    @property
    def among_masks(self) -> bool:
        return self.role >= Role.MASKS

    @property
    def is_picture(self) -> bool:
        return self.suffix in SUFFIXES


@dataclass
class Listing:
    files: list[SourceFile] = field(default_factory=list)
    mask_stores: list[MaskStore] = field(default_factory=list)
    own_pictures: int = 0  # that LeafBench wrote among the user's files, and that were left out


def list_files(root: Path) -> Listing:
    """List every file below `root`, in order, but for hidden files and what LeafBench wrote there."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    listing, visited, in_stores, written = Listing(), set[Path](), set[Path](), set[Path]()
    places = {root: SourceFile(root, "")}
    for top, folders, files in os.walk(root, onerror=_unreadable, followlinks=True):
        here = Path(top)
        kind = folder_kind(here)
        if (here != root and kind not in (None, "masks")) or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        if kind == "masks" and maskstore.RECORD in files:
            listing.mask_stores.append(store := MaskStore(here))
            in_stores |= store.own_files() | {here / name for name in ("masks.csv", "masks.jsonl", maskstore.RECORD)}
        if kind == "images":
            files = [f for f in files if f != "contact-sheet.jpg"]
        elif LEDGER in files:
            written |= {here / name for name in OutputFiles(here).ledger.items}
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX", "@eaDir")))
        in_store = any(store.root != root and here.is_relative_to(store.root) for store in listing.mask_stores)
        place = places.pop(here)
        place = replace(place, role=Role.MASKS) if in_store else place
        places |= {here / name: _inside(place, name, folders) for name in folders}
        for file in sorted(f for f in files if not f.startswith(".") and here / f not in in_stores):
            if not Path(file).suffix and not (here / file).exists():
                raise UserError(f"{here / file} is a link to something that does not exist. Fix it, or remove it.")
            name = place.name + printable(file)
            listing.files.append(SourceFile(here / file, name, place.role, place.split, place.label))
        if len(listing.files) > MAX_FILES:
            raise UserError(f"{root} holds over the limit of {MAX_FILES:,} files. Name a smaller folder.")
    others = [file for file in listing.files if file.path not in written]
    if any(file.is_picture for file in others):  # a folder of nothing but our outputs was named for those
        listing.own_pictures = sum(file.is_picture for file in listing.files if file.path in written)
        listing.files = others
    return listing


def split_in(name: str) -> str | None:
    """Return the split that a name such as `instances_val2017` or `Test Set` holds, if it holds just one."""
    splits = {_SPLITS[word] for word in words_of(name) if word in _SPLITS}
    return splits.pop() if len(splits) == 1 else None


def is_copy(name: str, siblings: list[str]) -> bool:
    """Match a folder such as `augmented` or `grayscale` that stands beside the originals."""
    return _consists_of(name, _COPY_WORDS) and any(_consists_of(x, _COLOUR_WORDS) for x in siblings)


def _consists_of(name: str, words: Collection[str]) -> bool:
    """Tell whether a name has one of the words, and otherwise only words that name no class."""
    found = words_of(re.sub(r"(?i)ground[\W_]*truths?", " gt ", name))
    plain = all(x in words or x in _SPLITS or x in _PHOTO_WORDS or x in _FILLERS for x in found)
    return plain and any(word in words for word in found)


def _inside(parent: SourceFile, name: str, siblings: list[str]) -> SourceFile:
    """Add what a folder's name says to what its parents' names do."""
    role, label = _role_and_class(name, siblings)
    return SourceFile(
        parent.path / name,
        f"{parent.name}{printable(name)}/",
        max(parent.role, role),
        parent.split or (None if label else split_in(name)),
        "/".join(filter(None, [parent.label, normalise_name(printable(label))])),
    )


def _role_and_class(name: str, siblings: list[str]) -> tuple[Role, str]:
    words = words_of(name)
    if _consists_of(re.sub(r"\d+", " ", name), _PHOTO_WORDS | _FILLERS | _SPLITS.keys()):
        return Role.PHOTOS, ""
    if _consists_of(name, _ANNOTATION_WORDS) or re.match("(?i)segmentation_?(class|object)", name):
        return Role.MASKS, ""
    if _consists_of(name, {"lesion", "lesions"}) and any(_MASK_WORDS.intersection(words_of(x)) for x in siblings):
        return Role.LESIONS, ""
    if _consists_of(name, {"segmented", "masked"}) and any(_consists_of(x, _PHOTO_WORDS) for x in siblings):
        return Role.MASKS, ""
    if is_copy(name, siblings):
        return Role.COPIES, ""
    if words and _MASK_WORDS.intersection([words[0], words[-1]]):  # `trainA_mask` goes with `trainA`
        rest = [word for word in words if word not in _MASK_WORDS]
        partners = [x for x in siblings if [word for word in words_of(x) if word not in _PHOTO_WORDS] == rest]
        if partners and partners[0] != name:
            return Role.MASKS, _role_and_class(partners[0], [])[1]
        if {"mask", "masks"}.intersection(words):
            return Role.LESIONS if {"lesion", "lesions"}.intersection(words) else Role.MASKS, ""
    return Role.PHOTOS, name


def _unreadable(error: OSError) -> None:
    if Path(error.filename).name not in _SYSTEM_FOLDERS:
        raise UserError(f"The folder {error.filename} cannot be read: {error.strerror}. Fix that, or move it away.")
