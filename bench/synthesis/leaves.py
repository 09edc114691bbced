"""The training leaves that a synthesizer is fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial

from bench.data.prepared.dataset import Leaf
from bench.data.specimen import Specimen
from bench.parallel import in_parallel
from bench.synthesis.lesions import Lesions, find_lesions

CACHE_BYTES = 2**30


@dataclass(frozen=True, eq=False)
class LazyLeaf:
    """A leaf whose pixels are read when they are needed, so that a set of large photos need not fit in memory."""

    source: str
    read: Callable[[], Specimen]

    @classmethod
    def of(cls, specimen: Specimen) -> "LazyLeaf":
        return cls(specimen.source, lambda: specimen)


@dataclass(frozen=True, eq=False)
class Donor(LazyLeaf):
    lesions: Lesions


def by_class(leaves: Sequence[Leaf], read: Callable[[Leaf], Specimen]) -> dict[str, list[LazyLeaf]]:
    """Group a set's leaves, which share one cache of the pixels that were read last."""
    cached = lru_cache(max(4, CACHE_BYTES // (2 * read(leaves[0]).photo.nbytes)))(read)
    classes: dict[str, list[LazyLeaf]] = {}
    for leaf in sorted(leaves, key=lambda leaf: leaf.label):
        classes.setdefault(leaf.label, []).append(LazyLeaf(leaf.source, partial(cached, leaf)))
    return classes


@dataclass(eq=False)
class TrainingLeaves:
    """The leaves of one disease, and the healthy leaves of its crop, of which there may be none."""

    label: str
    diseased: Sequence[LazyLeaf]
    healthy: Sequence[LazyLeaf]

    @cached_property
    def donors(self) -> list[Donor]:
        def examine(leaf: LazyLeaf) -> Donor:
            return Donor(leaf.source, leaf.read, find_lesions(leaf.read().photo, leaf.read().mask))

        return in_parallel(examine, self.diseased, f"Finding the symptoms of {self.label}")
