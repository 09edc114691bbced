"""The app's theme, styles, scripts and templates. Nothing is loaded from another host."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np
from jinja2 import Environment, FileSystemLoader

from bench.data.files.images import encode, resize
from bench.data.files.sheets import outlined
from bench.report.page import TEMPLATES as REPORT
from bench.report.page import data_url

STATIC, TEMPLATES = Path(__file__).with_name("static"), Path(__file__).with_name("templates")
OUTLINES = (255, 255, 255), (255, 214, 10), (90, 200, 250), (255, 105, 180)  # a colour for each leaf of a photo


def _png(pixels: np.ndarray) -> str:
    return data_url(encode(pixels))


def _jpeg(pixels: np.ndarray) -> str:
    return data_url(encode(pixels, ".jpg"), "jpeg")


_templates = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True)
_templates.filters.update(png=_png, jpeg=_jpeg)


def theme() -> gr.Theme:
    fonts: dict[str, Any] = {"font": ["system-ui", "sans-serif"], "font_mono": ["ui-monospace", "monospace"]}
    return gr.themes.Default(primary_hue="green", neutral_hue="stone", **fonts).set(color_accent="#2e7d4f")


def head(*, organiser: bool) -> str:
    files = [STATIC / name for name in ("app.css", "zoom.js", "server.js")]
    files += [STATIC / "panel.css", REPORT / "table.css", REPORT / "table.js"] if organiser else [STATIC / "rater.css"]
    tags = {".css": "style", ".js": "script"}
    return "".join(f"<{tags[x.suffix]}>{x.read_text(encoding='utf-8')}</{tags[x.suffix]}>" for x in files)


def script(name: str) -> str:
    return (STATIC / name).read_text(encoding="utf-8")


def render(template: str, **values: Any) -> str:
    return _templates.get_template(template).render(**values)


def notice(text: str, command: str = "") -> str:
    return render("notice.html", text=text, command=command)


def marked(photo: np.ndarray, leaves: Sequence[np.ndarray]) -> np.ndarray:
    """Dim the background, and outline each leaf. The masks may be of another size."""
    leaves = [resize(leaf, *photo.shape[:2]) for leaf in leaves]
    picture = np.where(np.any(leaves, 0)[..., None], photo, photo // 2)
    for leaf, colour in zip(leaves, cycle(OUTLINES)):
        picture = outlined(picture, leaf, colour)
    return picture


def blocks(title: str) -> gr.Blocks:
    return gr.Blocks(title=title, analytics_enabled=False, fill_width=True)
