"""Tables as HTML, and the self-contained report."""

import base64
import re
from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from jinja2 import Environment, FileSystemLoader
from markupsafe import Markup

from bench.report.columns import LAYOUTS, NOTE, Layout
from bench.report.marks import legend
from bench.report.text import context

TEMPLATES = Path(__file__).with_name("templates")

type Grid = list[tuple[str, list[Path]]]  # columns of pictures, each under a heading

_templates = Environment(loader=FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True)


def data_url(picture: bytes, format: str = "png") -> str:
    return f"data:image/{format};base64,{base64.b64encode(picture).decode()}"


def board(layout: Layout, table: pd.DataFrame, plots: Mapping[str, bytes]) -> Markup:
    """Render a sortable table with its caption and plots. It needs `table.css` and `table.js` on the page."""
    return Markup(
        _templates.get_template("table.html").render(
            layout=layout,
            columns=[column for column in layout.shown(table) if column is not NOTE],
            note=NOTE in layout.columns,  # under the row's name, where no scrolling hides it
            table=table,
            legend=legend(layout, table),
            context=context(table),
            plots={name: data_url(png) for name, png in plots.items()},
        )
    )


def plot_files(folder: Path, table: str) -> list[Path]:
    """List a table's plots, by the very names that we give them: the folder may hold the user's plots too."""
    paths = sorted(folder.glob(f"plots/{table}*.png"), key=lambda path: path.stem)
    ending = r"-\d+" if table == "diversity" else "(-latency|-losses|-gain)?"
    return [path for path in paths if re.fullmatch(table + ending, path.stem)]


def plots_of(folder: Path, table: str) -> dict[str, bytes]:
    return {path.stem: path.read_bytes() for path in plot_files(folder, table)}


def report_page(folder: Path, tables: Mapping[str, pd.DataFrame], remarks: list[str], grids: Mapping[str, Grid]) -> str:
    sections = {
        name: {"title": LAYOUTS[name].title, "board": board(LAYOUTS[name], table, plots_of(folder, name))}
        for name, table in tables.items()
    }
    embedded = {
        name: [(heading, [data_url(path.read_bytes()) for path in paths]) for heading, paths in grid]
        for name, grid in grids.items()
    }
    return _templates.get_template("report.html").render(sections=sections, remarks=remarks, grids=embedded)
