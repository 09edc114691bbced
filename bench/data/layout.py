"""What the folders in a path say of a file: its role, its split and its class."""

import os
from dataclasses import dataclass
from pathlib import Path

from bench.data.images import SUFFIXES
from bench.errors import UserError
from bench.files import MARKER
from bench.names import tidy

MAX_FILES = 1_000_000

_PHOTO_FOLDERS = {"images", "image", "imgs", "img", "photos", "jpegimages"}
_MASK_FOLDERS = {"masks", "mask", "labels", "label", "annotations"}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "val"
)


@dataclass(frozen=True)
class Place:
    """A file, and what its path below the root says."""

    path: Path
    name: str  # relative to the root, with forward slashes
    among_masks: bool
    split: str | None
    label: str  # the class folders, joined by slashes; empty in a flat folder

    @property
    def is_picture(self) -> bool:
        return self.path.suffix.lower() in SUFFIXES

    def key(self, stem: str) -> tuple[str | None, str, str]:
        """Equal for a photo and for a mask of this stem in the matching folder."""
        return self.split, self.label.casefold(), tidy(stem).casefold()


def survey(root: Path) -> list[Place]:
    """Every file below `root`, in order, but for hidden files and LeafBench's own output folders."""
    if not root.is_dir():
        raise UserError(f"{root} is not a folder." if root.exists() else f"{root} does not exist.")
    places, seen = [], set()
    for top, folders, files in os.walk(root, followlinks=True):
        here = Path(top)
        ours = here != root and any(f.startswith(MARKER) and f != f"{MARKER}masks" for f in files)
        if ours or here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        if f"{MARKER}images" in files:  # what `generate` wrote: beside its photos lie pictures that are none
            folders[:], files = [f for f in folders if f != "lesions"], [f for f in files if f != "contact-sheet.jpg"]
        folders[:] = sorted(f for f in folders if not f.startswith((".", "__MACOSX", "@eaDir")))
        parts = here.relative_to(root).parts
        words = [tidy(part).casefold() for part in parts]
        among_masks = any(word in _MASK_FOLDERS for word in words)
        split = next((_SPLITS[word] for word in words if word in _SPLITS), None)
        reserved = _PHOTO_FOLDERS | _MASK_FOLDERS | _SPLITS.keys()
        label = "/".join(tidy(part) for part, word in zip(parts, words, strict=True) if word not in reserved)
        for file in sorted(f for f in files if not f.startswith(".")):
            places.append(Place(here / file, "/".join([*parts, file]), among_masks, split, label))
        if len(places) > MAX_FILES:
            raise UserError(f"{root} holds over the limit of {MAX_FILES:,} files. Name a smaller folder.")
    return places
