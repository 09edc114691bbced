"""95% intervals, and tests of paired differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from bench.seeds import SEED, seeded_rng

RESAMPLES = 2000
ALPHA = 0.05
Z95 = NormalDist().inv_cdf(1 - ALPHA / 2)


def bootstrap_means(values: pd.DataFrame, sources: pd.Series) -> pd.DataFrame:
    """Return each column's mean in every resample. Source photos are resampled whole, with all their images."""
    groups = values.groupby(sources.to_numpy())
    sums, sizes = groups.sum().to_numpy(float), groups.size().to_numpy()
    counts = seeded_rng(SEED, "bootstrap").multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    return pd.DataFrame(counts @ sums / (counts @ sizes)[:, None], columns=values.columns)


def percentile_interval(resampled: pd.Series | np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A model's score, with its variance over seeds and over test photos."""

    seeds: Sequence[float]  # the score of each
    deviations: np.ndarray  # one a resample, scaled so that their norm is the standard error over test photos

    @classmethod
    def bootstrap(cls, seeds: Sequence[float], resampled: pd.Series) -> "Estimate":
        return cls(seeds, (resampled - resampled.mean()).to_numpy() / math.sqrt(len(resampled) - 1))

    @classmethod
    def jackknife(cls, seeds: Sequence[float], without: Sequence[Sequence[float]]) -> "Estimate":
        """Estimate a two-sample statistic, from its value without each item of either sample."""
        if not all(map(len, without)):
            return cls(seeds, np.array([np.nan]))
        return cls(seeds, np.concatenate([np.subtract(x, np.mean(x)) * math.sqrt(1 - 1 / len(x)) for x in without]))

    @property
    def value(self) -> float:
        return float(np.mean(self.seeds))

    @property
    def error(self) -> float:
        return float(np.linalg.norm(self.deviations))


@dataclass(frozen=True)
class Difference:
    value: float
    low: float
    high: float
    p: float  # two-sided


def difference(a: Estimate, b: Estimate) -> Difference:
    """Test `a` less `b`, paired over test photos. Welch's t allows for the uncertain variance of a few seeds."""
    from scipy.stats import t

    value, over_photos = a.value - b.value, np.square(a.deviations - b.deviations).sum()
    over_seeds = [(np.var(x.seeds, ddof=1) / n, n - 1) for x in (a, b) if (n := len(x.seeds)) > 1]
    variance = over_photos + sum(part for part, _ in over_seeds)
    if variance == 0:
        return Difference(value, value, value, float(value == 0))
    denominator = sum(part**2 / dof for part, dof in over_seeds)  # Welch–Satterthwaite
    spread = t(variance**2 / denominator if denominator else math.inf, scale=math.sqrt(variance))
    margin = float(spread.isf(ALPHA / 2))
    return Difference(value, value - margin, value + margin, float(2 * spread.sf(abs(value))))
