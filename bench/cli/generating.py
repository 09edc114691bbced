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

DEFAULT_CLASSIFIER = "timm/vit_small_patch14_dinov2.lvd142m"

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
        device=device,
        overwrite=overwrite,
    )
    print(f"Look at {out / 'contact-sheet.jpg'}")
    print(f"Train on {out / 'images'}" + f", and test on {out / 'test/images'}" * (not use_all))


@cli.command()
def utility(
    data: Annotated[str, Option(help=SOURCE_HELP)],
    out: RunFolder = None,
    k: Annotated[str, Option("--k", "-k", help="Real photos of each disease; or several, as in 3,10,30.")] = "10",
    seeds: Annotated[str, Option(help="One draw of the K photos for each.")] = "1,2,3",
    generators: Annotated[str, Option(help="Models to add as conditions, separated by commas.")] = "",
    classifier: Annotated[str, Option(help="A timm model's name, hub id or folder.")] = DEFAULT_CLASSIFIER,
    frozen: Annotated[bool, Option("--frozen", help="Fit a linear probe on its features: a quick answer.")] = False,
    steps: Annotated[int, Option(min=1, help="Fine-tuning steps, in every condition.")] = 100,
    size: Annotated[int | None, Option(min=32, max=1024, help="The classifier's image side. Default: its own.")] = None,
    generator_steps: Annotated[int, Option(min=1, help="Training steps of a generator, for each draw.")] = 300,
    split: Annotated[str, Option(help="Score on val while you choose settings, then on test.")] = "test",
    copy_paste: Annotated[bool, Option(help="Include plain copy-paste.")] = True,
    raw_paste: Annotated[bool, Option(help="Include leaf pastes that are not harmonized.")] = False,
    all_real: Annotated[bool, Option(help="Include training on every real photo.")] = True,
    limit: Limit = None,
    masks: Masks = None,
    device: Device = None,
) -> None:
    """Measure whether generated images improve a classifier. Running it again continues."""
    from bench.downstream.experiment import BEST, utility
    from bench.downstream.summary import answer
    from bench.report.columns import LAYOUTS
    from bench.report.text import print_table
    from bench.runfolder import run_folder

    summary = utility(
        data,
        out,
        k=numbers(k, "-k"),
        seeds=numbers(seeds, "--seeds"),
        generators=listed(generators),
        classifier=classifier,
        frozen=frozen,
        steps=steps,
        size=size,
        generator_steps=generator_steps,
        split=split,
        raw_paste=raw_paste,
        copy_paste=copy_paste,
        all_real=all_real,
        limit=limit,
        masks=masks,
        device=device,
    )
    print_table(LAYOUTS["utility-summary"], summary, spreads=True)
    folder = run_folder(out, data)
    print(f"\nF1 by class, and the plots: {folder}")
    if not frozen:
        print(f"The best classifier on val: timm.create_model({f'local-dir:{folder / BEST}'!r}, pretrained=True)")
    print(f"\n{answer(summary)}")
