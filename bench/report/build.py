"""`report`: writes the tables, plots and pages of one run, or of several merged."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bench.console import say
from bench.data.prepared import DRAWN_NOTE
from bench.errors import UserError
from bench.files import MARKER, atomic, write_text
from bench.report.collect import Collection, collect
from bench.report.columns import LAYOUTS
from bench.report.page import Grid, report_page
from bench.report.text import markdown, print_table
from bench.runfolder import NOT_OUTPUTS, Run
from bench.seeds import SEED
from bench.tables import read_csv, write_csv

GRID_ROWS = 6
OTHER_RESULTS = "utility.csv", "utility-summary.csv", "plots/utility-summary.png", "speed.csv"  # of other commands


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
    if publish and any(folder.glob(f"{MARKER}*")):
        raise UserError(f"{folder} is a run or a set, with photos in it. Publish to another folder.")
    if only_if_changed and not _changed(folder):
        return Report.open(folder)
    from bench.report.figures import figures
    from bench.report.plots import save_figure

    collection = collect(opened)
    for name, table in collection.tables.items():
        write_csv(folder / f"{name}.csv", table)
        for stale in folder.glob(f"plots/{name}*.png"):
            stale.unlink()
    for name in OTHER_RESULTS:
        found = next((run.root / name for run in opened if (run.root / name).exists()), None)
        if found and found.resolve() != (folder / name).resolve():
            with atomic(folder / name) as temporary:
                shutil.copyfile(found, temporary)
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
        write_text(folder / "report.html", report_page(folder, result.tables, remarks, _grids(opened, collection)))
    return result


def _changed(folder: Path) -> bool:
    outputs = [folder / name for name in ("report.html", "leaderboard.md", "harmonization.csv")]
    patterns = (
        "*/*/entry.json",
        "*/*/*/entry.json",
        "*/*/scores/*.json",
        "*/*/*/scores/*.json",
        "efficiency/*.json",
        "utility.csv",
    )
    inputs = [path.stat().st_mtime for pattern in patterns for path in folder.glob(pattern)]
    return not all(path.exists() and path.stat().st_mtime > max(inputs, default=0) for path in outputs)


def _grids(runs: list[Run], collection: Collection) -> dict[str, Grid]:
    """The same few test images through every model, best first. They are drawn at random, not chosen by score."""
    grids = {}
    for track, models in collection.models.items():
        entries = {model.name: model.scored[0] for model in models if model.scored and model.name not in NOT_OUTPUTS}
        run = next((x for x in runs if x.has_set and (track != "translation" or x.probes.exists())), None)
        if run and entries:
            cases = run.cases(track).sample(frac=1, random_state=SEED).head(GRID_ROWS)
            ranked = (name for name in collection.tables[track]["model"] if name in entries)
            grid = [(name, [entries[name].output(track, image) for image in cases["image"]]) for name in ranked]
            real = run.data.paths(cases["real"])
            if track == "translation":
                grids[track] = [("healthy input", real), *grid]
            else:
                grids[track] = [("input", run.data.paths(cases["composite"])), ("real photo", real), *grid]
    return grids
