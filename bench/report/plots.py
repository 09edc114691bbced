"""Plots of the tables. None shows a photo, so all can be published."""

import math
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import matplotlib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bench.files import atomic
from bench.report.columns import Column
from bench.report.marks import is_reference

GREEN, GREY, ORANGE = "#2e7d4f", "#9aa5a0", "#d9822b"


def styled() -> Any:
    """Return a decorator that applies our style while a plot is made, and leaves the caller's `rcParams` alone."""
    return matplotlib.rc_context(
        {
            "axes.spines.top": False,
            "axes.spines.right": False,
            "font.size": 9,
            "axes.titlesize": 10,
            "pdf.fonttype": 42,  # TrueType, since journals refuse the default Type 3
        }
    )


def plain(text: object) -> str:
    """Escape dollar signs, between which Matplotlib would read mathematics."""
    return str(text).replace("$", r"\$")


@styled()
def _write(figure: Figure, file: Path | IO[bytes], **options: Any) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, **options)


def write_png(figure: Figure, file: Path | IO[bytes], dpi: int = 110) -> None:
    _write(figure, file, format="png", dpi=dpi, metadata={"Software": None})


def save_figure(figure: Figure, path: Path) -> None:
    """Save as PNG or PDF, by the suffix. The same figure gives the same bytes."""
    with atomic(path) as temporary:
        if path.suffix == ".pdf":
            _write(figure, temporary, format="pdf", metadata={"CreationDate": None})
        else:
            write_png(figure, temporary)


def _panels(count: int, columns: int, size: tuple[float, float], **options: Any) -> tuple[Figure, list[Any]]:
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure((size[0] * columns, size[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, i + 1, **options) for i in range(count)]


@styled()
def bars(table: pd.DataFrame, columns: Sequence[Column], names: str = "model") -> Figure:
    """Plot a panel for each metric and a bar for each row, with its 95% interval: the study's Figure 11."""
    figure = Figure(
        (0.07 * max(23, table[names].str.len().max()) + 2.4 * len(columns), 1.0 + 0.27 * len(table)),
        layout="constrained",
    )
    for axes, column in zip(figure.subplots(1, len(columns), sharey=True, squeeze=False)[0], columns, strict=True):
        places = -np.arange(len(table))
        axes.barh(places, table[column.key] * column.scale, color=np.where(is_reference(table), GREY, GREEN))
        if f"{column.key}_low" in table:
            ends = (table[f"{column.key}_{end}"] * column.scale for end in ("low", "high"))
            axes.hlines(places, *ends, color="black", linewidth=1)
        if column.format.endswith("%"):
            axes.xaxis.set_major_formatter("{x:.0%}")
        axes.set(title=column.title, yticks=places, yticklabels=list(map(plain, table[names])))
    return figure


@styled()
def quality_against_latency(table: pd.DataFrame, quality: Column) -> Figure:
    figure, (axes,) = _panels(1, 1, (7.5, 4.2))
    colours = matplotlib.colormaps["tab20"].colors  # type: ignore[attr-defined]
    for i, row in enumerate(table.to_dict("records")):
        point = row["trained_latency_ms"], row[quality.key] * quality.scale
        axes.scatter(*point, s=55, color=colours[2 * i % 19], marker="osD^"[i % 4], label=plain(row["model"]))
    axes.set(xscale="log", xlabel="Latency of the trained network, ms ↓", ylabel=quality.title)
    figure.legend(loc="outside right center", frameon=False)
    return figure


@styled()
def gain_against_k(summary: pd.DataFrame) -> Figure:
    """Plot each condition's gain in macro-F1 over real photos, with its 95% interval, a panel for each classifier."""
    groups, conditions = summary.groupby("classifier", sort=False), list(summary["condition"].unique())
    figure, panels = _panels(len(groups), 3, (4.2, 3.4))
    for axes, (classifier, table) in zip(panels, groups, strict=True):
        for condition, rows in table.sort_values("k").groupby("condition", sort=False):
            number = conditions.index(condition)
            k, colour = rows["k"] * 1.02**number, f"C{number}"  # side by side, so that the intervals stay apart
            axes.plot(k, 100 * rows["gain"], "o-", color=colour, label=plain(condition))
            axes.vlines(k, 100 * rows["gain_low"], 100 * rows["gain_high"], color=colour, linewidth=1)
        ticks = sorted(summary["k"].unique())
        axes.set(
            title=plain(classifier), xlabel="K, real photos of each disease", ylabel="Gain in macro-F1", xscale="log"
        )
        axes.set(xlim=(ticks[0] / 1.4, ticks[-1] * 1.4), xticks=ticks, xticklabels=ticks)
        axes.minorticks_off()
        axes.axhline(0, color=GREY, linewidth=1)
    lines = {line.get_label(): line for axes in panels for line in axes.get_legend_handles_labels()[0]}
    figure.legend(handles=list(lines.values()), loc="outside lower center", ncols=4, frameon=False)
    return figure


@styled()
def loss_curves(curves: Mapping[str, pd.DataFrame]) -> Figure:
    figure, panels = _panels(len(curves), 4, (3.0, 2.2) if len(curves) > 1 else (6, 3.5))
    for axes, (name, curve) in zip(panels, curves.items(), strict=True):
        losses = curve.drop(columns=["step", "seconds"], errors="ignore")
        axes.plot(curve["step"], losses, linewidth=1, marker="." if len(curve) < 10 else "", label=list(losses))
        axes.set(title=plain(name), xlabel="step")
        if losses.abs().max(axis=None) > 20 * (typical := losses.abs().median().min()):  # or the least loss looks flat
            axes.set_yscale("symlog", linthresh=10 ** math.floor(math.log10(max(typical, 1e-4))))
            axes.yaxis.set_major_formatter("{x:g}")
        axes.legend(fontsize=7, frameon=False)
    return figure


@styled()
def embeddings(points: Mapping[str, Any], label: str) -> Figure:
    """Plot real and generated images in a 3-D t-SNE, a panel for each model: the study's Figure 10."""
    figure, panels = _panels(len(points), 5, (2.4, 2.4), projection="3d")
    for axes, (name, (real, generated)) in zip(panels, points.items(), strict=True):
        dots = [axes.scatter(*np.transpose(x), s=7, color=c) for x, c in ((real, GREEN), (generated, ORANGE))]
        axes.set(title=plain(name), xticks=[], yticks=[], zticks=[])
    figure.legend(dots, [f"real {plain(label)}", "generated"], loc="outside lower center", ncols=2, frameon=False)
    return figure
