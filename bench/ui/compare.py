"""The Compare tab: one test image through several models."""

from functools import lru_cache
from pathlib import Path

import pandas as pd

from bench.names import slug
from bench.report.build import Report
from bench.report.columns import LAYOUTS, Column
from bench.report.rows import DOES_NOTHING
from bench.report.side_by_side import Tile, side_by_side
from bench.report.viewer import DIFFERENCE_RANGE, Viewer, track_viewers
from bench.ui import look
from bench.ui.files import new_path
from bench.ui.folders import Folders, version
from bench.ui.panel import Form, Reply

FIRST_MODELS = 3
PNG_DPI = 200


@lru_cache(maxsize=2)
def _viewers(folder: Path, _version: str) -> dict[str, Viewer]:
    report = Report.open(folder)
    return track_viewers(report.runs, report.tables)


def compare(folders: Folders, form: Form) -> Reply:
    folder = folders.chosen(form)
    if not (viewers := _viewers(folder, version(folder))):
        return look.notice("Comparing needs a finished run, with its images. This makes one:", "python -m bench run")
    track = form.text("track") if form.text("track") in viewers else next(iter(viewers))
    viewer, view = viewers[track], form.text("view", "plain")
    same_track = form.text("shown_track") == f"{folder} {track}"
    models = [x for x in form.all("model") if x in viewer.entries] if same_track else _first_models(viewer)
    labels = sorted(viewer.cases["label"].unique())
    label = form.text("label") if form.text("label") in labels else ""
    orders = _orders(viewer, models)
    order = form.text("order") if form.text("order") in orders else ""

    names = viewer.ranked(models[0], orders[order][0], best_first=orders[order][1]) if order else viewer.cases.index
    names = names[viewer.cases["label"][names] == label] if label else names
    place = _place(form, names) if same_track else 0
    case, tiles = viewer.cases.loc[names[place]], viewer.tiles(names[place], models, view)
    heading = f"{case['source']} ({'made into ' * viewer.translates}{case['label']})."
    heading += _legend(viewer) * (view == "difference")
    if form.action == "save":
        return _save(form, tiles, heading, new_path(f"{track}-{slug(Path(names[place]).stem)}.png"))
    return look.render(
        "compare.html",
        shown_track=f"{folder} {track}",
        tracks={key: LAYOUTS[key].title for key in viewers},
        labels={"": "All classes"} | {x: x for x in labels},
        all_models={x: x for x in viewer.entries},
        views={"plain": "Outputs", "slider": "Before / after", "difference": _difference_name(viewer)},
        orders={"": "By name"} | {key: f"{_order_name(*x)} ({models[0]})" for key, x in orders.items()},
        chosen={"track": track, "label": label, "models": models, "view": view, "order": order},
        image=names[place],
        number=place + 1,
        count=len(names),
        heading=heading,
        pictures=tiles,
    )


def _first_models(viewer: Viewer) -> list[str]:
    idle = set(viewer.table["model"][viewer.table["note"] == DOES_NOTHING])
    return ([name for name in viewer.entries if name not in idle] or list(viewer.entries))[:FIRST_MODELS]


def _orders(viewer: Viewer, models: list[str]) -> dict[str, tuple[Column, bool]]:
    """List the orders by the first model's scores: each one's column, and whether the best comes first."""
    measures = viewer.measures(models[0]) if models else []
    return {f"{x.key} {best_first}": (x, best_first) for x in measures for best_first in (True, False)}


def _order_name(measure: Column, best_first: bool) -> str:
    return f"{'Best' if best_first else 'Worst'} first, by {measure.heading}"


def _place(form: Form, names: pd.Index) -> int:
    """Find the image to show. Unless the action asks for another, it is the one on screen."""
    place = max(0, int(names.get_indexer([form.text("image")])[0]))
    match form.action:
        case "move":
            return (place + int(form.argument)) % len(names)
        case "go":
            return min(max(int(form.number("number", place + 1)), 1), len(names)) - 1
        case "restart":
            return 0
    return place


def _difference_name(viewer: Viewer) -> str:
    return "What changed" if viewer.translates else "Error map"


def _legend(viewer: Viewer) -> str:
    what = "What each model changed, new lesions included" if viewer.translates else "The error against the real photo"
    return f" {what}: black is no difference, and yellow {DIFFERENCE_RANGE} levels or more."


def _save(form: Form, tiles: list[Tile], heading: str, file: Path) -> Path:
    from bench.report.plots import write_png

    zoom = form.number("zoom", 1), form.number("x", 0.5), form.number("y", 0.5)
    shown = [tile.as_shown(*zoom, form.number(f"slider-{n}", 50) / 100) for n, tile in enumerate(tiles)]
    write_png(side_by_side([shown], heading), file, PNG_DPI)
    return file
