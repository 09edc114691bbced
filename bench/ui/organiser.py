"""The organiser's app: every tab, on one run."""

from pathlib import Path

import gradio as gr

from bench.data import maskstore
from bench.data.prepared import AUTO_MASKS, DRAWN_NOTE
from bench.errors import UserError
from bench.report.build import Report
from bench.runfolder import RECORD, Run, latest_run
from bench.ui import look
from bench.ui.blind import blind_tab
from bench.ui.compare import compare_tab
from bench.ui.generate import generate_tab
from bench.ui.leaderboards import leaderboards_tab
from bench.ui.masks import masks_tab

PUBLISHED = Path(__file__).parents[2] / "results"


def organiser_app(folder: Path | None, masks: Path | None) -> gr.Blocks:
    """Without a folder: the latest run, or else the published tables."""
    if folder and not (folder / RECORD).exists() and not Report.open(folder).tables:
        raise UserError(f"{folder} holds no run and no tables. For a blind test's folder, use --study.")
    folder = folder or latest_run()
    published = folder is None
    folder = folder or next((path.parent for path in sorted(PUBLISHED.glob("*/leaderboard.md"))), None)
    run = Run.open(folder) if folder and (folder / RECORD).exists() else None
    opens_on = "masks" if masks else "leaderboards"
    if not masks and run and (run.root / run.set / AUTO_MASKS / maskstore.RECORD).exists():
        masks = run.root / run.set / AUTO_MASKS

    with look.blocks("LeafBench") as app:
        subtitle = (folder.resolve().name if folder else "") + (f" · {DRAWN_NOTE}" if run and run.drawn else "")
        gr.HTML(look.render("masthead.html", subtitle=subtitle))
        with gr.Tabs(selected=opens_on):
            with gr.Tab("Leaderboards", id="leaderboards"):
                leaderboards_tab(folder, published=published)
            with gr.Tab("Compare"):
                compare_tab(run)
            with gr.Tab("Generate"):
                generate_tab(run)
            with gr.Tab("Blind test") as tab:
                blind_tab(run, tab)
            with gr.Tab("Masks", id="masks") as tab:
                store = maskstore.MaskStore(masks) if masks else None
                masks_tab(store, app.load if opens_on == "masks" else tab.select)
    return app
