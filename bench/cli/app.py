"""The `app` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bench.cli.options import (
    OwnMethods,
)

cli = typer.Typer()


@cli.command()
def app(
    run: Annotated[Path | None, Argument(help="Default: the latest run, or else the published tables.")] = None,
    study: Annotated[Path | None, Option(help="Serve this blind test to raters, and nothing else.")] = None,
    masks: Annotated[Path | None, Option(help="A folder of automatic masks to review.")] = None,
    models: Annotated[list[str] | None, Option("--model", help="A checkpoint to offer in the Generate tab.")] = None,
    methods: OwnMethods = None,
    host: Annotated[str, Option(help="Any other address needs an access code.")] = "127.0.0.1",
    port: Annotated[int | None, Option(min=1, max=65535, help="Default: the first free one from 7860.")] = None,
    share: Annotated[bool, Option("--share", help="Open a public Gradio link, with an access code.")] = False,
    access_code: Annotated[str | None, Option(envvar="LEAFBENCH_ACCESS_CODE", help="Default: a new one.")] = None,
) -> None:
    """Open the app: leaderboards, side-by-side viewer, generator, blind test and mask review."""
    from bench.ui.serve import serve

    serve(
        run,
        study=study,
        masks=masks,
        models=models or (),
        methods=methods or (),
        host=host,
        port=port,
        share=share,
        code=access_code,
    )
