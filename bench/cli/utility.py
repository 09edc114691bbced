"""The `utility` command."""

from typing import Annotated

import typer
from typer import Option

from bench.cli.options import (
    SOURCE_HELP,
    Device,
    Healthy,
    Layout,
    Limit,
    Masks,
    RunFolder,
    listed,
    named_folders,
    numbers,
)

DEFAULT_CLASSIFIER = "timm/vit_small_patch14_dinov2.lvd142m"

cli = typer.Typer()


@cli.command()
def utility(
    data: Annotated[str, Option(help=SOURCE_HELP)],
    out: RunFolder = None,
    k: Annotated[str, Option("--k", "-k", help="Real photos of each disease; or several, as in 3,10,30.")] = "10",
    seeds: Annotated[str, Option(help="One draw of the K photos for each.")] = "1,2,3",
    generators: Annotated[str, Option(help="Models to add as conditions, separated by commas.")] = "",
    images: Annotated[
        list[str] | None, Option(help="NAME=FOLDER, or a folder: images made elsewhere, to add as a condition.")
    ] = None,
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
    layout: Layout = None,
    healthy: Healthy = None,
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
        images=named_folders(images or []),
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
        layout=layout,
        healthy=healthy,
        device=device,
    )
    print_table(LAYOUTS["utility-summary"], summary, spreads=True)
    folder = run_folder(out, data)
    print(f"\nF1 by class, and the plots: {folder}")
    if not frozen:
        print(f"The best classifier on val: timm.create_model({f'local-dir:{folder / BEST}'!r}, pretrained=True)")
    print(f"\n{answer(summary)}")
