"""95% intervals, and tests of paired differences."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np
import pandas as pd

from bench.seeds import SEED, seeded_rng

RESAMPLES = 2000
ALPHA = 0.05
Z95 = NormalDist().inv_cdf(1 - ALPHA / 2)


def bootstrap_means(values: pd.DataFrame, sources: pd.Series, weights: np.ndarray | None = None) -> pd.DataFrame:
    """Return each column's mean in every resample. Source photos are resampled whole, with all their images."""
    weights = np.ones(len(values)) if weights is None else weights
    sums = values.mul(weights, axis=0).groupby(sources.to_numpy()).sum().to_numpy(float)
    sizes = pd.Series(weights).groupby(sources.to_numpy()).sum().to_numpy()
    counts = seeded_rng(SEED, "bootstrap").multinomial(len(sizes), np.full(len(sizes), 1 / len(sizes)), RESAMPLES)
    return pd.DataFrame(counts @ sums / (counts @ sizes)[:, None], columns=values.columns)


def percentile_interval(resampled: pd.Series | np.ndarray) -> tuple[float, float]:
    low, high = np.percentile(resampled, [2.5, 97.5])
    return float(low), float(high)


@dataclass(frozen=True)
class Estimate:
    """A model's score, with its variance over seeds and over test photos."""

    seeds: Sequence[float]  # the score of each
    # One for each resample or left-out photo, by its name. Their norm is the standard error over test photos.
    deviations: pd.Series

    @classmethod
    def bootstrap(cls, seeds: Sequence[float], resampled: pd.Series) -> Self:
        return cls(seeds, (resampled - resampled.mean()) / math.sqrt(len(resampled) - 1))

    @classmethod
    def jackknife(cls, seeds: Sequence[float], without: Sequence[pd.Series]) -> Self:
        """Estimate a statistic of independent samples, from its value without each of their named items."""
        if not all(map(len, without)):
            return cls(seeds, pd.Series({"too few": np.nan}))
        return cls(seeds, pd.concat([(x - x.mean()) * math.sqrt(1 - 1 / len(x)) for x in without]))

    @classmethod
    def mean(cls, parts: Sequence[Self]) -> Self:
        """Average estimates of the same seeds. A photo that several share moves them together."""
        deviations = pd.concat([x.deviations for x in parts]).groupby(level=0).sum(min_count=1)
        return cls(np.mean([x.seeds for x in parts], 0).tolist(), deviations / len(parts))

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

    value, over_photos = a.value - b.value, np.square(a.deviations.sub(b.deviations, fill_value=0).to_numpy()).sum()
    over_seeds = [(np.var(x.seeds, ddof=1) / n, n - 1) for x in (a, b) if (n := len(x.seeds)) > 1]
    variance = over_photos + sum(part for part, _ in over_seeds)
    if variance == 0:
        return Difference(value, value, value, float(value == 0))
    denominator = sum(part**2 / dof for part, dof in over_seeds)  # Welch–Satterthwaite
    spread = t(variance**2 / denominator if denominator else math.inf, scale=math.sqrt(variance))
    margin = float(spread.isf(ALPHA / 2))
    return Difference(value, value - margin, value + margin, float(2 * spread.sf(abs(value))))
