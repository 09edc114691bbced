"""The Compare tab."""

from functools import partial
from typing import Any

import gradio as gr

from bench.data.prepared import RECORD
from bench.report.build import Report
from bench.report.columns import LAYOUTS
from bench.runs.folder import Run
from bench.ui import look
from bench.ui.tiles import side_by_side
from bench.ui.viewer import ERROR_RANGE, Viewer

FIRST_MODELS = 3
ALL_CLASSES = ""


def compare_tab(run: Run | None) -> None:
    tables = Report.open(run.root).tables if run and (run.root / run.set / RECORD).exists() else {}
    viewers: dict[str, Viewer] = {
        x: Viewer(run, x) for x in tables if run and x in ("harmonization", "ablation", "translation")
    }
    viewers = {name: viewer for name, viewer in viewers.items() if viewer.entries and viewer.scores}
    if not viewers:
        gr.HTML(look.notice("Comparing needs a finished run, with its images. This makes one:", "python -m bench run"))
        return

    def options(track: str) -> list[dict[str, Any]]:
        names, labels = list(viewers[track].entries), sorted(viewers[track].cases["label"].unique())
        chosen = ([name for name in names if name != "composite"] or names)[:FIRST_MODELS]
        classes = [("All classes", ALL_CLASSES), *((x, x) for x in labels)]
        return [{"choices": names, "value": chosen}, {"choices": classes, "value": ALL_CLASSES}]

    def show(
        track: str, models: list[str], label: str, view: str, number: float | None, move: Any = 0
    ) -> tuple[Any, str]:
        viewer = viewers[track]
        names, models = viewer.names(label or None), [model for model in models if model in viewer.entries]
        place = int(number or 1) - 1
        if isinstance(move, str):
            place = viewer.extreme(models[0], label or None, best=move == "best", current=place) if models else place
        else:
            place = (place + move) % len(names)
        case = viewer.cases.loc[names[place]]
        heading = f"{place + 1} of {len(names)}: {case['source']} ({case['label']})."
        if view == "error":
            heading += f" Black is no difference, and yellow {ERROR_RANGE} levels or more."
        return place + 1, side_by_side(heading, viewer.tiles(names[place], models, view))

    first = next(iter(viewers))
    model_options, class_options = options(first)
    with gr.Row():
        track = gr.Dropdown([(LAYOUTS[x].title, x) for x in viewers], value=first, label="Track", min_width=130)
        label = gr.Dropdown(**class_options, label="Class", min_width=130)
        models = gr.Dropdown(**model_options, multiselect=True, label="Models", scale=3, min_width=280)
    with gr.Row(equal_height=True):
        views = [("Outputs", "plain"), ("Before / after", "wipe"), ("Error map", "error")]
        view = gr.Radio(views, value="plain", label="View", scale=3, min_width=280)
        number = gr.Number(1, label="Image", precision=0, min_width=90)
    with gr.Row():
        moves = {"← Previous": -1, "Next →": 1, "First model’s best": "best", "First model’s worst": "worst"}
        buttons = {move: gr.Button(text, size="md", min_width=140) for text, move in moves.items()}
    pictures = gr.HTML(show(first, model_options["value"], ALL_CLASSES, "plain", 1)[1], elem_id="pictures")

    wiring: dict[str, Any] = {
        "inputs": [track, models, label, view, number],
        "outputs": [number, pictures],
        **look.INSTANT,
    }
    gr.on([models.input, label.input, view.input, number.submit], show, **wiring)
    for move, button in buttons.items():
        button.click(partial(show, move=move), **wiring)
    track.input(lambda x: [gr.update(**each) for each in options(x)], track, [models, label], **look.INSTANT).then(
        show, **wiring
    )
