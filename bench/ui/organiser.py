"""The organiser's app: every tab, on one run."""

from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from bench.data.files import maskstore
from bench.data.prepared.dataset import AUTO_MASKS, SYNTHETIC_NOTE
from bench.errors import UserError
from bench.report.build import Report
from bench.results import published
from bench.runfolder import Run, is_run, local_runs
from bench.ui import look
from bench.ui.blind import blind_tab
from bench.ui.compare import compare_tab
from bench.ui.generate import generate_tab
from bench.ui.leaderboards import leaderboards_tab
from bench.ui.masks import masks_tab


def organiser_app(folder: Path | None, masks: Path | None, methods: Sequence[str] = ()) -> gr.Blocks:
    """Build the app on `folder`, or else on the latest run, or else on the published tables."""
    if folder and not is_run(folder) and not Report.open(folder).tables:
        raise UserError(f"{folder} holds no run and no tables. For a blind test's folder, use --study.")
    folder = folder or next((run.root for run in local_runs()), None)
    is_published = folder is None
    folder = folder or next(iter(published()), None)
    run = Run.open(folder) if folder and is_run(folder) else None
    opens_on = "masks" if masks else "leaderboards"
    if not masks and run and (run.root / run.set / AUTO_MASKS / maskstore.RECORD).exists():
        masks = run.root / run.set / AUTO_MASKS

    with look.blocks("LeafBench") as app:
        subtitle = (folder.resolve().name if folder else "") + (f" · {SYNTHETIC_NOTE}" if run and run.synthetic else "")
        gr.HTML(look.render("masthead.html", subtitle=subtitle))
        with gr.Tabs(selected=opens_on):
            with gr.Tab("Leaderboards", id="leaderboards"):
                leaderboards_tab(folder, published=is_published)
            with gr.Tab("Compare"):
                compare_tab(run)
            with gr.Tab("Generate") as tab:
                generate_tab(run, tab, methods)
            with gr.Tab("Blind test") as tab:
                blind_tab(run, tab, methods)
            with gr.Tab("Masks", id="masks") as tab:
                store = maskstore.MaskStore(masks) if masks else None
                masks_tab(store, app.load if opens_on == "masks" else tab.select)
    return app
