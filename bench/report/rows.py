"""From stored scores to tables: one row a model, over all its seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.intervals import ALPHA, Z95, Estimate, bootstrap_means, difference, percentile_interval
from bench.report.marks import DOES_NOTHING, NO_BETTER
from bench.report.scores import ModelScores
from bench.runfolder import UNTOUCHED

PASS_THROUGH = "composite"  # the harmonizer that returns its input
MASK_SHARES = {"0–5%": 0.05, "5–15%": 0.15, "above 15%": 1.0}


def _over_seeds(key: str, values: Sequence[float]) -> dict[str, float]:
    spread = {f"{key}_std": float(np.std(values, ddof=1))} if len(values) > 1 else {}
    return {key: float(np.mean(values))} | spread if len(values) else {}


def _summary(rows: pd.DataFrame | None, keys: Sequence[str]) -> dict[str, float]:
    """Compute means with intervals. The hue shift is a median, since a few near-grey leaves turn at random."""
    if rows is None or rows.empty:
        return {}
    keys, summary = [key for key in keys if key in rows], dict[str, float]()
    resampled = bootstrap_means(rows[keys], rows["source"])
    for key in keys:
        summary |= _over_seeds(key, rows.groupby("seed_index")[key].mean().tolist())
        summary[f"{key}_low"], summary[f"{key}_high"] = percentile_interval(resampled[key])
    if "hue_shift" in rows:
        summary |= _over_seeds("hue_shift", rows.groupby("seed_index")["hue_shift"].median().tolist())
    return summary


def beats_doing_nothing(model: ModelScores, table: list[ModelScores]) -> bool:
    """Compare a harmonizer's fMSE with its input's, or a translator's KID with the untouched photos' in `table`."""
    if model.stage == "harmonization":
        scores = model.per_image(model.stage)
        return scores is not None and scores["fmse"].mean() < scores["fmse_before"].mean() - 1e-6
    untouched = [kid for x in table if x.name == UNTOUCHED for kid in x.overall("kid")]
    return not untouched or bool(np.mean(model.overall("kid")) < untouched[0])


def harmonization_table(models: list[ModelScores]) -> pd.DataFrame:
    rows = []
    for model in models:
        row, scores = model.facts(), model.per_image("harmonization")
        if scores is not None:
            row["n"] = scores["image"].nunique()
            row |= _summary(scores, ("mse", "fmse", "psnr", "ssim", "lpips", "mse_raw"))
            row |= _over_seeds("fid", model.overall("fid"))
            row |= _summary(model.per_image("lighting"), ("relit", "drift"))
            row |= _summary(model.per_image("symptoms"), ("symptoms",))
            if not beats_doing_nothing(model, models):
                row["note"].insert(0, DOES_NOTHING if scores["fmse"].equals(scores["fmse_before"]) else NO_BETTER)
        rows.append(row)
    _test_against_best(rows, models, {model.name: found for model in models if (found := model.estimate("fmse"))})
    return _finished(rows, "fmse")


def translation_table(models: list[ModelScores], target: str) -> pd.DataFrame:
    rows, kids = [], {model.name: found for model in models if (found := model.estimate("kid"))}
    methods = {x.name: kids[x.name] for x in models if x.name in kids and x.entries[0].track != "reference"}
    for model in models:
        row, scores = model.facts(), model.per_image("translation")
        if scores is not None:
            keys = "called_diseased", "nearest_train", "psnr", "ssim", "lpips", "background_psnr"
            row |= {"n": scores["image"].nunique()} | _summary(scores, keys)
            row |= _summary(model.per_image("symptoms", target), ("symptoms",))
            for key in "kid", "fid":
                row |= _over_seeds(key, model.overall(key))
            row["classifier_accuracy"] = next(iter(model.overall("classifier_accuracy")), None)
        if kid := kids.get(model.name):
            row |= {"kid_low": kid.value - Z95 * kid.error, "kid_high": kid.value + Z95 * kid.error}
            if model.name in methods and not beats_doing_nothing(model, models):
                row["note"].insert(0, NO_BETTER)
        row["note"] = [DOES_NOTHING] * (model.name == PASS_THROUGH) + row["note"]
        row["target_class"] = target
        rows.append(row)
    _test_against_best(rows, models, methods)
    return _finished(rows, "kid")


def _test_against_best(rows: list[dict[str, Any]], models: list[ModelScores], estimates: dict[str, Estimate]) -> None:
    """Add `vs_best` to the rows that have an estimate, with Holm's correction for the number of tests.

    A row that is far short of its recipe is not tested: its distance from the best says little of its method.
    """
    from statsmodels.stats.multitest import multipletests

    if not estimates:
        return
    by_name, best = {row["model"]: row for row in rows}, min(estimates, key=lambda name: estimates[name].value)
    by_name[best]["vs_best"] = "best"
    tested = [x.name for x in models if x.name in estimates and x.name != best and not x.short_of_recipe]
    raw = {name: difference(estimates[name], estimates[best]).p for name in tested}
    raw = {name: p for name, p in raw.items() if np.isfinite(p)}
    for name, p in zip(raw, multipletests(list(raw.values()), method="holm")[1] if raw else [], strict=True):
        by_name[name] |= {"p_vs_best": p, "vs_best": "significantly worse" if p < ALPHA else "not significant"}


def _finished(rows: list[dict[str, Any]], lead: str) -> pd.DataFrame:
    table = pd.DataFrame([row | {"note": "; ".join(row["note"])} for row in rows])
    return table.sort_values(lead, kind="stable", ignore_index=True) if lead in table else table


def diversity_table(models: list[ModelScores]) -> pd.DataFrame:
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


def breakdown_table(models: list[ModelScores]) -> pd.DataFrame:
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
