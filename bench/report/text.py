"""Tables as terminal output and as Markdown."""

import re
from collections.abc import Mapping

import pandas as pd
from rich import box
from rich.table import Table

from bench.console import console, say
from bench.report.columns import LAYOUTS, NOTE, Column, Layout
from bench.report.marks import legend, notes_of


def context(table: pd.DataFrame, *, brief: bool = False) -> str:
    """Say in one line how a table's rows were made."""

    def values(key: str) -> list[str]:
        return [str(x) for x in table[key].dropna().unique() if x != ""] if key in table else []

    parts = [f"Made from a {x}" for x in values("data") if x != "photos"]
    parts += [f"disease: {x}" for x in values("target_class") if len(values("target_class")) == 1]
    parts += [f"{x} px" for x in values("size")]
    parts += [f"width ×{x}" for x in values("width") if float(x) != 1]
    parts += [f"training: {' or '.join(values('budget'))}"] if values("budget") else []
    if brief:
        return " · ".join(parts)
    parts += values("hardware")
    trained = table[table["images_seen"] > 0] if "images_seen" in table else table[:0]
    if len(trained):
        seeds = sorted({int(float(seed)) for cell in trained["seed"] for seed in str(cell).split()})
        parts.append(f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}")
    parts += [f"features: {x}" for x in values("fid_network")]
    parts += [
        f"the classifier is right on {float(x):.0%} of real test photos" for x in values("classifier_accuracy")[:1]
    ]
    return " · ".join(parts + [f"set {x}" for x in values("data_hash")])


def print_table(layout: Layout, table: pd.DataFrame, *, spreads: bool = False, brief: bool = False) -> list[Column]:
    """Print as many columns as fit the terminal, and the notes beneath. Returns those columns."""
    shown, used = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False), 0
    cells, columns = [], [column for column in layout.shown(table) if column is not NOTE]
    for column in columns:
        texts = [
            f"{column.text(row[column.key])} {column.spread(row) * spreads}".strip() for _, row in table.iterrows()
        ]
        needed = max(map(len, [*texts, *column.title.split()]))
        used += needed + 2
        if used > console.width:
            break
        shown.add_column(column.title, justify="right" if column.format else "left", width=needed)
        cells.append(texts)
    for row in zip(*cells, strict=True):
        shown.add_row(*row)
    say(f"\n{layout.title}", "bold")
    if line := context(table, brief=brief):
        say(line, "dim")
    console.print(shown)
    if NOTE in layout.columns:
        _print_notes(table.set_index(columns[0].key))
    return columns[: len(cells)]


def _print_notes(table: pd.DataFrame) -> None:
    """Print each note once, with the rows that it is about."""
    parts = notes_of(table)
    for note in filter(None, parts.unique()):
        style = "red" if note.startswith("failed") else "yellow"
        about = parts.index[parts == note].unique()
        listed = "every row" if len(about) == table.index.nunique() > 1 else ", ".join(about)
        say(f"  {note[0].upper()}{note[1:]} ({listed})", style)


def escape(text: str) -> str:
    """Escape text so that Markdown shows it as typed."""
    entities = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "\n": " ", "\r": " "}
    return re.sub(r"[&<>\n\r\\`*\[\]|$~]|(?<![^\W_])_|_(?![^\W_])", lambda m: entities.get(m[0], "\\" + m[0]), text)


def markdown(tables: Mapping[str, pd.DataFrame], remarks: list[str], plots: Mapping[str, list[str]]) -> str:
    """Write the leaderboard's page. `plots` holds the file names of each table's plots."""
    blocks = ["# LeafBench results", *map(escape, remarks)]
    for name, table in tables.items():
        layout, columns = LAYOUTS[name], LAYOUTS[name].shown(table)
        blocks += [f"## {layout.title}", escape(layout.caption_of(table)), escape(context(table))]
        blocks += [markdown_table(layout, table), " ".join(legend(layout, table))]
        blocks.append("\n".join(f"- **{column.heading}**: {column.meaning}" for column in columns if column.format))
        blocks += [f"![{plot.removesuffix('.png')}](plots/{plot})" for plot in plots[name]]
    return "\n\n".join(filter(None, blocks)) + "\n"


def markdown_table(layout: Layout, table: pd.DataFrame) -> str:
    columns = layout.shown(table)
    grid = [[c.title for c in columns], ["--:" if c.format else "---" for c in columns]]
    grid += [[f"{escape(c.text(row[c.key]))} {c.spread(row)}".strip() for c in columns] for _, row in table.iterrows()]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in grid)
