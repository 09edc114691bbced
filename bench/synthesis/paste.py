"""The leaf paste: a donor's whole leaf, warped into the outline of the host's and then harmonized."""

from collections.abc import Sequence

import numpy as np

from bench.data.files.images import fit
from bench.data.files.masks import bounds
from bench.data.specimen import Specimen
from bench.metrics.pixel import symptoms_kept
from bench.models.method import Scale
from bench.synthesis.leaves import Donor, TrainingLeaves
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage
from bench.synthesis.warp import core, feather, grown, suitability, warp_leaf
from bench.training.predict import Predictor

CANDIDATES = 2  # donors sampled for a host, so that they stay varied; the more suitable is used
MIN_SYMPTOMS = 0.7
MAX_HUE_SHIFT = 15.0  # degrees
MEASURED_SIDE = 96  # of the leaf, while its symptoms are measured


class LeafPaste(Synthesizer):
    name = "leaf"

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        candidates = [donors[n] for n in rng.integers(len(donors), size=CANDIDATES)]
        donor = max(candidates, key=lambda x: suitability(x.read().mask, host.mask))
        return paste(donor, host, self.network, bool(rng.integers(2)))


def raw_paste(leaves: TrainingLeaves) -> Synthesizer:
    """Fit the paste without a harmonizer, which the harmonized ones are read against."""
    synthesizer = LeafPaste(Scale())
    synthesizer.fit(leaves)
    return synthesizer


def paste(donor: Donor, host: Specimen, harmonizer: Predictor | None, mirror: bool | None) -> SyntheticImage:
    mask, leaf = grown(host.mask), donor.read()
    lesions = donor.lesions.mask.view(np.uint8) * np.uint8(255)
    layers = np.dstack([leaf.photo, lesions]), np.dstack([host.photo, np.zeros(mask.shape, np.uint8)])
    warped = warp_leaf(layers[0], leaf.mask, layers[1], mask, mirror)
    pasted, lesion_mask = np.ascontiguousarray(warped[..., :3]), (warped[..., 3] > 127) & host.mask
    harmonized = harmonizer(pasted, mask) if harmonizer else pasted

    box = bounds(mask)
    before, after, small = (fit(x[box], MEASURED_SIDE) for x in (pasted, harmonized, mask))
    kept, turn = symptoms_kept(before, after, core(small) if small.any() else ~small)
    measures = {"symptoms": kept, "hue_shift": turn, "lesion_share": lesion_mask.sum() / mask.sum()}
    survived = kept >= MIN_SYMPTOMS and turn <= MAX_HUE_SHIFT
    photo = feather(harmonized, host.photo, mask)
    return SyntheticImage(photo, mask, lesion_mask, LeafPaste.name, survived, measures, donor.source)
