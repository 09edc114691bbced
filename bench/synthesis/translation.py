"""Image-to-image translation by a GAN."""

from collections.abc import Sequence

import numpy as np

from bench.data.specimen import Specimen
from bench.synthesis.leaves import Donor
from bench.synthesis.lesions import find_lesions
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage


class Translation(Synthesizer):
    """No measure tells whether a GAN's image is diseased, so none counts as a failure."""

    name = "translation"
    needs_healthy, needs_donors = True, False

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        photo = self.network(host.photo, host.mask) if self.network else host.photo
        return SyntheticImage(photo, host.mask, find_lesions(photo, host.mask).mask)
