"""The commands that list models, and that convert and fetch weights."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from bench.cli.options import (
    DEFAULT_FID_NETWORK,
    AsJson,
    FidNetwork,
    Overwrite,
)

cli = typer.Typer()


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
def convert(
    name: Annotated[str, Argument(help="The network, such as dovenet, pctnet or cyclegan.")],
    files: Annotated[list[Path], Argument(help="The generator's file; for bargainnet, the extractor's too.")],
    out: Annotated[Path, Option(help="The folder for the checkpoint.")],
    source_class: Annotated[str | None, Option(help="For a GAN: the class of your photos that it starts from.")] = None,
    target_class: Annotated[str | None, Option(help="For a GAN: the class of your photos that it makes.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Turn the weights that a method's own code saved into a LeafBench checkpoint."""
    from bench.conversion.convert import convert
    from bench.training.checkpoint import Checkpoint

    convert(name, files, out, source_class=source_class, target_class=target_class, overwrite=overwrite)
    print(f"Wrote {out}. Use it with --model {out}, or in a run with --weights {Checkpoint.open(out).model}={out}")


@cli.command()
def download(fid_network: FidNetwork = DEFAULT_FID_NETWORK) -> None:
    """Fetch every pretrained weight, for working without a network."""
    from bench.device import pick_device
    from bench.metrics.features import Inception
    from bench.models import pretrained

    for repo in pretrained.ALL:
        print(f"{repo}: {pretrained.fetch(repo)}")
    _ = Inception(pick_device("cpu"), fid_network).net
