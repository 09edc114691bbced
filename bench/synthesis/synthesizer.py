"""The interface of whatever makes a diseased image. The leaderboard, `generate`, `utility`, the blind test and
the app all call it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from bench.data.specimen import Specimen
from bench.models.method import Method, Scale
from bench.seeds import pick, seeded_rng
from bench.synthesis.leaves import Donor, LazyLeaf, TrainingLeaves
from bench.training.predict import Predictor

ATTEMPTS = 20  # at one image, if failures are dropped


@dataclass
class SyntheticImage:
    """A photo at its host's size, uint8 RGB (H, W, 3), with bool masks (H, W) and its provenance."""

    photo: np.ndarray
    mask: np.ndarray
    lesion_mask: np.ndarray
    mode: str = ""
    survived: bool = True  # the symptoms can still be seen, so that the image may carry its label
    measures: dict[str, float] = field(default_factory=dict)
    donor: str | None = None
    host: str = ""
    dropped: int = 0  # earlier attempts, whose symptoms did not survive


class Synthesizer(Method):
    """Fitted on one disease's training leaves, it turns a host and a seed into an image of that disease.

    A subclass implements `synthesize`. `network` is the harmonizer or GAN that it may call.
    """

    track = "translation"
    mode: ClassVar[str] = ""  # what `--mode` calls it, if that is not its name
    needs_healthy: ClassVar[bool] = False  # it cannot do with diseased hosts
    needs_donors: ClassVar[bool] = True
    uses_network: ClassVar[bool] = True

    def __init__(self, scale: Scale, network: Predictor | None = None) -> None:
        super().__init__(scale)
        self.network = network

    def fit(self, leaves: TrainingLeaves) -> None:
        self.donors = leaves.donors if self.needs_donors else []

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        """Make one attempt, from any of `donors` and with `rng` as the only randomness. Threads call it at once."""
        raise NotImplementedError

    def generate(
        self, hosts: Sequence[LazyLeaf], *seed: object, drop_failures: bool, exclude: Container[str] = ()
    ) -> SyntheticImage | None:
        """Make an image on one of `hosts`, or return None. No photo named in `exclude` is a donor.

        An image whose symptoms did not survive is made anew if `drop_failures`, and otherwise returned as it is.
        """
        rng = seeded_rng(*seed)
        for dropped in range(ATTEMPTS):
            host = pick(hosts, rng)
            donors = [x for x in self.donors if not (x.source == host.source != "") and x.source not in exclude]
            if donors or not self.needs_donors:
                image = self.synthesize(host.read(), donors, rng)
                if image.survived or not drop_failures:
                    return replace(image, mode=image.mode or self.name, host=host.source, dropped=dropped)
        return None
