"""Tables as LaTeX, in the style of booktabs. They need the packages `booktabs` and `graphicx`."""

import math
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import product
from string import Template, ascii_lowercase

import pandas as pd

from bench.parallel import chunked
from bench.report.columns import BUDGET, NOTE, TRAINING, Column, Layout
from bench.report.marks import is_reference, legend, notes_of
from bench.report.text import context

ROWS_PER_FLOAT, NUMBERS_PER_FLOAT = 30, 9  # so that a float fits a page, in type that can be read
LEFT_OUT = {NOTE, *TRAINING} - {BUDGET}  # of a leaderboard: the hyperparameters have a table
_REPLACEMENTS = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "`": r"\textasciigrave{}",
    # After the end of a row, these would be read as its options.
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
    # The signs of our own headings and captions, so that they need no particular engine or font.
    "↓": r"$\downarrow$",
    "↑": r"$\uparrow$",
    "→": r"$\to$",
    "×": r"$\times$",
    "±": r"$\pm$",
    "·": r"$\cdot$",
    "°": r"$^\circ$",
    "β": r"$\beta$",
    "–": "--",
    "’": "'",
    "“": "``",
    "”": "''",
}
_FLOAT = Template(r"""\begin{table*}[t]
\centering
\caption{$caption}
\label{tab:$label}
\smallskip
\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%
\begin{tabular}{$alignment}
\toprule
$heading \\
\midrule
$rows
\bottomrule
\end{tabular}}
\par\smallskip{\footnotesize\raggedright $beneath\par}
\end{table*}
""")
_DOCUMENT = Template(r"""% Compile this with pdflatex. For names in a non-Latin script, use xelatex and a suitable font.
\documentclass{article}
\usepackage[margin=2cm]{geometry}
\usepackage{booktabs,graphicx,iftex}
\iftutex\usepackage{fontspec}\fi
\begin{document}
$inputs
\end{document}
""")


def escape(text: str) -> str:
    """Escape text so that LaTeX prints it as typed, on one line."""
    special = re.compile(f"[{re.escape(''.join(_REPLACEMENTS))}]|-(?=-)")
    return special.sub(lambda found: _REPLACEMENTS.get(found[0], "-{}"), " ".join(text.split()))


def document(names: Iterable[str]) -> str:
    """Write a document that shows each of the tables."""
    return _DOCUMENT.substitute(inputs="\n".join(rf"\input{{{name}}}\clearpage" for name in names))


def latex_table(name: str, layout: Layout, table: pd.DataFrame) -> str:
    """Write the table with the best values in bold, and the rows' notes as footnotes. A large one comes in parts."""
    layout = replace(layout, groups=tuple(x for x in layout.groups if x in table))  # an older table may lack some
    table = table.sort_values(list(layout.groups), kind="stable").reset_index(drop=True)
    is_leaderboard = NOTE in layout.columns
    columns = [x for x in layout.shown(table) if not (is_leaderboard and x in LEFT_OUT)]
    notes = notes_of(table).loc[lambda parts: (parts != "") & is_leaderboard]
    letters = {note: _letter(number) for number, note in enumerate(notes.unique())}
    cells = pd.DataFrame({column.key: _cells(layout, table, column, columns) for column in columns})
    for row, marks in notes.map(letters).groupby(level=0):
        cells.iloc[row, 0] += rf"\textsuperscript{{{','.join(sorted(marks))}}}"

    bold = ["The best value is in bold."] * any(r"\textbf" in cell for cell in cells.to_numpy().flat)
    caption = " ".join([f"{layout.title}.", layout.caption_of(table), *bold])
    beneath = [
        rf"\textsuperscript{{{x}}}{escape(note[0].upper() + note[1:].rstrip('.'))}." for note, x in letters.items()
    ]
    beneath += map(escape, legend(layout, table.drop(columns="note", errors="ignore")))
    beneath += [escape(f"Setting: {context(table)}.")] * is_leaderboard
    parts = list(product(chunked(cells.to_dict("records"), ROWS_PER_FLOAT), _column_groups(columns)))
    return "\n".join(
        _FLOAT.substitute(
            caption=escape(f"{layout.title}, continued." if number > 1 else caption),
            label=f"{name}-{number}" if number > 1 else name,
            alignment="".join("r" if column.format else "l" for column in shown),
            heading=" & ".join(map(_heading, shown)),
            rows="\n".join(" & ".join(row[x.key] for x in shown) + r" \\" for row in rows),
            beneath=" ".join(beneath) if number == 1 else "",
        )
        for number, (rows, shown) in enumerate(parts, 1)
    )


def _column_groups(columns: list[Column]) -> list[list[Column]]:
    """Share the numbers out evenly over as few parts as hold them. Each part repeats the columns of text."""
    numbers = [column for column in columns if column.format]
    size = math.ceil(len(numbers) / (math.ceil(len(numbers) / NUMBERS_PER_FLOAT) or 1)) or 1
    return [[x for x in columns if not x.format or x in group] for group in chunked(numbers, size) or [[]]]


def _letter(number: int) -> str:
    return ascii_lowercase[number % 26] * (1 + number // 26)


def _heading(column: Column) -> str:
    """Break a number's heading in two lines if it is long."""
    words = re.split(r" (?![↓↑→])", column.title)
    if not column.format or len(column.heading) < 9 or len(words) < 2:
        return escape(column.title)
    cut = min(range(1, len(words)), key=lambda n: max(len(" ".join(x)) for x in (words[:n], words[n:])))
    return rf"\shortstack[r]{{{escape(' '.join(words[:cut]))}\\{escape(' '.join(words[cut:]))}}}"


def _cells(layout: Layout, table: pd.DataFrame, column: Column, columns: list[Column]) -> list[str]:
    """Format a column. Only the first one that has intervals shows them, or the table would not fit a page."""
    if not column.format:
        return [escape(column.text(value)) for value in table[column.key]]
    with_intervals = next((x for x in columns if f"{x.key}_low" in table), None)
    spreads = table if column is with_intervals or column.key == "gain" else table.filter(regex="_std$")
    cells = []
    for (_, row), value, best in zip(
        spreads.iterrows(), table[column.key], _is_best(layout, table, column), strict=True
    ):
        text, spread = (re.sub(r"(?<![e-])-(?=\d)", "$-$", escape(x)) for x in (column.text(value), column.spread(row)))
        cells.append((rf"\textbf{{{text}}}" if best else text) + rf" {{\scriptsize {spread}}}" * bool(spread))
    return cells


def _is_best(layout: Layout, table: pd.DataFrame, column: Column) -> pd.Series:
    """Find the rows that read as the best of their group does. Reference rows do not compete, nor does a lone row."""
    best, rivals = pd.Series(False, table.index), table[~is_reference(table)]
    for _, rows in rivals.groupby(list(layout.groups), dropna=False) if layout.groups else [("", rivals)]:
        badness = rows[column.key].map(column.badness).dropna()
        texts = rows[column.key][badness.index].map(column.text)
        if texts.nunique() > 1:
            best[texts.index] = texts == texts[badness.idxmin()]
    return best
