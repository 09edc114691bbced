"""The real photos that images are generated from, at their own resolution, and their split."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from bench.data.prepared.dataset import Leaf, PreparedSet, one_per_photo
from bench.data.prepared.originals import Originals
from bench.data.prepared.prepare import open_or_prepare
from bench.data.sources.classes import Hosts
from bench.data.specimen import Specimen
from bench.errors import UserError
from bench.generation.choice import LoadedModel
from bench.generation.plan import Classes
from bench.synthesis.leaves import by_class

INDEX_SIZE = 64  # a set that is prepared for this serves only to split the photos
MIN_FOR_VAL = 20  # photos of a class; in a smaller one, each is worth more as a donor
MIN_SIZE, MAX_SIZE = 32, 8192


@dataclass(frozen=True)
class RealPhotos:
    """With `use_all`, none is held out. `size` is the longer side that they are read at."""

    data: PreparedSet
    size: int | None = None
    use_all: bool = False
    healthy: Sequence[str] | None = None  # as `Hosts.find` takes it

    def __post_init__(self) -> None:
        if self.size is not None and not MIN_SIZE <= self.size <= MAX_SIZE:
            raise UserError(f"--size must be from {MIN_SIZE} to {MAX_SIZE}, not {self.size}.")

    @cached_property
    def hosts(self) -> Hosts:
        return Hosts.find(self.data.labels, self.healthy)

    @cached_property
    def leaves(self) -> list[Leaf]:
        """`val` is for training too unless every class can spare some, since loaders need each class in each split."""
        sizes, held = (Counter(x.label for x in self.data.photos(split)) for split in (None, "val"))
        keeps_val = self.data.summary.get("val_is_given", True) or all(
            n >= MIN_FOR_VAL and held[x] for x, n in sizes.items()
        )
        training = ("val", "test") if self.use_all else () if keeps_val else ("val",)
        return [replace(leaf, split="train") if leaf.split in training else leaf for leaf in self.data.leaves()]

    @cached_property
    def _reader(self) -> Callable[[Leaf], Specimen]:
        advice = f"Give the folder of photos as --data, or use the set's own copies with --size {self.data.size}."
        originals = Originals(self.data, advice)
        try:
            originals.require(self.leaves)
        except UserError:
            if self.size and self.size <= self.data.size:
                return self.data.specimen
            raise
        return originals.specimen

    def read(self, leaf: Leaf) -> Specimen:
        return self._reader(leaf).resized(self.size) if self.size else self._reader(leaf)

    @cached_property
    def training(self) -> Classes:
        return by_class([leaf for leaf in self.leaves if leaf.split == "train"], self.read)

    @property
    def split_table(self) -> pd.DataFrame:
        return pd.DataFrame(one_per_photo(self.leaves))[["source", "label", "split"]]


def index_photos(
    data: str | Path, folder: Path, model: LoadedModel, limit: int | None, masks: str | Path | None, layout: str | None
) -> PreparedSet:
    return open_or_prepare(
        data,
        folder,
        size=None,
        limit=limit,
        masks=masks,
        layout=layout,
        default_size=INDEX_SIZE,
        composites=False,
        seen=model.seen,
    )
