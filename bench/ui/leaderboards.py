"""The Leaderboards tab."""

import shutil
from pathlib import Path
from tempfile import mkdtemp

import gradio as gr

from bench.report.build import Report
from bench.report.columns import LAYOUTS
from bench.report.page import board, plots_of
from bench.ui import look


def leaderboards_tab(folder: Path | None, *, published: bool) -> None:
    tables = Report.open(folder).tables if folder else {}
    if published or not tables:
        opening = "These are the published results. " if tables else "There are no results yet. "
        gr.HTML(
            look.notice(f"{opening}To compare the methods on your own photos:", "python -m bench run --data PHOTOS")
        )
    if folder is None:
        return
    for name, table in tables.items():
        with gr.Tab(LAYOUTS[name].title):
            gr.HTML(str(board(LAYOUTS[name], table, plots_of(folder, name))))
            copy = shutil.copy(folder / f"{name}.csv", mkdtemp(dir=look.cache()))
            with gr.Row():
                gr.DownloadButton(f"Download {name}.csv", copy, size="md", scale=0, min_width=260)
