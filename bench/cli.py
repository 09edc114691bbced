"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import json
import re
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.errors import UserError

DEFAULT_FID_NETWORK = "timm/inception_v3.tv_in1k"

cli = typer.Typer(
    help="Compare, judge and use methods that generate plant-disease images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

SOURCE_HELP = "A folder of photos, a prepared or iHarmony4 set, or hf://datasets/OWNER/NAME."
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA if there is one.")]
Limit = Annotated[int | None, Option(min=2, help="Use at most this many photos of each class.")]
Masks = Annotated[Path | None, Option(help="A further folder of masks, such as `segment` writes.")]
FidNetwork = Annotated[str, Option(help="Or inception-2015, or a file with its weights.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]


def _listed(text: str) -> list[str]:
    return [word for word in re.split(r"[,;\s]+", text.lower()) if word]


def _numbers(text: str, option: str) -> list[int]:
    if not all(word.isdecimal() for word in _listed(text)):
        raise UserError(f"{option} takes whole numbers, as in 1,2,3, and got {text!r}.")
    return [int(word) for word in _listed(text)]


def _named_paths(items: list[str]) -> dict[str, str]:
    if wrong := [item for item in items if "=" not in item]:
        raise UserError(f"--weights takes NAME=PATH or NAME=OWNER/REPO, and got {wrong[0]!r}.")
    return {name.strip().lower(): path for name, _, path in (item.partition("=") for item in items)}


@cli.command()
def run(
    data: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: a drawn sample.")] = None,
    out: Annotated[Path | None, Option(help="The run's folder. Default: results/local/<data's name>.")] = None,
    models: Annotated[str | None, Option(help="Names, separated by commas. Default: all.")] = None,
    profile: Annotated[str | None, Option(help="quick, standard or paper.")] = None,
    minutes: Annotated[float | None, Option(help="Training time for each model.")] = None,
    steps: Annotated[int | None, Option(help="Training steps for each model, in place of minutes.")] = None,
    epochs: Annotated[float | None, Option(help="Epochs for each model, in place of minutes.")] = None,
    ablation_steps: Annotated[int | None, Option(min=1, help="Default: the full model's in --minutes.")] = None,
    seeds: Annotated[str, Option(help="Train each model once for each, as in 1,2,3.")] = "42",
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
    from bench.runs.run import run

    result = run(
        data,
        out,
        models=None if models is None else _listed(models),
        profile=profile,
        minutes=minutes,
        steps=steps,
        epochs=epochs,
        ablation_steps=ablation_steps,
        seeds=_numbers(seeds, "--seeds"),
        source_class=source_class,
        target_class=target_class,
        size=size,
        limit=limit,
        masks=masks,
        weights=_named_paths(weights or []),
        fid_network=fid_network,
        device=device,
        scheduler=scheduler,
    )
    result.show()
    if not data:
        print("\nThat was a drawn sample. For real photos:\n\n    python -m bench run --data PATH/TO/PHOTOS\n")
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
    from bench.data.prepare import describe, prepare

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
    from bench.runs.outside import score

    score(data, predictions, name, out, device=device, fid_network=fid_network).show()


@cli.command()
def report(
    runs: Annotated[list[Path], Argument(metavar="RUN...", help="Merged into the first one's tables.")],
    publish: Annotated[Path | None, Option(help="Write here instead, with no photo in anything.")] = None,
) -> None:
    """Rebuild and merge tables."""
    from bench.report.build import report

    report(runs, publish=publish).show()


@cli.command("models")
def list_models(as_json: AsJson = False) -> None:
    """List the models, with their parameters and GFLOPs at 256×256."""
    from bench.metrics.efficiency import size_of
    from bench.registry import METHODS

    rows = [{"name": name, "track": kind.track, **size_of(kind)} for name, kind in METHODS.items()]
    lines = [f"{'name':18}{'track':15}{'params':>12}{'gflops':>10}"]
    lines += ["{name:18}{track:15}{params:12,}{gflops:10.3f}".format(**row) for row in rows]
    print(json.dumps(rows, indent=2) if as_json else "\n".join(lines))


@cli.command()
def download(fid_network: FidNetwork = DEFAULT_FID_NETWORK) -> None:
    """Fetch every pretrained weight, for working without a network."""
    from bench.metrics.features import Inception
    from bench.training.device import pick_device
    from models import pretrained

    for repo in pretrained.ALL:
        print(f"{repo}: {pretrained.fetch(repo)}")
    _ = Inception(pick_device("cpu"), fid_network).net


def main() -> None:
    try:
        cli()
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
