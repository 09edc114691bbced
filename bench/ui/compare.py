"""The Compare tab."""

from functools import partial
from typing import Any

import gradio as gr

from bench.report.build import Report
from bench.report.columns import LAYOUTS
from bench.report.rows import DOES_NOTHING
from bench.runfolder import Run
from bench.ui import look
from bench.ui.tiles import side_by_side
from bench.ui.viewer import ERROR_RANGE, Viewer

FIRST_MODELS = 3
ALL_CLASSES = ""


def compare_tab(run: Run | None) -> None:
    tables = Report.open(run.root).tables if run and run.has_set else {}
    tracks = [name for name in tables if name in ("harmonization", "ablation", "translation")]
    viewers = {name: viewer for name in tracks if run and (viewer := Viewer(run, name)).scores}
    if not viewers:
        gr.HTML(look.notice("Comparing needs a finished run, with its images. This makes one:", "python -m bench run"))
        return

    def options(track: str) -> list[dict[str, Any]]:
        names, labels = list(viewers[track].entries), sorted(viewers[track].cases["label"].unique())
        idle = set(tables[track]["model"][tables[track]["note"] == DOES_NOTHING])
        chosen = ([name for name in names if name not in idle] or names)[:FIRST_MODELS]
        classes = [("All classes", ALL_CLASSES), *((x, x) for x in labels)]
        return [{"choices": names, "value": chosen}, {"choices": classes, "value": ALL_CLASSES}]

    def show(
        track: str, models: list[str], label: str, view: str, order: str, number: int | None, move: int = 0
    ) -> Any:
        viewer = viewers[track]
        models = [model for model in models if model in viewer.entries]
        names = viewer.names(label or None, order, next(iter(models), None))
        place = ((number or 1) - 1 + move) % len(names)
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
        orders = [("By name", "name"), ("Best first", "best"), ("Worst first", "worst")]
        order = gr.Radio(orders, value="name", label="Order, by the first model", scale=3, min_width=280)
        number = gr.Number(1, label="Image", precision=0, min_width=90)
    with gr.Row():
        buttons = {
            -1: gr.Button("← Previous", size="md", min_width=120),
            1: gr.Button("Next →", size="md", min_width=120),
        }
    pictures = gr.HTML(show(first, model_options["value"], ALL_CLASSES, "plain", "name", 1)[1], elem_id="pictures")

    choices, outputs = [track, models, label, view, order], [number, pictures]
    from_the_top = partial(show, number=1)
    gr.on([models.input, view.input, number.submit], show, [*choices, number], outputs, **look.INSTANT)
    gr.on([label.input, order.input], from_the_top, choices, outputs, **look.INSTANT)
    for move, button in buttons.items():
        button.click(partial(show, move=move), [*choices, number], outputs, **look.INSTANT)
    changed = track.input(lambda x: [gr.update(**each) for each in options(x)], track, [models, label], **look.INSTANT)
    changed.then(from_the_top, choices, outputs, **look.INSTANT)
