"""Lesion grafts and whole leaves, mixed if grafts can carry the disease."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from bench.data.specimen import Specimen
from bench.synthesis.cutout import LeafCutout
from bench.synthesis.graft import LesionGraft, why_not_graft
from bench.synthesis.leaves import Donor, TrainingLeaves
from bench.synthesis.paste import LeafPaste
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage

LESION_SHARE = 0.75


class AutoMix(Synthesizer):
    """The default of `generate`."""

    name, mode = "auto-mix", "auto"
    makes_controls = True
    whole_leaf: ClassVar[type[Synthesizer]] = LeafCutout

    def fit(self, leaves: TrainingLeaves) -> None:
        super().fit(leaves)
        self.lesion, self.whole = LesionGraft(self.scale), self.whole_leaf(self.scale, self.network)
        obstacle, whole = why_not_graft(leaves), self.whole.mode or self.whole.name
        self.grafts = not obstacle
        self.choice = (
            f"{whole}, since {obstacle}" if obstacle else f"lesion and {whole}, since it is in distinct lesions"
        )

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        grafts = self.grafts and rng.random() < LESION_SHARE and any(donor.lesions.patches for donor in donors)
        return (self.lesion if grafts else self.whole).synthesize(host, donors, rng)


class Mix(AutoMix):
    name = mode = "mix"
    whole_leaf = LeafPaste
