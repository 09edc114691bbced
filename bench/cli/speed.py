"""The `speed` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from bench.cli.options import (
    SOURCE_HELP,
    Device,
    Overwrite,
    listed,
)

cli = typer.Typer()


@cli.command()
def speed(
    data: Annotated[str | None, Option(help=f"{SOURCE_HELP} Default: a synthetic sample.")] = None,
    out: Annotated[Path, Option(help="The folder for speed.csv.")] = Path("results/local/speed"),
    jobs: Annotated[str, Option(help="Of train, score, infer, harmonize, generate. Default: all.")] = "",
    runs: Annotated[int, Option(min=1, help="How often to time each job. The median and range are given.")] = 3,
    size: Annotated[int | None, Option(help="For training and scoring. Default: the standard profile's.")] = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Time each job beside its baseline. Leave the machine idle meanwhile."""
    from bench.report.columns import LAYOUTS
    from bench.report.text import print_table
    from bench.speed.table import speed

    table = speed(data, out, jobs=listed(jobs.lower()), runs=runs, size=size, overwrite=overwrite, device=device)
    print_table(LAYOUTS["speed"], table, spreads=True)
