"""Scores whole sets of images against real photos, in the feature space of each network."""

from typing import Any

import numpy as np

from bench.metrics.distribution import fid, kid, paired_kid
from bench.metrics.networks import FeatureSpace
from bench.metrics.probe import FOLDS, probe_accuracy


def distances(
    space: FeatureSpace, generated: np.ndarray, real: np.ndarray, sources: np.ndarray, *, paired: bool
) -> dict[str, Any]:
    """Compare features (n, d). If `paired`, row i of `real` is the photo that row i of `generated` should equal."""
    if len(generated) < 2:
        return {}
    record: dict[str, Any] = {space.frechet: fid(generated, real)}
    if (photos := len(set(sources))) > 1:
        kernel = paired_kid(generated, real, sources) if paired else kid(generated, real)
        record |= {space.kernel: kernel.value, f"{space.kernel}_without": kernel.without}
    if space.probe and min(photos, len(real)) >= FOLDS:
        record[space.probe] = dict(probe_accuracy(generated, real, sources).to_numpy().tolist())
    return record
