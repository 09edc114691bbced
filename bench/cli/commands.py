"""The commands that benchmark, and those that serve them."""

import json
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bench.cli.options import (
    DEFAULT_FID_NETWORK,
    SOURCE_HELP,
    AsJson,
    Device,
    FidNetwork,
    Limit,
    Masks,
    Overwrite,
    OwnMethods,
    RunFolder,
    listed,
    named_paths,
    numbers,
)
from bench.errors import UserError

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
    source_class: Annotated[str | None, Option(help="The healthy class of the translation track.")] = None,
    target_class: Annotated[str | None, Option(help="The diseased class of the translation track.")] = None,
    size: Annotated[int | None, Option(help="Image side in pixels. Default: the profile's.")] = None,
    limit: Limit = None,
    masks: Masks = None,
    weights: Annotated[list[str] | None, Option(help="NAME=PATH or hub id: load, do not train.")] = None,
    fid_network: FidNetwork = DEFAULT_FID_NETWORK,
    device: Device = None,
    scheduler: Annotated[str | None, Option(help="A Dask scheduler's address, to spread the jobs over.")] = None,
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
        size=size,
        limit=limit,
        masks=masks,
        weights=named_paths(weights or []),
        fid_network=fid_network,
        device=device,
        scheduler=scheduler,
    )
    show_summary(result)
    print(f"Side by side:    python -m bench app {shlex.quote(str(result.folder))}")
    if data:
        print(f"Will it help?    python -m bench utility --data {shlex.quote(data)}")
    else:
        print("On your photos:  python -m bench run --data PHOTOS --minutes 3")
    if result.failures:
        raise UserError(f"These models failed: {', '.join(result.failures)}. Each one's folder has an error.txt.")


@cli.command()
def prepare(
    source: Annotated[str, Argument(metavar="SRC", help=SOURCE_HELP)],
    out: Annotated[Path, Option(help="The set's folder.")],
    size: Annotated[int, Option(help="Image side in pixels.")] = 256,
    limit: Limit = None,
    masks: Masks = None,
) -> None:
    """Build a prepared set: the split, three composites a leaf, and a contact sheet."""
    from bench.data.prepared.prepare import prepare
    from bench.data.prepared.summary import describe

    describe(prepare(source, out, size=size, limit=limit, masks=masks))
    print(f"Look at {out / 'contact-sheet.jpg'}")


@cli.command()
def score(
    data: Annotated[Path, Option(help="The prepared set.")],
    predictions: Annotated[Path, Option(help="The method's outputs, named as the test composites.")],
    name: Annotated[str, Option(help="The row's name.")],
    out: Annotated[Path, Option(help="The run to add the row to; it may be new.")],
    fid_network: FidNetwork = DEFAULT_FID_NETWORK,
    device: Device = None,
) -> None:
    """Add a row for any outside method."""
    from bench.report.summary import show_summary
    from bench.runs.outside import score

    show_summary(score(data, predictions, name, out, device=device, fid_network=fid_network), always=[name.strip()])


@cli.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Merged into the first one's tables.")],
    publish: Annotated[Path | None, Option(help="Write here instead, with no photo in anything.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Rebuild and merge tables."""
    from bench.report.build import report

    report(runs, publish=publish, overwrite=overwrite).show()


@cli.command("models")
def list_models(as_json: AsJson = False) -> None:
    """List the models, with their parameters and GFLOPs at 256×256."""
    from bench.registry import all_methods
    from bench.runs.efficiency import size_of

    rows: list[dict[str, Any]] = [{"name": name, "track": x.track, **size_of(x)} for name, x in all_methods().items()]
    lines = [f"{'name':18}{'track':15}{'params':>12}{'gflops':>10}"]
    lines += ["{name:18}{track:15}{params:12,}{gflops:10.3f}".format(**row) for row in rows]
    print(json.dumps(rows, indent=2) if as_json else "\n".join(lines))


@cli.command()
def segment(
    photos: Annotated[str, Argument(help="A folder of photos, or hf://datasets/OWNER/NAME.")],
    out: Annotated[Path, Option(help="The folder for the masks.")],
    leaves: Annotated[int, Option(min=1, max=20, help="The most leaves to find in a photo.")] = 1,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Find each photo's leaf with SAM 2.1. Doubtful masks are set aside for review."""
    from bench.data.segmentation.segment import segment

    segment(photos, out, leaves=leaves, device=device, overwrite=overwrite)


@cli.command()
def speed(
    data: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: a synthetic sample.")] = None,
    out: Annotated[Path, Option(help="The folder for speed.csv.")] = Path("results/local/speed"),
    jobs: Annotated[str, Option(help="Of train, score, infer, harmonize, generate. Default: all.")] = "",
    size: Annotated[int | None, Option(help="For training and scoring. Default: the standard profile's.")] = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Time each job beside its baseline. Leave the machine idle meanwhile."""
    from bench.report.columns import LAYOUTS
    from bench.report.text import print_table
    from bench.speed.table import speed

    print_table(
        LAYOUTS["speed"], speed(data, out, jobs=listed(jobs.lower()), size=size, overwrite=overwrite, device=device)
    )


@cli.command()
def download(fid_network: FidNetwork = DEFAULT_FID_NETWORK) -> None:
    """Fetch every pretrained weight, for working without a network."""
    from bench.device import pick_device
    from bench.metrics.features import Inception
    from bench.models import pretrained

    for repo in pretrained.ALL:
        print(f"{repo}: {pretrained.fetch(repo)}")
    _ = Inception(pick_device("cpu"), fid_network).net


@cli.command()
def app(
    run: Annotated[Path | None, Argument(help="Default: the latest run, or else the published tables.")] = None,
    study: Annotated[Path | None, Option(help="Serve this blind test to raters, and nothing else.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of automatic masks to review.")] = None,
    methods: OwnMethods = None,
    host: Annotated[str, Option(help="Any address but loopback needs an access code.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    share: Annotated[bool, Option("--share", help="Open a public Gradio link, with an access code.")] = False,
    access_code: Annotated[str | None, Option(envvar="LEAFBENCH_ACCESS_CODE", help="Default: a new one.")] = None,
) -> None:
    """Open the app: leaderboards, side-by-side viewer, generator, blind test and mask review."""
    from bench.ui.serve import serve

    serve(run, study=study, masks=masks, methods=methods or (), host=host, port=port, share=share, code=access_code)
