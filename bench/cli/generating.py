"""The commands that make images."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    SOURCE_HELP,
    Device,
    Healthy,
    Layout,
    Limit,
    Masks,
    Model,
    Overwrite,
    OwnMethod,
)

cli = typer.Typer()


@cli.command()
def harmonize(
    image: Annotated[Path, Argument(help="A picture, or a folder of them.")],
    mask: Annotated[Path, Argument(help="Its mask or annotation, or a folder of them under the same names.")],
    out: Annotated[Path, Option(help="The file, or the folder, to write.")],
    model: Model = "leaftone",
    method: OwnMethod = None,
    overwrite: Overwrite = False,
    device: Device = None,
) -> None:
    """Fit a pasted leaf to its background, at full resolution."""
    from bench.generation.harmonize import harmonize

    written = harmonize(image, mask, out, model=model, method=method, overwrite=overwrite, device=device)
    print(f"Wrote {written[0]}" if len(written) == 1 else f"Wrote {len(written)} images to {out}")


@cli.command()
def generate(
    data: Annotated[str, Option(help=SOURCE_HELP)],
    count: Annotated[int, Option(help="How many diseased images to make.")],
    out: Annotated[Path, Option(help="The folder for the data set.")],
    mode: Annotated[
        str | None, Option(help="auto, lesion, cutout, leaf or mix. Default: auto, or leaf with a --model.")
    ] = None,
    model: Model = "leaftone",
    method: OwnMethod = None,
    seed: int = 42,
    size: Annotated[int | None, Option(help="The images' longer side. Default: each photo's own.")] = None,
    use_all: Annotated[bool, Option("--use-all", help="Hold no photo out: your test photos are elsewhere.")] = False,
    jpeg: Annotated[bool, Option("--jpeg", help="Write JPEG, not PNG.")] = False,
    limit: Limit = None,
    masks: Masks = None,
    healthy: Healthy = None,
    layout: Layout = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Make a labelled data set of new images and your photos, rarest diseases first. Running it again continues."""
    from bench.generation.generate import generate

    generate(
        data,
        count,
        out,
        mode=mode,
        model=model,
        method=method,
        seed=seed,
        size=size,
        use_all=use_all,
        jpeg=jpeg,
        limit=limit,
        masks=masks,
        healthy=healthy,
        layout=layout,
        device=device,
        overwrite=overwrite,
    )
    print(f"Look at {out / 'contact-sheet.jpg'}")
    print(f"Train on {out / 'images'}" + f", and test on {out / 'test/images'}" * (not use_all))
