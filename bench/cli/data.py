"""The commands that read photos."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    SOURCE_HELP,
    Device,
    Layout,
    Limit,
    Masks,
    Overwrite,
)

cli = typer.Typer()


@cli.command()
def prepare(
    source: Annotated[str, Argument(metavar="SRC", help=SOURCE_HELP)],
    out: Annotated[Path, Option(help="The set's folder.")],
    size: Annotated[int, Option(help="Image side in pixels.")] = 256,
    limit: Limit = None,
    masks: Masks = None,
    layout: Layout = None,
) -> None:
    """Build a prepared set: the split, three composites a leaf, and a contact sheet."""
    from bench.data.prepared.prepare import prepare
    from bench.data.prepared.summary import describe

    describe(prepare(source, out, size=size, limit=limit, masks=masks, layout=layout))
    print(f"Look at {out / 'contact-sheet.jpg'}")


@cli.command()
def segment(
    photos: Annotated[str, Argument(help="A folder of photos, or hf://datasets/OWNER/NAME.")],
    out: Annotated[Path, Option(help="The folder for the masks.")],
    leaves: Annotated[int, Option(min=1, max=20, help="The most leaves to find in a photo.")] = 1,
    layout: Layout = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Find each photo's leaf with SAM 2.1. Doubtful masks are set aside for review."""
    from bench.data.segmentation.segment import segment

    segment(photos, out, leaves=leaves, layout=layout, device=device, overwrite=overwrite)
