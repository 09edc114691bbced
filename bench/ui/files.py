"""Uploads and downloads. They lie in Gradio's cache, the only folder whose files the server hands out."""

import os
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import quote

from bench.errors import UserError

MAX_UPLOAD_MB = 40


def _cache() -> Path:
    return Path(os.environ["GRADIO_TEMP_DIR"]).resolve()


def new_path(name: str) -> Path:
    """Return a path with this file name, in a new folder of the cache."""
    return Path(mkdtemp(dir=_cache()), name)


def cached(path: str) -> Path:
    """Check a path that came from the browser."""
    found = Path(path).resolve()
    if not found.is_relative_to(_cache()) or not found.exists():
        raise UserError(f"{found.name} was lost when the server restarted.")
    return found


def download_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"
