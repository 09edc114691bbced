"""Where a leaf looks like a disease, coarsely: its patches are far from every healthy one, and near other donors'."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from huggingface_hub import constants
from torch import Tensor

from bench.data.specimen import Specimen
from bench.files import atomic
from bench.seeds import derive_seed
from bench.synthesis import patches
from bench.synthesis.patches import Patches, patch_encoder

MIN_HEALTHY = 3  # fewer cannot show how much healthy leaves differ
TOP_SHARE = 0.05  # of a leaf's patches, whose mean evidence is the leaf's score


@dataclass(frozen=True)
class LeafEvidence:
    patches: np.ndarray  # (rows, columns), NaN off the leaf. Healthy ones have a median of 0 and a 99th percentile of 1
    anomaly: float  # the patches' mean distance to the nearest healthy one

    @property
    def score(self) -> float:
        values = np.sort(self.patches[np.isfinite(self.patches)])
        return float(values[-max(2, round(TOP_SHARE * len(values))) :].mean())


class Evidence:
    """Compares leaves, each cropped to its bounding box, with these references, and never a leaf with itself."""

    def __init__(self, diseased: Sequence[Specimen], healthy: Sequence[Specimen], device: torch.device) -> None:
        self.diseased, self.healthy, self.device = diseased, healthy, device
        self.keys = {leaf: _content_hash(leaf) for leaf in (*diseased, *healthy)}
        null = np.concatenate([np.subtract(*self._distances(leaf)).ravel() for leaf in healthy])
        self.zero, high = np.nanpercentile(null, [50, 99])
        self.unit = max(high - self.zero, 1e-3)
        self.of_healthy = list(map(self, healthy))

    def __call__(self, leaf: Specimen) -> LeafEvidence:
        to_healthy, to_diseased = self._distances(leaf)
        return LeafEvidence((to_healthy - to_diseased - self.zero) / self.unit, float(np.nanmean(to_healthy)))

    def _distances(self, leaf: Specimen) -> np.ndarray:
        """Measure each patch's distance to the nearest healthy and diseased ones, (2, rows, columns)."""
        own = self.keys.get(leaf) or _content_hash(leaf)
        name = derive_seed(patches.BLOCKS, patches.MAX_PATCHES, own, len(self.diseased), *self.keys.values())
        # The cache holds these few numbers for each leaf, and nothing of its photo.
        file = Path(constants.HF_ASSETS_CACHE, "leafbench", "evidence", f"{name:x}.npy")
        with suppress(OSError, ValueError, EOFError):
            return np.load(file)
        found = _encode(_Keyed(own, leaf), self.device)
        result = np.where(found.on_leaf, np.zeros((2, 1, 1), np.float32), np.nan)
        for row, group in zip(result, (self.healthy, self.diseased), strict=True):
            if len(group) > 1:  # a single donor has no other to be compared with
                others = [other for other in group if self.keys[other] != own] or group
                row[found.on_leaf] = self._nearest(found.features, others).cpu().numpy()
        with suppress(OSError), atomic(file) as temporary:
            np.save(temporary, result)
        return result

    def _nearest(self, features: Tensor, leaves: Sequence[Specimen]) -> Tensor:
        others = (_encode(_Keyed(self.keys[leaf], leaf), self.device).features for leaf in leaves)
        return 1 - torch.stack([(features @ other.T).amax(1) for other in others]).amax(0)


@dataclass(frozen=True)
class _Keyed:
    key: str
    leaf: Specimen = field(compare=False)


@lru_cache(maxsize=96)  # one crop's healthy references serve all its diseases
def _encode(keyed: _Keyed, device: torch.device) -> Patches:
    return patch_encoder(device)(keyed.leaf)


def _content_hash(leaf: Specimen) -> str:
    return hashlib.sha256(leaf.photo.tobytes() + leaf.mask.tobytes()).hexdigest()
