"""Starts a server: on loopback, without analytics, and behind an access code whenever others can reach it."""

import os
import secrets
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from bench.console import say
from bench.errors import UserError
from bench.study.store import Study, new_code
from bench.ui.address import is_private, reachable_name
from bench.ui.files import MAX_UPLOAD_MB

MIN_CODE = 6


def access_code(host: str, share: bool, given: str | None, study: Study | None = None) -> str | None:
    if given is not None and len(given.strip()) < MIN_CODE:
        raise UserError(f"An access code needs at least {MIN_CODE} characters.")
    if given or (is_private(host) and not share):
        return given and given.strip()
    return study.access_code() if study else new_code()


def serve(
    run: Path | None = None,
    *,
    study: Path | None = None,
    masks: Path | None = None,
    models: Sequence[str] = (),
    methods: Sequence[str] = (),
    host: str = "127.0.0.1",
    port: int | None = None,
    share: bool = False,
    code: str | None = None,
) -> None:
    """Serve the organiser's app or, given `study`, the raters' test alone. It runs until it is interrupted."""
    opened = Study(study) if study else None
    code = access_code(host, share, code, opened)
    os.environ["GRADIO_ANALYTICS_ENABLED"] = "False"
    os.environ.pop("GRADIO_ALLOWED_PATHS", None)
    # Gradio serves all of its cache, which apps share by default: the raters' server must not see the organiser's.
    with TemporaryDirectory(prefix="leafbench-") as cache:
        os.environ["GRADIO_TEMP_DIR"] = cache
        from bench.ui import look

        if opened:
            from bench.ui.rater import rater_app

            app = rater_app(opened)
        else:
            from bench.ui.organiser import organiser_app

            app = organiser_app(run, masks, models, methods)
        _, _, public = app.launch(
            server_name=host,
            server_port=port,
            share=share,
            auth=(lambda _, typed: secrets.compare_digest(typed.strip().encode(), code.encode())) if code else None,
            auth_message="Type any name, and the access code as the password.",
            max_file_size=1 if study else f"{MAX_UPLOAD_MB}mb",
            blocked_paths=[str(study.resolve())] if study else None,
            footer_links=[],
            run_history=False,
            enable_monitoring=False,
            ssr_mode=False,
            mcp_server=False,
            prevent_thread_lock=True,
            quiet=True,
            theme=look.theme(),
            head=look.head(organiser=study is None),
        )
        address = public or f"http://{reachable_name(host)}:{app.server_port}/"
        say(f"LeafBench is running at {address}" + f"\nAccess code: {code}" * bool(code), "bold")
        app.block_thread()
