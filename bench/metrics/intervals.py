"""95% intervals, and tests of paired differences."""

from collections.abc import Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from bench.seeds import SEED, stream

RESAMPLES = 2000
Z95 = NormalDist().inv_cdf(0.975)


def bootstrap_means(values: pd.DataFrame, sources: pd.Series) -> pd.DataFrame:
    """Each column's mean in every resample. Whole source photos are drawn, since their images are not independent."""
    groups = values.groupby(sources.to_numpy())
    sums, sizes = groups.sum().to_numpy(float), groups.size().to_numpy()
    counts = stream(SEED, "bootstrap").multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    return pd.DataFrame(counts @ sums / (counts @ sizes)[:, None], columns=values.columns)


def percentile_interval(resampled: pd.Series | np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


def jackknife_error(without: Sequence[Sequence[float]]) -> float:
    """The standard error of a two-sample statistic, from its value without each item of either sample."""
    if not all(len(side) for side in without):
        return float("nan")
    return float(np.sqrt(sum((len(side) - 1) * np.var(side) for side in without)))


def p_value(difference: float, error: float) -> float:
    """Two-sided, for a difference that is normal with this standard error."""
    if error == 0:
        return float(difference == 0)
    return 2 * NormalDist().cdf(-abs(difference) / error)
