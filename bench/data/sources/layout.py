"""What the folders in a path say of a file: its role, its split and its class."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from bench.data.files import maskstore
from bench.data.files.images import SUFFIXES
from bench.data.files.maskstore import MaskStore
from bench.errors import UserError
from bench.names import normalise_name
from bench.outputs import LEDGER, OutputFiles, folder_kind

MAX_FILES = 1_000_000

_PHOTO_FOLDERS = {"images", "image", "imgs", "img", "photos", "jpegimages"}
_MASK_FOLDERS = {"masks", "mask", "labels", "label", "annotations"}
_SYSTEM_FOLDERS = {"lost+found", "System Volume Information", "$RECYCLE.BIN"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)


@dataclass(frozen=True)
class SourceFile:
    """A file, and what its path below the root says."""

    path: Path
    name: str  # relative to the root, with forward slashes
    among_masks: bool
    split: str | None
    label: str  # the class folders, joined by slashes; empty in a flat folder
    among_lesions: bool = False  # in a `lesions/` folder that stands beside `masks/`

    @property
    def is_picture(self) -> bool:
        return self.path.suffix.lower() in SUFFIXES

    def key(self, stem: str) -> tuple[str | None, str, str]:
        """Return a key that a photo shares with a mask of this stem in the matching folder."""
        return self.split, self.label.casefold(), normalise_name(stem).casefold()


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
    for top, folders, files in os.walk(root, onerror=_unreadable, followlinks=True):
        here = Path(top)
        kind = folder_kind(here)
        if (here != root and kind not in (None, "masks")) or here.resolve() in visited:
            folders.clear()
            continue
        visited.add(here.resolve())
        if kind == "masks" and maskstore.RECORD in files:
            listing.mask_stores.append(store := MaskStore(here))
            in_stores |= store.own_files()
        if kind == "images":
            files = [f for f in files if f != "contact-sheet.jpg"]
        elif LEDGER in files:
            written |= {here / name for name in OutputFiles(here).ledger.items}
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX", "@eaDir")))
        parts = here.relative_to(root).parts
        words = [normalise_name(part).casefold() for part in parts]
        in_store = any(store.root != root and here.is_relative_to(store.root) for store in listing.mask_stores)
        lesions = any(x == "lesions" and root.joinpath(*parts[:n], "masks").is_dir() for n, x in enumerate(words))
        among_masks = lesions or in_store or any(word in _MASK_FOLDERS for word in words)
        split = next((_SPLITS[word] for word in words if word in _SPLITS), None)
        reserved = _PHOTO_FOLDERS | _MASK_FOLDERS | _SPLITS.keys() | ({"lesions"} if lesions else set())
        label = "/".join(normalise_name(x) for x, word in zip(parts, words, strict=True) if word not in reserved)
        for file in sorted(f for f in files if not f.startswith(".") and here / f not in in_stores):
            if not Path(file).suffix and not (here / file).exists():
                raise UserError(f"{here / file} is a link to something that does not exist. Fix it, or remove it.")
            listing.files.append(SourceFile(here / file, "/".join([*parts, file]), among_masks, split, label, lesions))
        if len(listing.files) > MAX_FILES:
            raise UserError(f"{root} holds over the limit of {MAX_FILES:,} files. Name a smaller folder.")
    others = [file for file in listing.files if file.path not in written]
    if any(file.is_picture for file in others):  # a folder of nothing but our outputs was named for those
        listing.own_pictures = sum(file.is_picture for file in listing.files if file.path in written)
        listing.files = others
    return listing


def _unreadable(error: OSError) -> None:
    if Path(error.filename).name not in _SYSTEM_FOLDERS:
        raise UserError(f"The folder {error.filename} cannot be read: {error.strerror}. Fix that, or move it away.")
