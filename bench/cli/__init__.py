"""The command line. Each command imports what it needs, so that `--help` answers at once."""

import io
import os
import signal
import sys

import typer

from bench.cli import app, benchmark, data, generating, models, speed, study, utility
from bench.errors import UserError
from bench.process import keep_freed_memory

cli = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for module in (benchmark, app, generating, utility, data, models, speed):
    cli.add_typer(module.cli)
cli.add_typer(study.cli, name="study")


@cli.callback()
def set_up(context: typer.Context) -> None:
    """Compare, judge and use methods that generate plant-disease images."""
    if context.invoked_subcommand not in ("prepare", "report", "study"):  # those run no network
        keep_freed_memory()
    if context.invoked_subcommand in ("app", "generate"):  # so that uploads are removed, and indexes written
        signal.signal(signal.SIGTERM, signal.default_int_handler)


def main(arguments: list[str] | None = None) -> None:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("PYTORCH_ENABLE_MPS_FALLBACK", "1")  # what a Mac's GPU lacks runs on its CPU
    if isinstance(sys.stdout, io.TextIOWrapper):  # a name or an arrow that a log's encoding lacks must not end a run
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        cli(arguments)
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
