"""The interface of whatever makes a diseased image. The leaderboard, `generate`, `utility`, the blind test and
the app all call it."""

from collections.abc import Container, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, islice
from typing import ClassVar

import numpy as np

from bench.data.specimen import Specimen
from bench.models.method import Method, Scale
from bench.seeds import seeded_rng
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
    makes_controls: ClassVar[bool] = False  # given healthy donors, it makes healthy images

    def __init__(self, scale: Scale, network: Predictor | None = None) -> None:
        super().__init__(scale)
        self.network = network

    @classmethod
    def obstacle(cls, leaves: TrainingLeaves) -> str:
        """Say why this cannot make images that show the disease, if it cannot."""
        if cls.needs_healthy and not leaves.healthy:
            return f"it has no healthy class, and {cls.mode or cls.name} needs healthy leaves to go on"
        if cls.needs_donors and not leaves.donors:
            return f"none of its {len(leaves.diseased)} training leaves can be told from a healthy one"
        return ""

    def fit(self, leaves: TrainingLeaves) -> None:
        """Take the donors that show symptoms or, if none does, all of them: the images then count as failures."""
        self.leaves, self.donors = leaves, (leaves.donors or leaves.examined) if self.needs_donors else []
        self.choice = self.mode or self.name  # how it will work, with any reason

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        """Make one attempt, from any of `donors` and with `rng` as the only randomness. Threads call it at once."""
        raise NotImplementedError

    def generate(
        self,
        hosts: Sequence[LazyLeaf],
        *seed: object,
        drop_failures: bool,
        healthy: bool = False,
        exclude: Container[str] = (),
    ) -> SyntheticImage | None:
        """Make an image on the first of `hosts` that works, or return None. No photo named in `exclude` is a donor.

        An image whose symptoms did not survive is made anew if `drop_failures`, and otherwise returned as it is.
        With `healthy`, a healthy leaf goes through the same steps in place of a diseased one.
        """
        rng = seeded_rng(*seed)
        pool = self.leaves.controls if healthy else self.donors
        for dropped, host in enumerate(islice(cycle(hosts), ATTEMPTS)):
            donors = [x for x in pool if not (x.source == host.source != "") and x.source not in exclude]
            if donors or not self.needs_donors:
                image = self.synthesize(host.read(), donors, rng)
                image.survived &= not self.needs_donors or bool(self.leaves.donors)
                if image.survived or not drop_failures:
                    return replace(image, mode=image.mode or self.name, host=host.source, dropped=dropped)
        return None
