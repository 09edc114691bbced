"""`report`: writes the tables, plots and pages of one run, or of several merged."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import SYNTHETIC_NOTE
from bench.errors import UserError
from bench.files import atomic, read_record, write_record, write_text
from bench.names import relative_path
from bench.outputs import OutputFiles, folder_kind
from bench.report.collect import LOSSES, TSNE, Collection, collect
from bench.report.columns import LAYOUTS
from bench.report.latex import document, latex_table
from bench.report.merge import merge
from bench.report.page import Grid, plot_files, report_page
from bench.report.setup import SETUP
from bench.report.text import markdown, print_table
from bench.runfolder import HYPERPARAMETERS, NOT_OUTPUTS, Run, is_run
from bench.seeds import SEED
from bench.tables import read_csv, write_csv

GRID_ROWS = 6
MERGED = "merged.json"  # the other runs whose rows are in a run's tables
PAPER = "paper"
UTILITY, SPEED = ("utility", "utility-summary", "utility-classes"), ("speed",)  # the tables of other commands
OF_THE_SET = "classes", "dataset"  # they are kept if the set is gone
ALWAYS_WRITTEN = "harmonization", "ablation", "translation", "efficiency", "diversity"
TABLES = tuple(dict.fromkeys([*LAYOUTS, *SETUP, *UTILITY, LOSSES, TSNE]))

type Chosen = tuple[Sequence[str], Sequence[str]]  # the cases and the models of the side-by-side figures


@dataclass(frozen=True)
class Report:
    folder: Path
    tables: dict[str, pd.DataFrame]  # those with rows, by the name of their CSV file

    @classmethod
    def open(cls, folder: Path) -> Self:
        return cls(folder, _read_tables(folder, LAYOUTS))

    @property
    def runs(self) -> list[Run]:
        """The runs that the tables came from, as far as they still exist. A published folder has none."""
        others = read_record(self.folder / MERGED)["runs"] if (self.folder / MERGED).exists() else []
        return [Run.open(root) for root in (self.folder, *(self.folder / x for x in others)) if is_run(root)]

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
        say(f"LaTeX tables and PDF figures: {self.folder / PAPER}")

    @property
    def page(self) -> Path:
        return self.folder / ("report.html" if (self.folder / "report.html").exists() else "leaderboard.md")


def report(
    runs: Sequence[str | Path],
    *,
    publish: str | Path | None = None,
    overwrite: bool = False,
    cases: Sequence[str] = (),
    models: Sequence[str] = (),
) -> Report:
    """Merge `runs` into the first one's tables or, without any photo, into the folder `publish`.

    Any of `runs` may be a published folder, whose rows stay unless a run has the same model. LaTeX tables and PDF
    plots go to `paper/`, with side-by-side figures of the test images `cases` and of `models`.
    """
    sources = [Path(root) for root in runs]
    folder = Path(publish) if publish else sources[0]
    if publish and folder_kind(folder):
        raise UserError(f"{folder} is a run, a set or a study, with photos in it. Publish to another folder.")
    if (cases or models) and not is_run(folder):
        raise UserError(
            f"Only a run's own folder can hold a side-by-side figure, which shows photos. {folder} is none."
        )
    return _write(sources, folder, (cases, models), overwrite=overwrite)


def update_report(run: Run) -> Report:
    """Rebuild a run's own tables and pages, if anything in it has changed."""
    return _write([run.root], run.root, None) if _changed(run.root) else Report.open(run.root)


def _write(sources: list[Path], folder: Path, chosen: Chosen | None, *, overwrite: bool = False) -> Report:
    """Build the report apart, and move it into `folder`. Without `chosen` cases and models, it has no `paper/`."""
    with TemporaryDirectory(prefix="leafbench-") as scratch:
        _build(sources, Path(scratch), chosen, with_photos=is_run(folder))
        files = sorted(Path(scratch).rglob("*.*"), key=lambda path: path.suffix in (".md", ".html"))  # the pages last
        names = [path.relative_to(scratch).as_posix() for path in files]
        stale = [name for name in _earlier_files(folder) if name not in names]
        # What a run's folder holds is ours, but a user may have edited the paper's files, or anything published.
        guarded = [x for x in (*names, *stale) if x.startswith(f"{PAPER}/") or not folder_kind(folder)]
        outputs = OutputFiles(folder, overwrite=overwrite)
        outputs.check({folder / name: "" for name in guarded})
        for name in stale:
            (folder / name).unlink()
        for name in names:
            with atomic(folder / name) as temporary:
                shutil.copyfile(Path(scratch, name), temporary)
            if name in guarded:
                outputs.record(folder / name)
    if is_run(folder):
        others = [relative_path(x, folder) for x in sources[1:] if is_run(x)]
        write_record(folder / MERGED, {"runs": others})
    return Report.open(folder)


def _read_tables(folder: Path, names: Iterable[str]) -> dict[str, pd.DataFrame]:
    """Read those of the tables that the folder has, with any rows."""
    tables = {name: read_csv(file) for name in names if (file := folder / f"{name}.csv").exists()}
    return {name: table for name, table in tables.items() if len(table)}


def _gather(sources: list[Path], collection: Collection | None) -> dict[str, pd.DataFrame]:
    """Join the runs' tables, their other commands' tables, and the rows of the folders that are no runs."""
    tables = {name: table for name, table in collection.tables.items() if len(table)} if collection else {}
    for names in UTILITY, SPEED, OF_THE_SET:
        tables = next(filter(None, (_read_tables(x, names) for x in sources if is_run(x))), {}) | tables
    first = next(filter(is_run, sources), sources[0])
    for folder in (x for x in sources if not is_run(x)):
        if not (older := _read_tables(folder, TABLES)):
            raise UserError(f"{folder} is not a run, and holds no published tables. Make one with: python -m bench run")
        tables = merge(tables, older, (first, folder))
    return {name: tables[name] for name in TABLES if name in tables}


def _build(sources: list[Path], folder: Path, chosen: Chosen | None, *, with_photos: bool) -> None:
    """Write the report into an empty folder."""
    from bench.report.figures import figures
    from bench.report.plots import save_figure

    runs = [Run.open(root) for root in sources if is_run(root)]
    collection = collect(runs) if runs else None
    empty = {name: collection.tables[name] for name in ALWAYS_WRITTEN} if collection else {}
    for name, table in (empty | _gather(sources, collection)).items():
        write_csv(folder / f"{name}.csv", table)
    tables = _read_tables(folder, TABLES)
    synthetic = any(table["data"].eq(SYNTHETIC_NOTE).any() for table in tables.values() if "data" in table)

    for name, figure in figures(tables):
        if synthetic:
            figure.suptitle(f"Made from a {SYNTHETIC_NOTE}", fontsize=8, color="grey")
        save_figure(figure, folder / "plots" / f"{name}.png")
        if chosen:
            figure.set_layout_engine("none")  # it is laid out already, which takes as long as drawing it
            save_figure(figure, folder / PAPER / f"{name}.pdf")
    for plot in (path for x in sources for name in (UTILITY if is_run(x) else LAYOUTS) for path in plot_files(x, name)):
        if not (folder / "plots" / plot.name).exists():  # an earlier release's, which its tables cannot draw again
            with atomic(folder / "plots" / plot.name) as temporary:
                shutil.copyfile(plot, temporary)
    if chosen:
        _write_paper(folder / PAPER, runs if with_photos else [], tables, chosen)

    shown = {name: table for name, table in tables.items() if name in LAYOUTS}
    remarks = [f"These results are from a {SYNTHETIC_NOTE}."] * synthetic + (collection.remarks if collection else [])
    remarks += [f"Translation is from {x.source} to {x.target}." for x in next((x.pairs for x in runs if x.pair), [])]
    plots = {name: [path.name for path in plot_files(folder, name)] for name in shown}
    write_text(folder / "leaderboard.md", markdown(shown, remarks, plots))
    if with_photos and collection:
        write_text(folder / "report.html", report_page(folder, shown, remarks, _grids(runs, collection)))


def _write_paper(folder: Path, runs: list[Run], tables: dict[str, pd.DataFrame], chosen: Chosen) -> None:
    from bench.report.paper import comparisons
    from bench.report.plots import save_figure

    layouts = {name: layout for name, layout in (SETUP | LAYOUTS).items() if name in tables}
    for name, layout in layouts.items():
        write_text(folder / f"{name}.tex", latex_table(name, layout, tables[name]))
    write_text(folder / "tables.tex", document(layouts))
    for name, figure in comparisons(runs, tables, *chosen):
        save_figure(figure, folder / f"{name}.pdf")


def _earlier_files(folder: Path) -> list[str]:
    """List the files that a reader of `folder` would take for part of its report."""
    plots = [f"plots/{path.name}" for table in LAYOUTS for path in plot_files(folder, table)]
    return [*plots, *(f"{name}.csv" for name in TABLES if (folder / f"{name}.csv").exists())]


def _changed(folder: Path) -> bool:
    outputs = [folder / name for name in ("report.html", "leaderboard.md", "harmonization.csv")]
    patterns = (
        "*/*/entry.json",
        "*/*/*/entry.json",
        "*/*/scores/*.json",
        "*/*/*/scores/*.json",
        f"*/*/*/{HYPERPARAMETERS}",
        "efficiency/*.json",
        "utility.csv",
    )
    inputs = [path.stat().st_mtime for pattern in patterns for path in folder.glob(pattern)]
    return not all(path.exists() and path.stat().st_mtime > max(inputs, default=0) for path in outputs)


def _grids(runs: list[Run], collection: Collection) -> dict[str, Grid]:
    """Lay out the same few test images for every model, best model first. The images are sampled at random."""
    grids = {}
    for track, models in collection.models.items():
        entries = {x.name: x.scored[0] for x in models if x.scored and x.scored[0].paired and x.name not in NOT_OUTPUTS}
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
