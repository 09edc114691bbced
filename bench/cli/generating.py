"""The commands that make images, and measure their use."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    SOURCE_HELP,
    Device,
    Limit,
    Masks,
    Model,
    Overwrite,
    OwnMethod,
    RunFolder,
    listed,
    numbers,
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
    count: Annotated[int, Option(help="How many images to make.")],
    out: Annotated[Path, Option(help="The folder for them.")],
    mode: Annotated[str | None, Option(help="lesion, leaf or mix. Default: mix, or leaf with a --model.")] = None,
    model: Model = "leaftone",
    method: OwnMethod = None,
    overwrite: Overwrite = False,
    seed: int = 42,
    jpeg: Annotated[bool, Option("--jpeg", help="Write JPEG, not PNG.")] = False,
    limit: Limit = None,
    masks: Masks = None,
    device: Device = None,
) -> None:
    """Make new labelled images, for the rarest diseases first. Running it again continues."""
    from bench.generation.generate import generate

    generate(
        data,
        count,
        out,
        mode=mode,
        model=model,
        method=method,
        overwrite=overwrite,
        seed=seed,
        jpeg=jpeg,
        limit=limit,
        masks=masks,
        device=device,
    )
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
        seeds=numbers(seeds, "--seeds"),
        generators=listed(generators),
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
