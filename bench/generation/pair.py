"""One image from one donor and one host, for callers in Python."""

import numpy as np

from bench.data.specimen import Specimen
from bench.device import pick_device
from bench.synthesis.graft import graft_image
from bench.synthesis.leaves import Donor, LazyLeaf, TrainingLeaves
from bench.synthesis.paste import paste
from bench.synthesis.synthesizer import SyntheticImage
from bench.training.predict import Predictor


def graft_lesions(donor: Specimen, host: Specimen, seed: int | np.random.Generator = 0) -> SyntheticImage:
    """Scatter the donor's lesions over the host's leaf."""
    return graft_image(_examined(donor, host), host, np.random.default_rng(seed))


def paste_leaf(donor: Specimen, host: Specimen, harmonizer: Predictor, *, mirror: bool | None = None) -> SyntheticImage:
    """Warp the donor's leaf into the outline of the host's, and harmonize it. `mirror=None`: if it fits better."""
    return paste(_examined(donor, host), host, harmonizer, mirror)


def _examined(donor: Specimen, host: Specimen) -> Donor:
    return TrainingLeaves("the donor", [LazyLeaf.of(donor)], [LazyLeaf.of(host)], pick_device("cpu")).examined[0]
