"""The organiser's side of the blind test: create a study, and read its results."""

import io
import shlex
from collections.abc import Sequence
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import gradio as gr

from bench.data.prepared.dataset import SYNTHETIC_NOTE
from bench.names import slug
from bench.outputs import folder_kind
from bench.report.page import board
from bench.runfolder import LOCAL_RUNS, Run
from bench.study.store import RECORD, Study
from bench.tables import write_csv
from bench.ui import look

TRACKS = [("Harmonized composites", "harmonization"), ("Healthy made diseased", "translation")]


def _studies(run: Run | None) -> dict[str, Path]:
    """Find the studies in the run, beside it, among the local results and in the working folder."""
    places = [*([run.root / "studies", run.root.parent] if run else []), LOCAL_RUNS, Path()]
    found = {record.parent.resolve(): record.parent for place in places for record in sorted(place.glob(f"*/{RECORD}"))}
    return {str(path): path for path in found.values() if folder_kind(path) == "study"}


def _results(study: Study) -> str:
    from bench.report.plots import write_png
    from bench.study.results import rates_figure, tables
    from bench.study.stats import analyse

    result = analyse(study.votes())
    serving = f"python -m bench app --study {shlex.quote(str(study.root))}"
    facts = f"{len(study.items)} images" + (f" from a {SYNTHETIC_NOTE}" if study.synthetic else "")
    parts = [look.notice(f"{facts}. Raters open the test with:", serving)]
    parts.append(look.render("conclusion.html", text=result["conclusion"]))
    for layout, table in tables(result):
        plots = {}
        if layout.title == "By rater":
            write_png(rates_figure(result), buffer := io.BytesIO())
            plots["the four rates"] = buffer.getvalue()
        parts.append(f"<h3>{layout.title}</h3>{board(layout, table, plots)}")
    return "".join(parts)


def blind_tab(run: Run | None, tab: gr.Tab, methods: Sequence[str]) -> None:
    @look.explained
    def show(chosen: str | None) -> list[Any]:
        studies = _studies(run)
        chosen = chosen if chosen in studies else next(iter(studies), None)
        if chosen is None:
            return [gr.update(choices=[], value=None), look.notice("There is no study yet."), gr.update(visible=False)]
        study, file = Study(studies[chosen]), Path(mkdtemp(dir=look.cache())) / "votes.csv"
        write_csv(file, study.votes())
        return [
            gr.update(choices=list(studies), value=chosen),
            _results(study),
            gr.update(value=str(file), visible=True),
        ]

    with gr.Accordion("Create a study", open=not (run and (run.root / "studies").exists())):
        if run:
            entries = dict.fromkeys(e.model for e in run.entries() if e.track != "reference" and not e.error)
            with gr.Row():
                name = gr.Textbox("study-1", label="Name")
                track = gr.Dropdown(TRACKS if run.pair else TRACKS[:1], value="harmonization", label="Track")
                models = gr.Dropdown(list(entries), multiselect=True, label="Models (default: the best)")
                count = gr.Number(60, precision=0, minimum=1, maximum=1000, label="Images of each kind")
            button = gr.Button("Create", variant="primary")
        else:
            gr.HTML(look.notice("A study is made from a run. This makes one:", "python -m bench run"))
    with gr.Row(equal_height=True):
        chosen = gr.Dropdown([], label="Study", scale=4)
        refresh = gr.Button("Refresh", min_width=120)
        download = gr.DownloadButton("Download votes.csv", visible=False, min_width=180)
    outputs = [chosen, gr.HTML(elem_id="study-results"), download]
    gr.on([tab.select, chosen.input, refresh.click], show, chosen, outputs, api_visibility="private")
    if run:

        @look.explained
        def create(name: str, track: str, models: list[str] | None, count: int) -> list[Any]:
            from bench.study.create import create_study

            out = run.root / "studies" / slug(name)
            made = (
                len(
                    create_study(
                        run.root, out, models=models or (), methods=methods, track=track, count=count or 0
                    ).items
                )
                // 2
            )
            if made < count:
                gr.Warning(f"Only {made} images of each kind could be made without using a photo twice.")
            return show(str(out))

        button.click(create, [name, track, models, count], outputs, api_visibility="private")
