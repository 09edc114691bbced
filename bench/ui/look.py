"""The app's theme, styles and scripts, and its HTML fragments. Nothing is loaded from another host."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

import gradio as gr
from jinja2 import Environment, FileSystemLoader
from markupsafe import escape

from bench.errors import UserError

STATIC = Path(__file__).with_name("static")
REPORT = STATIC.parents[1] / "report" / "templates"

# For a handler that answers at once: no queue, no spinner, and no place in Gradio's public API.
INSTANT: dict[str, Any] = {"queue": False, "show_progress": "hidden", "api_visibility": "private"}

P = ParamSpec("P")
R = TypeVar("R")

_templates = Environment(loader=FileSystemLoader(STATIC), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def theme() -> gr.Theme:
    fonts: dict[str, Any] = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    return gr.themes.Default(primary_hue="green", neutral_hue="stone", **fonts).set(
        color_accent="#2e7d4f", button_primary_background_fill="#2e7d4f", button_primary_background_fill_hover="#256841"
    )


def head(*, organiser: bool) -> str:
    files = [STATIC / "app.css", STATIC / "zoom.js"] + [REPORT / "table.css", REPORT / "table.js"] * organiser
    tags = {".css": "style", ".js": "script"}
    return "".join(f"<{tags[x.suffix]}>{x.read_text(encoding='utf-8')}</{tags[x.suffix]}>" for x in files)


def cache() -> str:
    """Return the only folder whose files the server hands out."""
    return os.environ["GRADIO_TEMP_DIR"]


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def notice(text: str, command: str = "") -> str:
    return render("notice.html", text=text, command=command)


def blocks(title: str) -> gr.Blocks:
    return gr.Blocks(title=title, analytics_enabled=False, fill_width=True, delete_cache=(3600, 3600))


def explained(handler: Callable[P, R]) -> Callable[P, R]:
    """Show a user's mistake as a message. Gradio renders messages as HTML, so the text is escaped."""

    @wraps(handler)
    def wrapper(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return handler(*args, **kwargs)
        except (UserError, OSError) as error:
            raise gr.Error(str(escape(str(error))), print_exception=False) from error

    return wrapper
