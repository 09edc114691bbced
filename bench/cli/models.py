"""The commands that list models and fetch weights."""

import json
from typing import Any

import typer

from bench.cli.options import (
    DEFAULT_FID_NETWORK,
    AsJson,
    FidNetwork,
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
def download(fid_network: FidNetwork = DEFAULT_FID_NETWORK) -> None:
    """Fetch every pretrained weight, for working without a network."""
    from bench.device import pick_device
    from bench.metrics.features import Inception
    from bench.models import pretrained

    for repo in pretrained.ALL:
        print(f"{repo}: {pretrained.fetch(repo)}")
    _ = Inception(pick_device("cpu"), fid_network).net
