"""From stored scores to tables: one row a model, over all its seeds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.intervals import ALPHA, Z95, Estimate, difference, percentile_interval
from bench.metrics.networks import FEATURE_SPACES
from bench.report.marks import DOES_NOTHING, NO_BETTER, PASS_THROUGH
from bench.report.scores import ModelScores, by_seed, resample
from bench.runfolder import UNTOUCHED
from bench.tables import read_csv

MASK_SHARES = {"0–5%": 0.05, "5–15%": 0.15, "above 15%": 1.0}


def _over_seeds(key: str, values: Sequence[float]) -> dict[str, float]:
    spread = {f"{key}_std": float(np.std(values, ddof=1))} if len(values) > 1 else {}
    return {key: float(np.mean(values))} | spread if len(values) else {}


def _summary(rows: pd.DataFrame | None, keys: Sequence[str]) -> dict[str, float]:
    """Compute means with intervals. The hue shift is a median, since a few near-grey leaves turn at random."""
    if rows is None or rows.empty:
        return {}
    keys, summary = [key for key in keys if key in rows and rows[key].notna().all()], dict[str, float]()
    resampled = resample(rows, keys)
    for key in keys:
        summary |= _over_seeds(key, by_seed(rows, key))
        summary[f"{key}_low"], summary[f"{key}_high"] = percentile_interval(resampled[key])
    if "hue_shift" in rows:
        summary |= _over_seeds("hue_shift", by_seed(rows, "hue_shift", "median"))
    return summary


def _distances(model: ModelScores) -> dict[str, float]:
    """Gather the distances from real photos, and the probe's accuracy, in every feature space."""
    row = dict[str, float]()
    for space in FEATURE_SPACES:
        row |= _over_seeds(space.frechet, model.overall(space.frechet))
        if kernel := model.estimate(space.kernel):
            row |= _over_seeds(space.kernel, kernel.seeds)
            row[f"{space.kernel}_low"], row[f"{space.kernel}_high"] = (
                kernel.value + x * kernel.error for x in (-Z95, Z95)
            )
        if space.probe:
            row |= _summary(model.per_photo(space.probe), [space.probe])
    return row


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
            row |= _distances(model)
            row |= _summary(model.per_image("lighting"), ("relit", "drift"))
            row |= _summary(model.per_image("symptoms"), ("symptoms",))
            if not beats_doing_nothing(model, models):
                row["note"].insert(0, DOES_NOTHING if scores["fmse"].equals(scores["fmse_before"]) else NO_BETTER)
        rows.append(row)
    _test_against_best(rows, models, {model.name: found for model in models if (found := model.estimate("fmse"))})
    return _finished(rows, "fmse")


def translation_table(models: list[ModelScores]) -> pd.DataFrame:
    rows, kids = [], {x.name: kid for x in models if x.entries[0].track != "reference" and (kid := x.estimate("kid"))}
    for model in models:
        row, scores = model.facts(), model.per_image("translation")
        row["target_class"] = ", ".join(model.diseases)
        if scores is not None:
            keys = "called_diseased", "nearest_train", "psnr", "ssim", "lpips", "background_psnr"
            row |= {"n": scores["image"].nunique()} | _summary(scores, keys) | _distances(model)
            row |= _summary(model.per_image("symptoms"), ("symptoms",))
            row["classifier_accuracy"] = next(iter(model.overall("classifier_accuracy")), None)
        marks = [DOES_NOTHING] * (model.name == PASS_THROUGH)
        marks += [NO_BETTER] * (model.name in kids and not beats_doing_nothing(model, models))
        rows.append(row | {"note": marks + row["note"]})
    _test_against_best(rows, models, kids)
    return _finished(rows, "kid")


def by_disease_table(models: list[ModelScores], diseases: Sequence[str]) -> pd.DataFrame:
    """Give each disease its own translation table, if there are several."""
    if len(diseases) < 2:
        return pd.DataFrame()
    parts = ([replace(model, diseases=[disease]) for model in models] for disease in diseases)
    return pd.concat([translation_table([x for x in part if x.scored]) for part in parts], ignore_index=True)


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
        seeds = model.spreads()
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
            shares = pd.cut(scores["mask_share"], [0, *MASK_SHARES.values()], labels=list(MASK_SHARES))
            scores = scores.assign(share=shares)
            for by, column in {"class": "label", "transfer": "method", "mask share": "share"}.items():
                groups = scores.groupby(column, observed=True).agg(
                    n=("image", "nunique"), mse=("mse", "mean"), fmse=("fmse", "mean")
                )
                parts.append(groups.rename_axis("group").reset_index().assign(model=model.name, by=by))
    return pd.concat(parts, ignore_index=True).astype({"group": str}) if parts else pd.DataFrame()


def losses_table(models: Mapping[str, list[ModelScores]]) -> pd.DataFrame:
    """Stack the loss curves of each table's models. Of several seeds or diseases, they are the first one's."""
    parts = [
        read_csv(file).drop(columns="seconds").melt("step", var_name="loss").assign(track=track, model=model.name)
        for track, listed in models.items()
        for model in listed
        if model.scored and (track != "translation" or model.scored[0].track == track)
        if (file := model.scored[0].folder / "losses.csv").exists()
    ]
    columns = ["track", "model", "loss", "step", "value"]
    return pd.concat(parts)[columns] if parts else pd.DataFrame(columns=columns)


def tsne_table(models: list[ModelScores]) -> pd.DataFrame:
    rows = [
        (model.name, label, side, *point)
        for model in models
        for spreads in model.spreads()[:1]
        for label, spread in spreads.items()
        for side, points in zip(("real", "generated"), spread["points"], strict=True)
        for point in points
    ]
    return pd.DataFrame(rows, columns=["model", "label", "side", "x", "y", "z"])
