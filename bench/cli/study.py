"""The commands of the blind test."""

import json
import shlex
import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    AsJson,
    Overwrite,
    OwnMethods,
    named_folders,
)

cli = typer.Typer(help="The blind test.", no_args_is_help=True)


@cli.command()
def create(
    run: Path,
    out: Annotated[Path, Option(help="The study's folder.")],
    models: Annotated[str, Option(help="Names or classes, separated by commas. Default: the track's best.")] = "",
    methods: OwnMethods = None,
    images: Annotated[
        list[str] | None, Option(help="NAME=FOLDER, or a folder: diseased images made elsewhere, to show as a model.")
    ] = None,
    track: Annotated[str | None, Option(help="harmonization or translation. Default: by the models.")] = None,
    count: Annotated[int, Option(help="Generated images; there are as many real ones.")] = 60,
    size: Annotated[int | None, Option(max=2048, help="Image side in pixels, at least 256.")] = None,
    data: Annotated[str | None, Option(help="The folder of the run's photos, if they have moved.")] = None,
    seed: int = 42,
) -> None:
    """Make a blind test from a run."""
    from bench.study.create import create_study

    names = [name.strip() for name in models.split(",") if name.strip()]
    create_study(
        run,
        out,
        models=names,
        methods=methods or (),
        images=named_folders(images or []),
        data=data,
        track=track,
        count=count,
        size=size,
        seed=seed,
    )
    print(f"Serve it to raters with: python -m bench app --study {shlex.quote(str(out))}")


@cli.command()
def report(
    study: Annotated[Path, Argument(help="A study's folder, or a CSV file of votes.")],
    as_json: AsJson = False,
    plot: Annotated[Path | None, Option(help="Where to write the plot. Default: rates.png in the study.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Accuracy, intervals, agreement, and what may be concluded."""
    from bench.outputs import output_file
    from bench.report.plots import save_figure
    from bench.study.results import rates_figure, show
    from bench.study.stats import analyse
    from bench.study.votes import read_votes

    result = analyse(read_votes(study))
    own_plot = study / "rates.png" if study.is_dir() and not as_json else None
    if plotted := (plot or own_plot) if result["raters"] else None:
        with output_file(plot, study, overwrite=overwrite) if plot else nullcontext():
            save_figure(rates_figure(result), plotted)
    if as_json:
        print(json.dumps(result, indent=2, allow_nan=False))
    else:
        show(result)
        if result["under_way"]:
            how = f"python -m bench study raters {shlex.quote(str(study))} --exclude CODE"
            print(f"Unfinished: {', '.join(result['under_way'])}. To exclude one: ", end="")
            print(how if study.is_dir() else "put true in a column named excluded")
        print(f"Plot: {plotted}" if plotted else "")


@cli.command()
def raters(
    study: Path,
    exclude: Annotated[list[str] | None, Option(help="The personal code of an attempt to leave out.")] = None,
    include: Annotated[list[str] | None, Option(help="The personal code of an attempt to count again.")] = None,
) -> None:
    """Each rater's progress and personal code. An excluded attempt keeps its votes."""
    from bench.study.results import show_progress
    from bench.study.store import Study

    opened = Study(study)
    for codes, excluded in (exclude, True), (include, False):
        for code in codes or ():
            opened.exclude(code, excluded=excluded)
    show_progress(opened)


@cli.command()
def export(
    study: Path,
    out: Annotated[Path | None, Option(help="The CSV file to write. Default: print it.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Every vote, as CSV."""
    from bench.outputs import output_file
    from bench.study.store import Study
    from bench.tables import to_csv, write_csv

    votes = Study(study).votes()
    if out:
        with output_file(out, study, overwrite=overwrite):
            write_csv(out, votes)
    else:
        sys.stdout.buffer.write(to_csv(votes).encode())
