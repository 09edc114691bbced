"""From stored scores to tables: one row a model, over all its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.intervals import Z95, bootstrap_means, jackknife_error, p_value, percentile_interval
from bench.runs.folder import UNTOUCHED, Entry

SHORT_OF_RECIPE = 0.1
ALPHA = 0.05
MASK_SHARES = {"0–5%": 0.05, "5–15%": 0.15, "above 15%": 1.0}


@dataclass(frozen=True)
class Model:
    """A model's entries, one a seed."""

    name: str
    entries: Sequence[Entry]
    stage: str

    @cached_property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.error and entry.scores(self.stage)]

    def per_image(self, table: str, label: str | None = None) -> pd.DataFrame | None:
        """With the seeds one under another, numbered in `draw`."""
        tables = [t.assign(draw=i) for i, e in enumerate(self.scored) if (t := e.per_image(table)) is not None]
        rows = pd.concat(tables) if tables else None
        return rows if rows is None or label is None else rows[rows["label"] == label]

    def overall(self, key: str) -> list[Any]:
        return [value for entry in self.scored if (value := (entry.scores(self.stage) or {}).get(key)) is not None]

    def facts(self) -> dict[str, Any]:
        entries, row = self.scored or self.entries, dict[str, Any](model=self.name)
        for key in "images_seen", "recipe_share", "train_seconds", "trained_latency_ms":
            row[key] = pd.Series([getattr(entry, key) for entry in entries], dtype=float).mean()
        row |= {key: getattr(entries[0], key) for key in ("budget", "width", "device", "hardware")}
        row["seed"] = " ".join(str(entry.seed) for entry in entries if entry.seed is not None)
        row["error"] = "; ".join(dict.fromkeys(entry.error for entry in self.entries if entry.error))
        row["note"] = [f"failed: {row['error']}"] if row["error"] else []
        row["note"] += entries[0].notes + (["far short of its recipe"] if row["recipe_share"] < SHORT_OF_RECIPE else [])
        return row


def _over_seeds(key: str, values: Sequence[float]) -> dict[str, float]:
    spread = {f"{key}_std": float(np.std(values, ddof=1))} if len(values) > 1 else {}
    return {key: float(np.mean(values))} | spread if len(values) else {}


def _summary(rows: pd.DataFrame | None, keys: Sequence[str]) -> dict[str, float]:
    """Means with their intervals. The hue shift is a median, since a few near-grey leaves turn at random."""
    if rows is None or rows.empty:
        return {}
    keys, summary = [key for key in keys if key in rows], dict[str, float]()
    resampled = bootstrap_means(rows[keys], rows["source"])
    for key in keys:
        summary |= _over_seeds(key, rows.groupby("draw")[key].mean().tolist())
        summary[f"{key}_low"], summary[f"{key}_high"] = percentile_interval(resampled[key])
    if "hue_shift" in rows:
        summary |= _over_seeds("hue_shift", rows.groupby("draw")["hue_shift"].median().tolist())
    return summary


def _seed_error(row: dict[str, Any], key: str) -> float:
    """The standard error that training noise adds, where several seeds show it."""
    return row.get(f"{key}_std", 0.0) / max(1, len(row["seed"].split())) ** 0.5


def harmonization_table(models: list[Model]) -> pd.DataFrame:
    rows, resampled = [], {}
    for model in models:
        row, scores = model.facts(), model.per_image("harmonization")
        if scores is not None:
            row["n"] = scores["image"].nunique()
            row |= _summary(scores, ("mse", "fmse", "psnr", "ssim", "lpips", "mse_raw"))
            row |= _over_seeds("fid", model.overall("fid"))
            row |= _summary(model.per_image("lighting"), ("relit", "drift"))
            row |= _summary(model.per_image("symptoms"), ("symptoms",))
            resampled[model.name] = bootstrap_means(scores[["fmse"]], scores["source"])["fmse"]
            if model.name != "composite" and row["fmse"] >= scores["fmse_before"].mean() - 1e-6:
                row["note"].insert(0, "does not beat doing nothing")
        rows.append(row)
    if resampled:  # every model's resamples hold the same photos, so their differences are paired
        best = min((row for row in rows if "fmse" in row), key=lambda row: row["fmse"])
        errors = {name: float((means - resampled[best["model"]]).std()) for name, means in resampled.items()}
        _compare(rows, best, "fmse", errors)
    return _finished(rows, "fmse")


def translation_table(models: list[Model], target: str) -> pd.DataFrame:
    rows, without = [], {}
    for model in models:
        row, scores = model.facts(), model.per_image("translation")
        if scores is not None:
            keys = "called_diseased", "nearest_train", "psnr", "ssim", "lpips", "background_psnr"
            row |= {"n": scores["image"].nunique()} | _summary(scores, keys)
            row |= _summary(model.per_image("symptoms", target), ("symptoms",))
            for key in "kid", "fid":
                row |= _over_seeds(key, model.overall(key))
            row["classifier_accuracy"] = next(iter(model.overall("classifier_accuracy")), None)
        if "kid" in row:
            sides = [np.mean(side, 0) for side in zip(*model.overall("kid_without"), strict=True)]
            margin = Z95 * jackknife_error(sides)
            row |= {"kid_low": row["kid"] - margin, "kid_high": row["kid"] + margin}
            if model.entries[0].track != "reference":
                without[model.name] = sides
        rows.append(row)
    if methods := [row for row in rows if row["model"] in without]:
        best = min(methods, key=lambda row: row["kid"])
        errors = {
            name: jackknife_error(list(map(np.subtract, x, without[best["model"]]))) for name, x in without.items()
        }
        _compare(rows, best, "kid", errors)
        nothing = next((row.get("kid") for row in rows if row["model"] == UNTOUCHED), None)
        for row in methods:
            if nothing is not None and row["kid"] >= nothing:
                row["note"].insert(0, "does not beat doing nothing")
    return _finished(rows, "kid")


def _compare(rows: list[dict[str, Any]], best: dict[str, Any], key: str, errors: dict[str, float]) -> None:
    """Test each row against the best one, with Holm's correction for the number of tests."""
    from statsmodels.stats.multitest import multipletests

    best["vs_best"] = "best"
    others = [row for row in rows if row is not best and np.isfinite(errors.get(row["model"], np.nan))]
    raw = [
        p_value(
            row[key] - best[key],
            float(np.linalg.norm([errors[row["model"]], *(_seed_error(x, key) for x in (row, best))])),
        )
        for row in others
    ]
    for row, p in zip(others, multipletests(raw, method="holm")[1] if raw else [], strict=True):
        row["p_vs_best"], row["vs_best"] = p, "significantly worse" if p < ALPHA else "not significant"


def _finished(rows: list[dict[str, Any]], lead: str) -> pd.DataFrame:
    table = pd.DataFrame([row | {"note": "; ".join(row["note"])} for row in rows])
    return table.sort_values(lead, kind="stable", ignore_index=True) if lead in table else table


def diversity_table(models: list[Model]) -> pd.DataFrame:
    rows = []
    for model in models:
        seeds = model.overall("diversity")
        for label, first in seeds[0].items() if seeds else ():
            row = model.facts() | {"label": label, "n": first["n"]}
            for key in (key for key in first if key not in ("n", "points")):
                row |= _over_seeds(key, [seed[label][key] for seed in seeds])
            rows.append(row)
    table = _finished(rows, "silhouette")
    return table.sort_values("label", kind="stable", ignore_index=True) if rows else table


def breakdown_table(models: list[Model]) -> pd.DataFrame:
    parts = []
    for model in models:
        if (scores := model.per_image("harmonization")) is not None:
            scores["share"] = pd.cut(scores["mask_share"], [0, *MASK_SHARES.values()], labels=list(MASK_SHARES))
            for by, column in {"class": "label", "transfer": "method", "mask share": "share"}.items():
                groups = scores.groupby(column, observed=True).agg(
                    n=("image", "nunique"), mse=("mse", "mean"), fmse=("fmse", "mean")
                )
                parts.append(groups.rename_axis("group").reset_index().assign(model=model.name, by=by))
    return pd.concat(parts, ignore_index=True).astype({"group": str}) if parts else pd.DataFrame()
