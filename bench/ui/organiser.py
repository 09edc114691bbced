"""The organiser's app: every tab."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import gradio as gr

from bench.data.files.maskstore import MaskStore
from bench.errors import UserError
from bench.report.build import Report
from bench.runfolder import is_run
from bench.ui import look
from bench.ui.blind import blind_test
from bench.ui.compare import compare
from bench.ui.folders import Folders
from bench.ui.generate import generate
from bench.ui.leaderboards import leaderboards
from bench.ui.masks import review_masks
from bench.ui.panel import panel


def organiser_app(folder: Path | None, masks: Path | None, models: Sequence[str], methods: Sequence[str]) -> gr.Blocks:
    """Build the app on `folder`, or else on the local runs and the published tables.

    `models` are further checkpoints to generate with, and `methods` the classes of the user's own models.
    """
    if folder and not is_run(folder) and not Report.open(folder).tables:
        raise UserError(f"{folder} holds no run and no tables. For a blind test's folder, use --study.")
    if masks:
        MaskStore(masks)  # refuses any other folder now, in the terminal
    folders = Folders(folder)
    tabs = {
        "leaderboards": ("Leaderboards", partial(leaderboards, folders)),
        "compare": ("Compare", partial(compare, folders)),
        "generate": ("Generate", partial(generate, folders, models, methods)),
        "blind-test": ("Blind test", partial(blind_test, folders, methods)),
        "masks": ("Masks", partial(review_masks, folders, masks)),
    }
    with look.blocks("LeafBench") as app:
        panel("masthead", folders.masthead)
        with gr.Tabs(selected="masks" if masks else "leaderboards"):
            for name, (title, handle) in tabs.items():
                with gr.Tab(title, id=name):
                    panel(name, handle)
    return app
