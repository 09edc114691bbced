"""Image-to-image translation by a GAN."""

from collections.abc import Sequence

import numpy as np

from bench.data.specimen import Specimen
from bench.synthesis.leaves import Donor, TrainingLeaves
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage


class Translation(Synthesizer):
    """No measure tells whether a GAN's image is diseased, so none counts as a failure."""

    name = "translation"
    needs_healthy, needs_donors = True, False

    def fit(self, leaves: TrainingLeaves) -> None:
        super().fit(leaves)
        _ = leaves.has_lesions  # learns the symptoms' colours before threads ask for them

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        result = Specimen(self.network(host.photo, host.mask) if self.network else host.photo, host.mask)
        return SyntheticImage(result.photo, host.mask, self.leaves.lesions_on(result, by_colour_alone=True))
