"""The leaf paste: a donor's whole leaf, warped into the outline of the host's and then harmonized."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from bench.data.specimen import Specimen
from bench.models.method import Scale
from bench.seeds import pick
from bench.synthesis.blend import blend
from bench.synthesis.edges import grown
from bench.synthesis.leaves import Donor, TrainingLeaves
from bench.synthesis.silhouette import Silhouette
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage
from bench.synthesis.warp import warp_leaf
from bench.training.predict import Predictor

CANDIDATES = 2  # donors sampled for a host, so that they stay varied; the more suitable is used
TURN = 0.025  # standard deviation, as a share of the outline
MAX_ZOOM = 1.15


class LeafPaste(Synthesizer):
    name = "leaf"
    makes_controls = True

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        target = Silhouette.of(host.mask)
        donor = max((pick(donors, rng) for _ in range(CANDIDATES)), key=lambda x: x.silhouette.likeness(target))
        return paste(donor, host, self.network, bool(rng.integers(2)), rng)


def raw_paste(leaves: TrainingLeaves) -> Synthesizer:
    """Fit the paste without a harmonizer, which the harmonized ones are read against."""
    synthesizer = LeafPaste(Scale())
    synthesizer.fit(leaves)
    return synthesizer


def paste(
    donor: Donor,
    host: Specimen,
    harmonizer: Predictor | None,
    mirror: bool | None,
    rng: np.random.Generator | None = None,
) -> SyntheticImage:
    """Paste the leaf in its best fit or, given `rng`, with its pose, scale and light varied."""
    mask, leaf = grown(host.mask), donor.read()
    layers = cv2.merge([leaf.photo, donor.lesions.mask(leaf).view(np.uint8) * np.uint8(255)])
    turn, zoom = (rng.normal(0, TURN), rng.uniform(1, MAX_ZOOM)) if rng else (0.0, 1.0)
    warped = warp_leaf(layers, leaf.mask, mask, mirror, turn, zoom)
    lesion_mask = (warped[..., 3] > 127) & host.mask
    image = blend(cv2.cvtColor(warped, cv2.COLOR_RGBA2RGB), mask, lesion_mask, host.photo.copy(), harmonizer, rng)
    return replace(image, mode=LeafPaste.name, donor=donor.source)
