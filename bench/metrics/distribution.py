"""Distances between two sets of features, each (n, d). Sums are in float64."""

from dataclasses import dataclass

import numpy as np
from sklearn.metrics import euclidean_distances

from bench.errors import UserError


def _checked(*sets: np.ndarray) -> list[np.ndarray]:
    if (fewest := min(map(len, sets))) < 2:
        raise UserError(f"FID and KID need at least 2 images on each side, and one side has {fewest}.")
    return [np.asarray(features, np.float64) for features in sets]


def _factor(features: np.ndarray) -> np.ndarray:
    """Return X with XᵀX equal to the covariance, and with no more rows than columns."""
    x = (features - features.mean(0)) / np.sqrt(len(features) - 1)
    return np.asarray(np.linalg.qr(x, mode="r")) if len(x) > x.shape[1] else x


def fid(a: np.ndarray, b: np.ndarray) -> float:
    """Compute the Fréchet distance. With Σ = XᵀX, tr √(Σ₁Σ₂) is the sum of the singular values of X₁X₂ᵀ."""
    a, b = _checked(a, b)
    x, y = _factor(a), _factor(b)
    spread = np.sum(x**2) + np.sum(y**2) - 2 * np.linalg.svd(x @ y.T, compute_uv=False).sum()
    return max(0.0, float(np.sum((a.mean(0) - b.mean(0)) ** 2) + spread))


@dataclass(frozen=True)
class Kid:
    value: float
    without: tuple[list[float], ...]  # its value without each photo of each independent sample, for the jackknife


def _kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return (a @ b.T / a.shape[1] + 1) ** 3


def kid(a: np.ndarray, b: np.ndarray) -> Kid:
    """Compute the unbiased squared MMD under the cubic kernel (Bińkowski et al., 2018), over the whole sets."""
    a, b = _checked(a, b)
    aa, bb, ab = _kernel(a, a), _kernel(b, b), _kernel(a, b)
    rows_a, rows_b = aa.sum(1) - aa.diagonal(), bb.sum(1) - bb.diagonal()
    within_a, within_b = (rows.sum() / (len(rows) * (len(rows) - 1)) for rows in (rows_a, rows_b))

    def without_each(rows: np.ndarray, cross: np.ndarray, other_within: float) -> list[float]:
        n, m = cross.shape
        if n < 3:
            return []
        within = (rows.sum() - 2 * rows) / ((n - 1) * (n - 2))
        return (within + other_within - 2 * (cross.sum() - cross.sum(1)) / ((n - 1) * m)).tolist()

    without = without_each(rows_a, ab, within_b), without_each(rows_b, ab.T, within_a)
    return Kid(float(within_a + within_b - 2 * ab.mean()), without)


def paired_kid(a: np.ndarray, b: np.ndarray, sources: np.ndarray) -> Kid:
    """Compute `kid` where row i of both sets shows the photo `sources[i]`. It is 0 for equal sets.

    Pairs of one photo are left out (Gretton et al., 2012, equation 4), or their likeness would pull it below 0.
    """
    a, b = _checked(a, b)
    photo = np.unique(sources, return_inverse=True)[1]
    apart, cross = photo[:, None] != photo, _kernel(a, b)
    terms = (_kernel(a, a) + _kernel(b, b) - cross - cross.T) * apart
    sums, counts = (np.bincount(photo, x.sum(1)) for x in (terms, apart))
    without = ((sums.sum() - 2 * sums) / (counts.sum() - 2 * counts)).tolist() if len(sums) > 2 else []
    return Kid(float(sums.sum() / counts.sum()), (without,))


def precision_recall(real: np.ndarray, generated: np.ndarray, k: int = 3) -> tuple[float, float]:
    """Compute the share of each set within the other's k-neighbour balls (Kynkäänniemi et al., 2019)."""
    real_radius, generated_radius = (np.sort(euclidean_distances(x, x), 1)[:, k] for x in (real, generated))
    between = euclidean_distances(generated, real)
    precision, recall = (between <= real_radius).any(1), (between <= generated_radius[:, None]).any(0)
    return float(precision.mean()), float(recall.mean())


def nearest_distance(features: np.ndarray, others: np.ndarray, skip: int = 0) -> np.ndarray:
    """Measure each row's distance to the nearest of `others`, passing over the `skip` nearest."""
    rank = min(skip, len(others) - 1)
    return np.partition(euclidean_distances(features, others), rank, 1)[:, rank]
