"""The commands that fill and report a leaderboard."""

import shlex
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    DEFAULT_FID_NETWORK,
    SOURCE_HELP,
    Device,
    FidNetwork,
    Healthy,
    Layout,
    Limit,
    Masks,
    Overwrite,
    RunFolder,
    listed,
    named_paths,
    numbers,
)
from bench.errors import UserError

SourceClass = Annotated[str | None, Option(help="The healthy class of the translation track.")]
TargetClass = Annotated[str | None, Option(help="The diseased class of the translation track, or all for every one.")]

cli = typer.Typer()


@cli.command()
def run(
    data: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: a synthetic sample.")] = None,
    out: RunFolder = None,
    models: Annotated[
        str | None, Option(help="Names or classes (mine.py:MyMethod), separated by commas. Default: all.")
    ] = None,
    profile: Annotated[str | None, Option(help="quick, standard or paper.")] = None,
    minutes: Annotated[float | None, Option(help="Training time for each model.")] = None,
    steps: Annotated[int | None, Option(help="Training steps for each model, in place of minutes.")] = None,
    epochs: Annotated[float | None, Option(help="Epochs for each model, in place of minutes.")] = None,
    ablation_steps: Annotated[int | None, Option(min=1, help="Default: as many as fit in --minutes.")] = None,
    seeds: Annotated[str, Option(help="Train each model once for each, as in 1,2,3.")] = "42",
    ablation_seeds: Annotated[str, Option(help="The ablations' own seeds. Default: --seeds.")] = "",
    source_class: SourceClass = None,
    target_class: TargetClass = None,
    healthy: Healthy = None,
    size: Annotated[int | None, Option(help="Image side in pixels. Default: the profile's.")] = None,
    limit: Limit = None,
    masks: Masks = None,
    layout: Layout = None,
    weights: Annotated[list[str] | None, Option(help="NAME=PATH or hub id: load, do not train.")] = None,
    fid_network: FidNetwork = DEFAULT_FID_NETWORK,
    device: Device = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address, to spread the jobs over.")] = None,
    plan: Annotated[bool, Option("--plan", help="Only print the plan, with its time and memory.")] = False,
) -> None:
    """Prepare, train, predict, score and report. Running it again continues."""
    from bench.report.summary import show_summary
    from bench.runs.run import run

    result = run(
        data,
        out,
        models=None if models is None else listed(models),
        profile=profile,
        minutes=minutes,
        steps=steps,
        epochs=epochs,
        ablation_steps=ablation_steps,
        seeds=numbers(seeds, "--seeds"),
        ablation_seeds=numbers(ablation_seeds, "--ablation-seeds"),
        source_class=source_class,
        target_class=target_class,
        healthy=healthy,
        size=size,
        limit=limit,
        masks=masks,
        layout=layout,
        weights=named_paths(weights or []),
        fid_network=fid_network,
        device=device,
        scheduler=scheduler,
        plan=plan,
    )
    if plan:
        print("Nothing was written. To start, leave --plan out.")
        return
    show_summary(result)
    print(f"Side by side:    python -m bench app {shlex.quote(str(result.folder))}")
    print(f"For a paper:     python -m bench report {shlex.quote(str(result.folder))}")
    if data:
        options = [
            ("--data", data),
            ("--masks", masks),
            ("--layout", layout),
            *(("--healthy", x) for x in healthy or ()),
        ]
        same_photos = " ".join(f"{flag} {shlex.quote(str(value))}" for flag, value in options if value)
        print(f"Will it help?    python -m bench utility {same_photos}")
    else:
        print("On your photos:  python -m bench run --data PHOTOS --minutes 3")
    if result.failures:
        raise UserError(f"These models failed: {', '.join(result.failures)}. Each one's folder has an error.txt.")


@cli.command()
def score(
    data: Annotated[Path, Option(help="The prepared set.")],
    predictions: Annotated[Path, Option(help="The method's outputs. A harmonizer's are named as the test composites.")],
    name: Annotated[str, Option(help="The row's name.")],
    out: Annotated[Path, Option(help="The run to add the row to; it may be new.")],
    track: Annotated[str, Option(help="harmonization, or translation for diseased images.")] = "harmonization",
    source_class: SourceClass = None,
    target_class: TargetClass = None,
    healthy: Healthy = None,
    fid_network: FidNetwork = DEFAULT_FID_NETWORK,
    device: Device = None,
) -> None:
    """Add a row for any outside method."""
    from bench.report.summary import show_summary
    from bench.runs.outside import score

    result = score(
        data,
        predictions,
        name,
        out,
        track=track,
        source_class=source_class,
        target_class=target_class,
        healthy=healthy,
        device=device,
        fid_network=fid_network,
    )
    show_summary(result, always=[name.strip()])


@cli.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Runs or published folders, merged into the first.")],
    publish: Annotated[Path | None, Option(help="Write here instead, with no photo in anything.")] = None,
    overwrite: Overwrite = False,
    case: Annotated[
        list[str] | None, Option(help="A test photo for the side-by-side figures. May be given more than once.")
    ] = None,
    models: Annotated[str, Option(help="The figures' models, separated by commas. Default: the best four.")] = "",
) -> None:
    """Rebuild and merge tables, and write LaTeX tables and PDF figures for a paper."""
    from bench.report.build import report

    names = [name.strip() for name in models.split(",") if name.strip()]  # an outside row's name may hold spaces
    report(runs, publish=publish, overwrite=overwrite, cases=case or (), models=names).show()
