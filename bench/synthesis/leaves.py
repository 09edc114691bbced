"""The training leaves that a synthesizer is fitted on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, partial
from itertools import cycle
from typing import Self

import numpy as np
import torch

from bench.console import track
from bench.data.files.images import fit, subsample
from bench.data.files.masks import bounds
from bench.data.prepared.dataset import Leaf
from bench.data.specimen import Specimen
from bench.parallel import parallel_map
from bench.seeds import derive_seed
from bench.synthesis.colours import LeafColours, SymptomColours, hue
from bench.synthesis.evidence import MIN_HEALTHY, Evidence, LeafEvidence
from bench.synthesis.lesions import Lesions, find_lesions, sham_lesions
from bench.synthesis.silhouette import Silhouette

CACHE_BYTES = 2**30
MAX_SIDE = 768  # of a leaf, while its symptoms are sought
HEALTHY_REFERENCES, DISEASED_REFERENCES = 24, 16  # so that fitting grows linearly with the donors
HEALTHY_PERCENTILE = 90  # of the healthy leaves' scores, which a donor's must pass
MIN_AUC = 0.7  # of donors against healthy leaves; below it, only a donor far above all of those passes
HUE_MARGIN = 4.0  # degrees
ANOMALY_MARGIN = 1.05  # over the most anomalous healthy leaf
MIN_UNUSUAL = 0.3  # share of the leaves
MIN_PROMINENCE = 0.5  # of lesions that are where the disease is
MIN_SHARE = 0.03  # of the leaf; less prominent lesions that cover less than this are incidental
CONTROLS = 40


@dataclass(frozen=True, eq=False)
class LazyLeaf:
    """A leaf whose pixels are read when they are needed, so that a set of large photos need not fit in memory."""

    source: str
    read: Callable[[], Specimen]

    @classmethod
    def of(cls, specimen: Specimen) -> Self:
        return cls(specimen.source, lambda: specimen)


@dataclass(frozen=True, eq=False)
class Donor(LazyLeaf):
    lesions: Lesions
    evidence: LeafEvidence | None = None  # None without healthy leaves to compare it with
    is_control: bool = False  # a healthy leaf, whose "lesions" are sound tissue

    @cached_property
    def silhouette(self) -> Silhouette:
        return Silhouette.of(self.read().mask)


def cropped(leaf: Specimen) -> Specimen:
    """Crop to the leaf's bounding box, and shrink a large one."""
    box = bounds(leaf.mask)
    stride = max(leaf.mask[box].shape) // (2 * MAX_SIDE)

    def crop(picture: np.ndarray) -> np.ndarray:
        return fit(subsample(picture[box], stride), MAX_SIDE)

    mask, outlined = crop(leaf.mask), None if leaf.lesion_mask is None else crop(leaf.lesion_mask)
    return Specimen(crop(leaf.photo), mask if mask.any() else ~mask, leaf.source, outlined)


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
    device: torch.device
    host_label: str | None = None  # the healthy leaves' class

    @cached_property
    def evidence(self) -> Evidence | None:
        if len(self.healthy) < MIN_HEALTHY:
            return None
        references = _sample(self.diseased, DISEASED_REFERENCES), _sample(self.healthy, HEALTHY_REFERENCES)
        return Evidence(*references, self.device)

    @cached_property
    def _healthy_colours(self) -> list[LeafColours]:
        return list(parallel_map(LeafColours, self.evidence.healthy)) if self.evidence else []

    @cached_property
    def _colours(self) -> SymptomColours | None:
        if not (evidence := self.evidence):
            return None
        diseased = (LeafColours(leaf, evidence(leaf).patches) for leaf in evidence.diseased)
        return SymptomColours(diseased, self._healthy_colours)

    def _examine(self, leaf: Specimen, by_colour_alone: bool = False) -> tuple[Lesions, LeafEvidence | None]:
        leaf = cropped(leaf)
        evidence = self.evidence(leaf) if self.evidence and not by_colour_alone else None
        colours = LeafColours(leaf, evidence.patches if evidence else None)
        strength = np.maximum(colours.browning, self._colours.strength(colours) if self._colours else 0)
        return find_lesions(colours, strength, leaf.lesion_mask), evidence

    @cached_property
    def _examined(self) -> list[Donor]:
        read = zip(self.diseased, parallel_map(lambda leaf: leaf.read(), self.diseased), strict=True)
        leaves = track(read, f"Finding the symptoms of {self.label}", len(self.diseased))
        return [Donor(leaf.source, leaf.read, *self._examine(pixels)) for leaf, pixels in leaves]

    @cached_property
    def is_localised(self) -> bool:
        """Whether the disease is in its lesions, and not spread over the leaf as a mosaic or a crinkle is."""
        return bool(np.mean([x.lesions.prominence >= MIN_PROMINENCE for x in self._examined]) >= 0.5)

    @cached_property
    def has_lesions(self) -> bool:
        return self.is_localised or bool(np.median([x.lesions.share for x in self._examined]) >= MIN_SHARE)

    def _kept(self, lesions: Lesions) -> Lesions:
        return lesions if lesions.outlined or self.has_lesions else lesions.none()

    def lesions_on(self, leaf: Specimen, *, by_colour_alone: bool = False) -> np.ndarray:
        """Mark this disease's lesions on any leaf."""
        if leaf.lesion_mask is not None:
            return leaf.lesion_mask
        return self._kept(self._examine(leaf, by_colour_alone)[0]).mask(leaf)

    @cached_property
    def examined(self) -> list[Donor]:
        """Every diseased leaf, whether or not it shows symptoms."""
        return [replace(donor, lesions=self._kept(donor.lesions)) for donor in self._examined]

    @cached_property
    def donors(self) -> list[Donor]:
        """The leaves that can be told from healthy ones, or whose lesions the user has outlined."""
        if not self.evidence:
            return self.examined
        healthy = np.array([x.score for x in self.evidence.of_healthy])
        differs = np.mean([x.evidence.score > healthy for x in self.examined if x.evidence]) >= MIN_AUC
        min_score = np.percentile(healthy, HEALTHY_PERCENTILE) if differs else 1.5 * healthy.max()
        min_anomaly = ANOMALY_MARGIN * max(x.anomaly for x in self.evidence.of_healthy)
        max_hue = min(hue(leaf.green) for leaf in self._healthy_colours) - HUE_MARGIN  # DINOv2 sees little colour
        unusual = [
            x
            for x in self.examined
            if hue(x.lesions.green) < max_hue or (x.evidence and x.evidence.anomaly > min_anomaly)
        ]
        if not differs and len(unusual) < MIN_UNUSUAL * len(self.examined):  # as many as among any healthy leaves
            unusual = []
        return [
            x
            for x in self.examined
            if x.lesions.outlined or x in unusual or (x.evidence and x.evidence.score > min_score)
        ]

    @cached_property
    def controls(self) -> list[Donor]:
        """Healthy leaves to use in place of donors, so that no trace of the method marks the diseased class."""

        def control(pair: tuple[LazyLeaf, Donor]) -> Donor:
            leaf, donor = pair
            sham = sham_lesions(LeafColours(cropped(leaf.read())), donor.lesions)
            return Donor(leaf.source, leaf.read, sham, is_control=True)

        pairs = zip(_shuffled(self.healthy, self.label)[:CONTROLS], cycle(self.donors or self.examined))
        return list(parallel_map(control, pairs))


def _shuffled(leaves: Sequence[LazyLeaf], *seed: object) -> list[LazyLeaf]:
    """Order by name alone, so that overlapping sets of leaves start with mostly the same ones."""
    return sorted(leaves, key=lambda leaf: derive_seed(*seed, leaf.source))


def _sample(leaves: Sequence[LazyLeaf], count: int) -> list[Specimen]:
    return list(parallel_map(lambda leaf: cropped(leaf.read()), _shuffled(leaves)[:count]))
