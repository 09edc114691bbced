"""Lesion grafts and whole leaves, mixed."""

from collections.abc import Sequence

import numpy as np

from bench.data.specimen import Specimen
from bench.seeds import pick
from bench.synthesis.graft import graft_image
from bench.synthesis.leaves import Donor, TrainingLeaves
from bench.synthesis.paste import LeafPaste
from bench.synthesis.synthesizer import SyntheticImage

LESION_SHARE = 0.75


class Mix(LeafPaste):
    name = "mix"

    def fit(self, leaves: TrainingLeaves) -> None:
        super().fit(leaves)
        self.grafts = bool(leaves.healthy) and np.mean([x.lesions.diffuse for x in self.donors]) <= 0.5

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        if self.grafts and rng.random() < LESION_SHARE:
            return graft_image(pick(donors, rng), host, rng)
        return super().synthesize(host, donors, rng)
