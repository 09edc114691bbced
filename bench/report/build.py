"""`report`: writes the tables, plots and pages of one run, or of several merged."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.console import say
from bench.data.prepared import DRAWN_NOTE, RECORD
from bench.files import write_text
from bench.report.collect import Collection, collect
from bench.report.columns import LAYOUTS
from bench.report.page import Grid, report_page
from bench.report.text import markdown, print_table
from bench.runs.folder import Run
from bench.seeds import SEED
from bench.tables import read_csv, write_csv

GRID_ROWS = 6


@dataclass(frozen=True)
class Report:
    folder: Path
    tables: dict[str, pd.DataFrame]  # those with rows, by the name of their CSV file

    @classmethod
    def open(cls, folder: Path) -> "Report":
        files = {name: folder / f"{name}.csv" for name in LAYOUTS}
        tables = {name: read_csv(file) for name, file in files.items() if file.exists()}
        return cls(folder, {name: table for name, table in tables.items() if len(table)})

    @property
    def failures(self) -> list[str]:
        """The models with an error row."""
        failed = (table["model"][table["error"].notna()] for table in self.tables.values() if "error" in table)
        return list(dict.fromkeys(model for models in failed for model in models))

    def show(self) -> None:
        for name, table in self.tables.items():
            if name != "breakdown":
                print_table(LAYOUTS[name], table)
        page = self.folder / "report.html"
        say(f"\nIntervals, plots and every column: {page if page.exists() else self.folder / 'leaderboard.md'}")


def report(runs: Sequence[str | Path], *, publish: str | Path | None = None, only_if_changed: bool = False) -> Report:
    """Merge `runs` into the first one's tables or, without any photo, into the folder `publish`."""
    opened = [Run.open(Path(root)) for root in runs]
    folder = Path(publish) if publish else opened[0].root
    if only_if_changed and not _changed(folder):
        return Report.open(folder)
    from bench.report.plots import figures, save_figure

    collection = collect(opened)
    for name, table in collection.tables.items():
        if len(table) or not publish:
            write_csv(folder / f"{name}.csv", table)
    for name, figure in figures(collection):
        if opened[0].drawn:
            figure.suptitle(f"Made from a {DRAWN_NOTE}", fontsize=8, color="grey")
        save_figure(figure, folder / "plots" / f"{name}.png")

    result = Report.open(folder)
    pair = opened[0].pair
    remarks = [f"These results are from a {DRAWN_NOTE}."] * opened[0].drawn + collection.remarks
    remarks += [f"Translation is from {pair.source} to {pair.target}."] if pair else []
    plots = sorted(path.stem for path in folder.glob("plots/[!.]*.png"))
    write_text(folder / "leaderboard.md", markdown(result.tables, remarks, plots))
    if not publish:
        write_text(folder / "report.html", report_page(folder, result.tables, remarks, _grids(opened[0], collection)))
    return result


def _changed(folder: Path) -> bool:
    outputs = [folder / name for name in ("report.html", "leaderboard.md", "harmonization.csv")]
    patterns = (
        "*/*/entry.json",
        "*/*/*/entry.json",
        "*/*/scores/*.json",
        "*/*/*/scores/*.json",
        "efficiency/*.json",
    )
    inputs = [path.stat().st_mtime for pattern in patterns for path in folder.glob(pattern)]
    return not all(path.exists() and path.stat().st_mtime > max(inputs, default=0) for path in outputs)


def _grids(run: Run, collection: Collection) -> dict[str, Grid]:
    """The same few test images through every model, drawn at random and not chosen by score."""
    if not (run.root / run.set / RECORD).exists():
        return {}
    grids = {}
    for name, models in collection.models.items():
        order = list(collection.tables[name]["model"])
        scored = sorted((model for model in models if model.scored), key=lambda model: order.index(model.name))
        if not scored:
            continue
        if name == "translation":
            rows = read_csv(
                next(m.scored[0].folder for m in scored if m.name == "healthy").parents[1] / "probes/pastes.csv"
            )
            rows = rows[rows["label"] == collection.settings["target_class"]]
            scored = [model for model in scored if model.name not in ("healthy", "real-train", "composite")]
        else:
            rows = run.data.composites("test")
            rows["image"] = [Path(path).name for path in rows["composite"]]
        rows = rows.sample(min(GRID_ROWS, len(rows)), random_state=SEED)
        suite = "translations" if name == "translation" else "predictions"
        outputs = [
            (m.name, [m.scored[0].folder / suite / x for x in rows["image"]]) for m in scored if m.name != "composite"
        ]
        real = run.data.paths(rows["real"])
        if name == "translation":
            grids[name] = [("healthy input", real), *outputs]
        else:
            grids[name] = [("composite", run.data.paths(rows["composite"])), *outputs, ("real photo", real)]
    return grids
