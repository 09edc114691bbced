"""`report`: writes the tables, plots and pages of one run, or of several merged."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import SYNTHETIC_NOTE
from bench.errors import UserError
from bench.files import atomic, write_text
from bench.outputs import OutputFiles, folder_kind
from bench.report.collect import Collection, collect
from bench.report.columns import LAYOUTS
from bench.report.page import Grid, plot_files, report_page
from bench.report.text import markdown, print_table
from bench.runfolder import NOT_OUTPUTS, Run
from bench.seeds import SEED
from bench.tables import read_csv, write_csv

GRID_ROWS = 6
OTHER_RESULTS = [  # by the command that writes them
    [
        "utility.csv",
        "utility-summary.csv",
        "utility-classes.csv",
        "plots/utility-summary.png",
        "plots/utility-summary-gain.png",
    ],
    ["speed.csv"],
]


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
        """Print every table."""
        for name, table in self.tables.items():
            if name != "breakdown":
                print_table(LAYOUTS[name], table)
        say(f"\nIntervals, plots and every column: {self.page}")

    @property
    def page(self) -> Path:
        return self.folder / ("report.html" if (self.folder / "report.html").exists() else "leaderboard.md")


def report(
    runs: Sequence[str | Path],
    *,
    publish: str | Path | None = None,
    overwrite: bool = False,
    only_if_changed: bool = False,
) -> Report:
    """Merge `runs` into the first one's tables or, without any photo, into the folder `publish`."""
    opened = [Run.open(Path(root)) for root in runs]
    folder = Path(publish) if publish else opened[0].root
    if publish and folder_kind(folder):
        raise UserError(f"{folder} is a run, a set or a study, with photos in it. Publish to another folder.")
    if only_if_changed and not _changed(folder):
        return Report.open(folder)
    with TemporaryDirectory(prefix="leafbench-") as scratch:
        names = _build(opened, Path(scratch), with_photos=not publish)
        outputs = OutputFiles(folder, overwrite=overwrite)
        stale = [folder / name for name in _earlier_files(folder) if name not in names]
        if publish:
            outputs.check(dict.fromkeys([*(folder / name for name in names), *stale], ""))
        for path in stale:
            path.unlink()
        for name in names:
            with atomic(folder / name) as temporary:
                shutil.copyfile(Path(scratch, name), temporary)
            if publish:
                outputs.record(folder / name)
    return Report.open(folder)


def _build(runs: list[Run], folder: Path, *, with_photos: bool) -> list[str]:
    """Write the report into an empty folder, and list its files, the pages last."""
    from bench.report.figures import figures
    from bench.report.plots import save_figure

    collection, first = collect(runs), runs[0]
    for name, figure in figures(collection):
        if first.synthetic:
            figure.suptitle(f"Made from a {SYNTHETIC_NOTE}", fontsize=8, color="grey")
        save_figure(figure, folder / "plots" / f"{name}.png")
    for name, table in collection.tables.items():
        write_csv(folder / f"{name}.csv", table)
    for names in OTHER_RESULTS:
        source = next((run.root for run in runs if (run.root / names[0]).exists()), first.root)
        for name in (name for name in names if (source / name).exists()):
            with atomic(folder / name) as temporary:
                shutil.copyfile(source / name, temporary)

    tables = Report.open(folder).tables
    remarks = [f"These results are from a {SYNTHETIC_NOTE}."] * first.synthetic + collection.remarks
    remarks += [f"Translation is from {first.pair.source} to {first.pair.target}."] if first.pair else []
    plots = {name: [path.name for path in plot_files(folder, name)] for name in tables}
    write_text(folder / "leaderboard.md", markdown(tables, remarks, plots))
    if with_photos:
        write_text(folder / "report.html", report_page(folder, tables, remarks, _grids(runs, collection)))
    files = sorted(folder.rglob("*.*"), key=lambda path: path.suffix in (".md", ".html"))
    return [path.relative_to(folder).as_posix() for path in files]


def _earlier_files(folder: Path) -> list[str]:
    """List the files that a reader of `folder` would take for part of its report."""
    plots = [f"plots/{path.name}" for table in LAYOUTS for path in plot_files(folder, table)]
    return [
        *plots,
        *(name for names in OTHER_RESULTS for name in names if (folder / name).exists() and name not in plots),
    ]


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
    """Lay out the same few test images for every model, best model first. The images are sampled at random."""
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
