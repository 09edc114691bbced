"""The organiser's side of the blind test: create a study, invite raters, follow them, and read the results."""

import io
import shlex
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

from bench.data.prepared.dataset import SYNTHETIC_NOTE
from bench.errors import UserError
from bench.names import slug
from bench.outputs import folder_kind
from bench.report.page import board
from bench.runfolder import LOCAL_RUNS, Run
from bench.study.store import RECORD, Study
from bench.tables import write_csv
from bench.ui import look
from bench.ui.address import reachable_name
from bench.ui.files import new_path
from bench.ui.folders import Folders
from bench.ui.panel import Form, Reply

TRACKS = {"harmonization": "Harmonized composites", "translation": "Healthy made diseased"}
RATERS_HOST, RATERS_PORT = "0.0.0.0", 7870


def blind_test(folders: Folders, methods: Sequence[str], form: Form) -> Reply:
    run, chosen = folders.run(form), form.text("study")
    if form.action == "create" and run:
        chosen = str(_create(run, methods, form).root)
    studies = _studies(run)
    if chosen not in studies and form.action != "show":
        raise UserError(f"{chosen} has been moved or deleted.")
    chosen = chosen if chosen in studies else next(iter(studies), "")
    study = Study(studies[chosen]) if chosen else None
    if study and form.action == "download":
        write_csv(file := new_path("votes.csv"), study.votes())
        return file
    if study and form.action in ("exclude", "include"):
        study.exclude(form.argument, excluded=form.action == "exclude")
    return look.render(
        "blind.html",
        new=run and _choices(run),
        messages=form.work.messages,
        studies={name: name for name in studies},
        chosen=chosen,
        study=study and _progress(study) | _results(study),
    )


def _studies(run: Run | None) -> dict[str, Path]:
    """Find the studies in the run, beside it, among the local results and in the working folder."""
    places = [*([run.root / "studies", run.root.parent] if run else []), LOCAL_RUNS, Path()]
    records = [record for place in places for record in sorted(place.glob(f"*/{RECORD}"))]
    found = {record.parent.resolve(): record.parent for record in reversed(records)}
    return {str(path): path for path in reversed(found.values()) if folder_kind(path) == "study"}


def _choices(run: Run) -> dict[str, Any]:
    names = (f"study-{number}" for number in count(1))
    return {
        "name": next(name for name in names if not (run.root / "studies" / name).exists()),
        "is_first": not any(run.root.glob(f"studies/*/{RECORD}")),
        "tracks": {"": "As the models suggest"} | {x: TRACKS[x] for x in TRACKS if run.pair or x != "translation"},
        "models": {x.model: x.model for x in run.entries() if x.track != "reference" and not x.error},
    }


def _create(run: Run, methods: Sequence[str], form: Form) -> Study:
    form.work.advance("Loading the models")
    from bench.study.create import create_study

    folder = Path(form.text("images").strip()).expanduser().resolve()
    return create_study(
        run.root,
        run.root / "studies" / slug(form.text("name")),
        models=form.all("model"),
        methods=methods,
        images={folder.name: folder} if form.text("images").strip() else None,
        data=form.text("photos").strip() or None,
        track=form.text("track") or None,
        count=int(form.number("count")),
    )


def _progress(study: Study) -> dict[str, Any]:
    command = ["python", "-m", "bench", "app", "--study", study.root, "--host", RATERS_HOST, "--port", RATERS_PORT]
    return {
        "images": len(study.items),
        "origin": SYNTHETIC_NOTE * study.synthetic,
        "command": shlex.join(map(str, command)),
        "address": f"http://{reachable_name(RATERS_HOST)}:{RATERS_PORT}/",
        "access_code": study.access_code(),
        "raters": study.raters().fillna("").to_dict("records"),
    }


def _results(study: Study) -> dict[str, Any]:
    from bench.report.plots import write_png
    from bench.study.results import BY_RATER, rates_figure, tables
    from bench.study.stats import analyse

    result, boards = analyse(study.votes()), {}
    for layout, table in [] if result["under_way"] else tables(result):
        plots = {}
        if layout is BY_RATER:
            write_png(rates_figure(result), buffer := io.BytesIO())
            plots["the four rates"] = buffer.getvalue()
        boards[layout.title] = board(layout, table, plots)
    return {"conclusion": result["conclusion"], "boards": boards}
