"""Which plots a report has. Each is drawn from tables alone, so a published folder can draw its own again."""

from collections.abc import Iterator, Mapping

import pandas as pd
from matplotlib.figure import Figure

from bench.metrics.networks import FEATURE_SPACES
from bench.report.collect import LOSSES, TSNE
from bench.report.columns import LAYOUTS
from bench.report.plots import bars, embeddings, gain_against_k, loss_curves, quality_against_latency

PANELS = {
    "harmonization": ("fmse", "lpips", "relit", "symptoms"),
    "ablation": ("fmse", "mse_raw", "lpips", "fid"),
    "translation": (*(space.kernel for space in FEATURE_SPACES), "probe", "called_diseased"),
    "efficiency": ("params", "gflops", "latency_ms", "memory_mb"),
}


def figures(tables: Mapping[str, pd.DataFrame]) -> Iterator[tuple[str, Figure]]:
    """Yield each plot, under a name that starts with its table's."""
    for name, keys in PANELS.items():
        if name in tables and len(table := tables[name].dropna(subset=keys[0])):
            columns = [column for column in LAYOUTS[name].only(*keys) if column in LAYOUTS[name].shown(table)]
            yield name, bars(table, columns)
            if name in ("harmonization", "translation") and len(timed := table.dropna(subset="trained_latency_ms")) > 1:
                yield f"{name}-latency", quality_against_latency(timed, columns[0])
    for name, rows in tables[LOSSES].groupby("track") if LOSSES in tables else ():
        models = rows.groupby("model", sort=False)
        curves = {model: x.pivot(index="step", columns="loss", values="value").reset_index() for model, x in models}
        yield f"{name}-losses", loss_curves(curves)
    for number, (label, rows) in enumerate(tables[TSNE].groupby("label") if TSNE in tables else (), 1):
        points = {
            model: [x.loc[x["side"] == side, ["x", "y", "z"]].to_numpy() for side in ("real", "generated")]
            for model, x in rows.groupby("model", sort=False)
        }
        yield f"diversity-{number}", embeddings(points, label)
    if "utility-summary" in tables:
        yield from utility_figures(tables["utility-summary"])


def utility_figures(summary: pd.DataFrame) -> Iterator[tuple[str, Figure]]:
    if "tuning" not in summary:  # the first release's table, whose plot is kept as it is
        return
    named = summary.assign(classifier=summary["network"].str.removeprefix("timm/") + ", " + summary["tuning"])
    named["row"] = named["classifier"] + ", K = " + named["k"].astype(str) + ": " + named["condition"]
    names = "row" if named["condition"].duplicated().any() else "condition"
    yield "utility-summary", bars(named, LAYOUTS["utility-summary"].only("macro_f1", "gain"), names)
    yield "utility-summary-gain", gain_against_k(named.dropna(subset="gain"))
