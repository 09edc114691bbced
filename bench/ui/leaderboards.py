"""The Leaderboards tab."""

import shutil

import pandas as pd

from bench.files import write_text
from bench.report.build import Report
from bench.report.columns import LAYOUTS, Layout
from bench.report.page import board, plots_of
from bench.report.text import markdown_table
from bench.tables import write_csv
from bench.ui import look
from bench.ui.files import new_path
from bench.ui.folders import Folders, version
from bench.ui.panel import Form, Refusal, Reply


def leaderboards(folders: Folders, form: Form) -> Reply:
    folder = folders.chosen(form)
    if not (tables := Report.open(folder).tables):
        return look.notice("This run has no results yet. They appear here when it finishes.")
    name = form.text("table") if form.text("table") in tables else next(iter(tables))
    layout, table = LAYOUTS[name], tables[name]

    def page() -> str:
        return look.render(
            "leaderboards.html",
            published=folders.is_published(folder),
            titles={key: LAYOUTS[key].title for key in tables},
            name=name,
            version=version(folder),
            board=board(layout, table, plots_of(folder, name)),
        )

    if form.action == "show":
        return page()
    if form.text("version") != version(folder):
        return Refusal("This table has just changed, so nothing was saved. Here is the new one.", page())
    shown = table.iloc[list(map(int, form.all("row")))]
    match form.action:
        case "markdown":
            write_text(file := new_path(f"{name}.md"), markdown_table(layout, shown))
        case "csv":
            write_csv(file := new_path(f"{name}-as-shown.csv"), _shown_columns(layout, shown))
        case _:
            shutil.copyfile(folder / f"{name}.csv", file := new_path(f"{name}.csv"))
    return file


def _shown_columns(layout: Layout, table: pd.DataFrame) -> pd.DataFrame:
    """Give the columns their headings and their scale. Numbers stay numbers, so an interval takes two columns."""
    columns = {}
    for column in layout.shown(table):
        for part in "", "low", "high", "std":
            values = table.get(f"{column.key}_{part}".removesuffix("_"))
            if values is not None and values.notna().any():
                columns[f"{column.heading} {part}".strip()] = values if column.scale == 1 else values * column.scale
    return pd.DataFrame(columns)
