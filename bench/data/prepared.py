"""A prepared set on disk."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.images import read_photo
from bench.data.masks import read_mask
from bench.errors import UserError
from bench.files import read_record
from bench.tables import read_csv

RECORD = "set.json"
LEAF_COLUMNS = ["real", "mask", "source", "leaf", "label", "group", "split"]
MANIFEST_COLUMNS = ["composite", "mask", "real", "source", "label", "split", "method"]
AUTO_MASKS = "auto-masks"
DRAWN_NOTE = "drawn sample, not real photos"


def data_note(drawn: bool) -> str:
    """The `data` column of every table."""
    return DRAWN_NOTE if drawn else "photos"


@dataclass(frozen=True)
class PreparedSet:
    root: Path
    size: int
    hash: str  # of every picture and of the manifest
    drawn: bool  # made from the built-in sample
    origin: str  # the folder of the user's photos, relative to `root`
    masks: str | None  # the folder of further masks, likewise
    inputs: dict[str, Any]  # what the set was made from, to tell whether it can be used again
    summary: dict[str, Any]

    @classmethod
    def open(cls, root: Path) -> "PreparedSet":
        if not (root / RECORD).exists():
            raise UserError(f"{root} is not a prepared set. Make one with: python -m bench prepare PHOTOS --out SET")
        return cls(root, **read_record(root / RECORD))

    @cached_property
    def manifest(self) -> pd.DataFrame:
        """One row a composite."""
        return read_csv(self.root / "manifest.csv")

    @cached_property
    def all_leaves(self) -> pd.DataFrame:
        """One row a mask. `leaf` counts a photo's masks from 0; twins share a `group`."""
        return read_csv(self.root / "leaves.csv")

    @property
    def labels(self) -> list[str]:
        return sorted(self.all_leaves["label"].unique())

    def composites(self, split: str) -> pd.DataFrame:
        return self.manifest[self.manifest["split"] == split].reset_index(drop=True)

    def leaves(self, split: str, label: str | None = None) -> pd.DataFrame:
        leaves = self.all_leaves[self.all_leaves["split"] == split]
        return (leaves if label is None else leaves[leaves["label"] == label]).reset_index(drop=True)

    def photos(self, split: str, label: str | None = None) -> pd.DataFrame:
        """The first leaf of each photo."""
        return self.leaves(split, label).drop_duplicates("source").reset_index(drop=True)

    def read(self, leaf: Any) -> tuple[np.ndarray, np.ndarray]:
        """The real photo and the mask of a row of any of these tables."""
        return read_photo(self.root / leaf.real), read_mask(self.root / leaf.mask)

    def paths(self, column: pd.Series) -> list[Path]:
        return [self.root / name for name in column]
