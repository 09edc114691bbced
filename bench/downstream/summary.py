"""Macro-F1 of each condition, with intervals that allow for both the draws and the test photos."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.metrics.intervals import RESAMPLES, percentile_interval
from bench.seeds import SEED, seeded_rng

REAL, ALL_REAL = "real", "all-real"  # the baseline and the ceiling


def macro_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Average F1 over the classes in `truth`. `weights` (resamples, photos) gives one score a resample."""
    weights = np.ones(len(truth)) if weights is None else weights
    is_true, is_predicted = (x[:, None] == np.unique(truth) for x in (truth, predicted))
    hits, totals = weights @ (is_true & is_predicted), weights @ is_true + weights @ is_predicted
    return np.nanmean(2 * hits / np.where(totals, totals, np.nan), -1)


def summarise(truth: np.ndarray, predictions: Mapping[str, list[np.ndarray]]) -> pd.DataFrame:
    """Tabulate each condition's predictions, one array a draw. All are resampled alike, so gains are paired."""
    draws, rng = len(predictions[REAL]), seeded_rng(SEED, "utility")
    photo_counts, draw_counts = (
        rng.multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float) for n in (len(truth), draws)
    )
    means = {name: np.mean([macro_f1(truth, x) for x in each]) for name, each in predictions.items()}
    resampled = {
        name: (np.stack([macro_f1(truth, x, photo_counts) for x in each], 1) * draw_counts).sum(1) / draws
        for name, each in predictions.items()
    }
    gap, rows = means[ALL_REAL] - means[REAL], []
    for name, mean in means.items():
        row = {"condition": name, "macro_f1": mean}
        row["macro_f1_low"], row["macro_f1_high"] = percentile_interval(resampled[name])
        if name != REAL:
            row["gain"] = mean - means[REAL]
            row["gain_low"], row["gain_high"] = percentile_interval(resampled[name] - resampled[REAL])
            row["gap_closed"] = row["gain"] / gap if gap > 0 else np.nan
        rows.append(row | {"draws": draws, "n": len(truth)})
    return pd.DataFrame(rows)
