"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import io
import json
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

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

study_cli = typer.Typer(help="The blind test.", no_args_is_help=True)
cli.add_typer(study_cli, name="study")

SOURCE_HELP = "A folder of photos, a prepared or iHarmony4 set, or hf://datasets/OWNER/NAME."
Device = Annotated[str | None, Option(help="cpu, cuda or cuda:N. Default: CUDA if there is one.")]
Limit = Annotated[int | None, Option(min=2, help="Use at most this many photos of each class.")]
Masks = Annotated[Path | None, Option(help="A further folder of masks, such as `segment` writes.")]
FidNetwork = Annotated[str, Option(help="Or inception-2015, or a file with its weights.")]
Model = Annotated[str, Option(help="A model's name, its folder, or its hub id.")]
RunFolder = Annotated[Path | None, Option(help="The run's folder. Default: results/local/<data's name>.")]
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
    out: RunFolder = None,
    models: Annotated[str | None, Option(help="Names, separated by commas. Default: all.")] = None,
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
        ablation_seeds=_numbers(ablation_seeds, "--ablation-seeds"),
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

    rows: list[dict[str, Any]] = [{"name": name, "track": x.track, **size_of(x)} for name, x in METHODS.items()]
    lines = [f"{'name':18}{'track':15}{'params':>12}{'gflops':>10}"]
    lines += ["{name:18}{track:15}{params:12,}{gflops:10.3f}".format(**row) for row in rows]
    print(json.dumps(rows, indent=2) if as_json else "\n".join(lines))


@cli.command()
def segment(
    photos: Annotated[str, Argument(help="A folder of photos, or hf://datasets/OWNER/NAME.")],
    out: Annotated[Path, Option(help="The folder for the masks.")],
    leaves: Annotated[int, Option(min=1, max=20, help="The most leaves to find in a photo.")] = 1,
    device: Device = None,
) -> None:
    """Find each photo's leaf with SAM 2.1. Doubtful masks are set aside for review."""
    from bench.data.segment import segment

    segment(photos, out, leaves=leaves, device=device)


@cli.command()
def harmonize(
    image: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    mask: Annotated[Path, Argument(help="Its mask or annotation, or a folder of them under the same names.")],
    out: Annotated[Path, Option(help="The file, or the folder, to write.")],
    model: Model = "leaftone",
    device: Device = None,
) -> None:
    """Fit a pasted leaf to its background, at full resolution."""
    from bench.generation.harmonize import harmonize

    written = harmonize(image, mask, out, model=model, device=device)
    print(f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} images to {out}")


@cli.command()
def generate(
    data: Annotated[str, Option(help=SOURCE_HELP)],
    count: Annotated[int, Option(help="How many images to make.")],
    out: Annotated[Path, Option(help="The folder for them.")],
    mode: Annotated[str | None, Option(help="lesion, leaf or mix. Default: mix, or leaf with a --model.")] = None,
    model: Model = "leaftone",
    seed: int = 42,
    jpeg: Annotated[bool, Option("--jpeg", help="Write JPEG, not PNG.")] = False,
    limit: Limit = None,
    masks: Masks = None,
    device: Device = None,
) -> None:
    """Make new labelled images, for the rarest diseases first. Running it again continues."""
    from bench.generation.generate import generate

    generate(data, count, out, mode=mode, model=model, seed=seed, jpeg=jpeg, limit=limit, masks=masks, device=device)
    print(
        f"Look at {out / 'contact-sheet.jpg'}. To test on photos that no image was made from, see {out / 'split.csv'}."
    )


@cli.command()
def utility(
    data: Annotated[str, Option(help=SOURCE_HELP)],
    out: RunFolder = None,
    k: Annotated[int, Option("--k", "-k", min=1, help="Real photos of each disease.")] = 10,
    seeds: Annotated[str, Option(help="One draw of the K photos for each.")] = "1,2,3,4,5",
    generators: Annotated[str, Option(help="Models to add as conditions, separated by commas.")] = "",
    classifier: Annotated[str, Option(help="A timm model's hub id.")] = "timm/resnet18.a1_in1k",
    steps: Annotated[int, Option(min=1, help="Fine-tuning steps, in every condition.")] = 100,
    size: Annotated[int, Option(min=32, max=256, help="The classifier's image side.")] = 224,
    generator_steps: Annotated[int, Option(min=1, help="Training steps of a generator, for each draw.")] = 300,
    split: Annotated[str, Option(help="Score on val while you choose settings, then on test.")] = "test",
    raw_paste: Annotated[bool, Option(help="Include the condition that pastes without harmonizing.")] = True,
    limit: Limit = None,
    masks: Masks = None,
    device: Device = None,
) -> None:
    """Measure whether generated images improve a classifier. Running it again continues."""
    from bench.downstream.experiment import utility
    from bench.report.columns import LAYOUTS
    from bench.report.text import print_table

    summary = utility(
        data,
        out,
        k=k,
        seeds=_numbers(seeds, "--seeds"),
        generators=_listed(generators),
        classifier=classifier,
        steps=steps,
        size=size,
        generator_steps=generator_steps,
        split=split,
        raw_paste=raw_paste,
        limit=limit,
        masks=masks,
        device=device,
    )
    print_table(LAYOUTS["utility-summary"], summary, spreads=True)


@cli.command()
def speed(
    data: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: a drawn sample.")] = None,
    out: Annotated[Path, Option(help="The folder for speed.csv.")] = Path("results/local/speed"),
    jobs: Annotated[str, Option(help="Of train, score, infer, harmonize, generate. Default: all.")] = "",
    size: Annotated[int | None, Option(help="For training and scoring. Default: the standard profile's.")] = None,
    device: Device = None,
) -> None:
    """Time each job beside its baseline. Leave the machine idle meanwhile."""
    from bench.report.columns import LAYOUTS
    from bench.report.text import print_table
    from bench.speed.table import speed

    print_table(LAYOUTS["speed"], speed(data, out, jobs=_listed(jobs), size=size, device=device))


@cli.command()
def download(fid_network: FidNetwork = DEFAULT_FID_NETWORK) -> None:
    """Fetch every pretrained weight, for working without a network."""
    from bench.device import pick_device
    from bench.metrics.features import Inception
    from models import pretrained

    for repo in pretrained.ALL:
        print(f"{repo}: {pretrained.fetch(repo)}")
    _ = Inception(pick_device("cpu"), fid_network).net


@cli.command()
def app(
    run: Annotated[Path | None, Argument(help="Default: the latest run, or else the published tables.")] = None,
    study: Annotated[Path | None, Option(help="Serve this blind test to raters, and nothing else.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of automatic masks to review.")] = None,
    host: Annotated[str, Option(help="Any address but loopback needs an access code.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    share: Annotated[bool, Option("--share", help="Open a public Gradio link, with an access code.")] = False,
    access_code: Annotated[str | None, Option(envvar="LEAFBENCH_ACCESS_CODE", help="Default: a new one.")] = None,
) -> None:
    """Open the app: leaderboards, side-by-side viewer, generator, blind test and mask review."""
    from bench.ui.serve import serve

    serve(run, study=study, masks=masks, host=host, port=port, share=share, code=access_code)


@study_cli.command("create")
def create_study(
    run: Path,
    out: Annotated[Path, Option(help="The study's folder.")],
    models: Annotated[str, Option(help="Names, separated by commas. Default: the track's best.")] = "",
    track: Annotated[str | None, Option(help="harmonization or translation. Default: by the models.")] = None,
    count: Annotated[int, Option(help="Generated images; there are as many real ones.")] = 60,
    size: Annotated[int | None, Option(max=2048, help="Image side in pixels, at least 256.")] = None,
    seed: int = 42,
) -> None:
    """Make a blind test from a run."""
    from bench.study.create import create_study

    names = [name.strip() for name in models.split(",") if name.strip()]
    create_study(run, out, models=names, track=track, count=count, size=size, seed=seed)
    print(f"Serve it to raters with: python -m bench app --study {shlex.quote(str(out))}")


@study_cli.command("report")
def report_study(
    study: Annotated[Path, Argument(help="A study's folder, or a CSV file of votes.")],
    as_json: AsJson = False,
    plot: Annotated[Path | None, Option(help="Where to write the plot. Default: rates.png in the study.")] = None,
) -> None:
    """Accuracy, intervals, agreement, and what may be concluded."""
    from bench.study.stats import analyse
    from bench.study.votes import read_votes

    result = analyse(read_votes(study))
    if as_json:
        print(json.dumps(result, indent=2, allow_nan=False))
    else:
        from bench.study.results import show

        show(result, plot or (study / "rates.png" if study.is_dir() else None))


@study_cli.command("export")
def export_study(
    study: Path, out: Annotated[Path | None, Option(help="The CSV file to write. Default: print it.")] = None
) -> None:
    """Every vote, as CSV."""
    from bench.study.store import Study
    from bench.tables import to_csv, write_csv

    votes = Study(study).votes()
    if out:
        write_csv(out, votes)
    else:
        sys.stdout.buffer.write(to_csv(votes).encode())


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name or an arrow that a log's encoding lacks must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(arguments)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
