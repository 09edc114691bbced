"""A prepared set on disk."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.data.prepared.duplicates import perceptual_hash, thumbnail
from bench.data.specimen import Specimen
from bench.errors import UserError
from bench.files import fingerprint, read_record
from bench.outputs import folder_kind
from bench.parallel import parallel_map
from bench.tables import read_csv

RECORD = "set.json"
MANIFEST_COLUMNS = ["composite", "mask", "real", "source", "label", "split", "method"]
LESIONS = "lesions"  # the folder of the user's own lesion outlines, named as the masks
CONTENTS = "hash_of_the_photos_and_masks"  # among a set's `inputs`
AUTO_MASKS = "auto-masks"
SYNTHETIC_NOTE = "synthetic sample, not real photos"


@dataclass(frozen=True)
class Leaf:
    """A row of `leaves.csv`. `real` and `mask` are files of the set, and `source` is the user's."""

    real: str
    mask: str
    source: str
    leaf: int  # counts a photo's masks from 0
    label: str
    group: str  # shared by near-duplicates
    split: str


@dataclass(frozen=True)
class Composite:
    """A row of `manifest.csv`."""

    composite: str
    mask: str
    real: str
    source: str
    label: str
    split: str
    method: str
    style: str = ""

    @property
    def name(self) -> str:
        return Path(self.composite).name


LEAF_COLUMNS = [field.name for field in fields(Leaf)]


def data_note(synthetic: bool) -> str:
    """Return the `data` column of every table."""
    return SYNTHETIC_NOTE if synthetic else "photos"


def is_prepared(folder: Path) -> bool:
    return folder_kind(folder) == "set" and (folder / RECORD).exists()


def one_per_photo(leaves: Iterable[Leaf]) -> list[Leaf]:
    first: dict[str, Leaf] = {}
    return [leaf for leaf in leaves if first.setdefault(leaf.source, leaf) is leaf]


@dataclass(frozen=True, kw_only=True)
class PreparedSet:
    root: Path
    size: int
    synthetic: bool = False  # made from the built-in sample
    origin: str = ""  # the folder of the user's photos, relative to `root`
    masks: str | None = None  # the folder of further masks, likewise
    inputs: dict[str, Any]  # what the set was made from, to tell whether it can be used again
    summary: dict[str, Any]

    @classmethod
    def open(cls, root: Path) -> Self:
        if not is_prepared(root):
            raise UserError(f"{root} is not a prepared set. Make one with: python -m bench prepare PHOTOS --out SET")
        record = read_record(root / RECORD)
        kept = {key: record[key] for key in ("size", "origin", "masks", "inputs", "summary")}
        return cls(root=root, synthetic=record["drawn"], **kept)

    @cached_property
    def hash(self) -> str:
        """Hash the tables and pictures as they are now, so that an edited set is another set."""
        leaves = self.leaves()
        pictures = [*dict.fromkeys(x.real for x in leaves), *(x.mask for x in leaves), *self.manifest["composite"]]
        return fingerprint(
            self.paths(["manifest.csv", "leaves.csv", *pictures]) + sorted(self.root.glob(f"{LESIONS}/*.png"))
        )

    @cached_property
    def manifest(self) -> pd.DataFrame:
        return read_csv(self.root / "manifest.csv")

    @cached_property
    def _leaves(self) -> list[Leaf]:
        return _rows(Leaf, read_csv(self.root / "leaves.csv"))

    @property
    def labels(self) -> list[str]:
        return sorted({leaf.label for leaf in self._leaves})

    def composites(self, split: str | None = None) -> list[Composite]:
        return [row for row in _rows(Composite, self.manifest) if split in (None, row.split)]

    def leaves(self, split: str | None = None, label: str | None = None) -> list[Leaf]:
        return [leaf for leaf in self._leaves if split in (None, leaf.split) and label in (None, leaf.label)]

    def photos(self, split: str | None = None, label: str | None = None) -> list[Leaf]:
        """List the first leaf of each photo."""
        return one_per_photo(self.leaves(split, label))

    def read(self, row: Leaf | Composite) -> tuple[np.ndarray, np.ndarray]:
        """Read the real photo and the mask."""
        return read_photo(self.root / row.real), read_mask(self.root / row.mask)

    def specimen(self, leaf: Leaf) -> Specimen:
        lesions = self.root / LESIONS / Path(leaf.mask).name
        return Specimen(*self.read(leaf), leaf.source, read_mask(lesions) if lesions.exists() else None)

    def paths(self, names: Iterable[str]) -> list[Path]:
        return [self.root / name for name in names]

    def perceptual_hashes(self, names: Iterable[str]) -> list[str]:
        return list(parallel_map(lambda path: perceptual_hash(thumbnail(read_photo(path))), self.paths(names)))


def _rows[Row: (Leaf, Composite)](row_type: type[Row], table: pd.DataFrame) -> list[Row]:
    columns = [field.name for field in fields(row_type) if field.name in table]
    return [row_type(**record) for record in table[columns].to_dict("records")]
