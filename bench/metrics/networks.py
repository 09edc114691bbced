"""The table of feature networks. It needs no torch, since every report reads it.

To add one, write its class in `features.py` and its line here. The tables then have its two distances, and a stored
run gains them when it is continued.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class FeatureSpace:
    network: str  # the name of its class
    frechet: str  # the column of the Fréchet distance
    kernel: str  # the column of the kernel distance
    probe: str | None = None  # the column of a real-or-generated probe on these features

    def record(self, stage: str) -> str:
        """Name the record of a scoring stage's whole-set scores in this space."""
        return stage if self == FEATURE_SPACES[0] else f"{stage}-{self.network}"


FEATURE_SPACES = (
    FeatureSpace("Inception", "fid", "kid"),  # the first also serves diversity and the disease classifier
    FeatureSpace("DINOv2", "fd_dino", "kd_dino", probe="probe"),
)
