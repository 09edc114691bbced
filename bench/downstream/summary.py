"""Macro-F1 of each condition, with intervals that allow for both the draws and the test photos."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bench.metrics.intervals import RESAMPLES, percentile_interval
from bench.seeds import SEED, seeded_rng

REAL, GENERATED, ALL_REAL = "real", "generated", "all-real"  # the baseline, `generate`'s defaults, and the ceiling

type Predictions = Mapping[str, Mapping[int, np.ndarray]]  # by condition, then by draw


def class_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Compute the F1 of each class in `truth`. `weights` (resamples, photos) gives a row for each resample."""
    weights = np.ones(len(truth)) if weights is None else weights
    is_true, is_predicted = (x[:, None] == np.unique(truth) for x in (truth, predicted))
    hits, totals = weights @ (is_true & is_predicted), weights @ is_true + weights @ is_predicted
    return 2 * hits / np.where(totals, totals, np.nan)


def macro_f1(truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    return np.nanmean(class_f1(truth, predicted, weights), -1)


def summarise(truth: np.ndarray, predictions: Predictions) -> pd.DataFrame:
    """Tabulate each condition. It is resampled as `real` is, on the same draws, so its gain is paired."""

    def counts(n: int, name: str) -> np.ndarray:
        return seeded_rng(SEED, name).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)

    def scores(condition: str, seeds: list[int]) -> tuple[float, np.ndarray]:
        each = [predictions[condition][seed] for seed in seeds]
        resampled = np.stack([macro_f1(truth, x, photo_counts) for x in each], 1) * counts(len(seeds), "draws")
        return float(np.mean([macro_f1(truth, x) for x in each])), resampled.mean(1)

    photo_counts, rows = counts(len(truth), "photos"), {}
    for name, draws in predictions.items():
        (mean, resampled), (baseline, resampled_baseline) = (scores(x, list(draws)) for x in (name, REAL))
        rows[name] = row = {"condition": name, "macro_f1": mean, "draws": len(draws), "n": len(truth)}
        row["macro_f1_low"], row["macro_f1_high"] = percentile_interval(resampled)
        if name != REAL:
            row["gain"] = mean - baseline
            row["gain_low"], row["gain_high"] = percentile_interval(resampled - resampled_baseline)
    table = pd.DataFrame(rows.values())
    gap = table.set_index("condition")["gain"][ALL_REAL] if ALL_REAL in rows else 0
    return table.assign(gap_closed=table["gain"] / gap) if gap > 0 else table


def by_class(truth: np.ndarray, predictions: Predictions, labels: list[str]) -> pd.DataFrame:
    """Tabulate each class's F1 in each condition, as the mean over its draws."""
    tables = []
    for name, draws in predictions.items():
        own, baseline = (np.mean([class_f1(truth, predictions[x][seed]) for seed in draws], 0) for x in (name, REAL))
        table = pd.DataFrame({"condition": name, "label": [labels[n] for n in np.unique(truth)], "f1": own})
        tables.append(table if name == REAL else table.assign(gain=own - baseline))
    return pd.concat(tables)


def answer(summary: pd.DataFrame) -> str:
    """Say, for each K, whether the generated images helped."""
    sentences = []
    for row in summary[summary["condition"] == GENERATED].itertuples():
        verdict = "Yes" if row.gain_low > 0 else "No" if row.gain <= 0 else "Perhaps"
        change = "raise" if row.gain > 0 else "do not raise"
        sentence = (
            f"{verdict}: with {row.k} real photos of each disease, generated images {change} macro-F1. It goes from "
            f"{100 * (row.macro_f1 - row.gain):.1f} to {100 * row.macro_f1:.1f} (95% interval of the change: "
            f"{100 * row.gain_low:+.1f} to {100 * row.gain_high:+.1f})."
        )
        sentences.append(sentence + " A gain this small may be chance." * (verdict == "Perhaps"))
    return "\n".join(sentences)
