"""The raters' test. The browser learns a position and pixels: no name, no URL, and every image of one size."""

import io
import sqlite3
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from bench.data.files.images import read_photo
from bench.errors import UserError
from bench.report.page import data_url
from bench.study.store import Study
from bench.ui import look


@lru_cache(maxsize=256)
def _anonymous(image: Path) -> str:
    """Encode without compression: a generated image is often smoother, and its length would give it away."""
    buffer = io.BytesIO()
    Image.fromarray(read_photo(image)).save(buffer, "PNG", compress_level=0)
    return data_url(buffer.getvalue())


def respond(study: Study, request: Any) -> dict[str, Any]:
    """Enrol, vote, go back or just resume, and say what to show next. A vote that is refused comes with an `error`."""
    try:
        if "name" in request:
            code = study.enrol(str(request["name"]), str(request["specialization"]), float(request["years"]))
        else:
            code = str(request["code"])
        back, refusal = bool(request.get("back")), {}
        if "answers" in request:
            answers, seconds = dict(request["answers"]), dict(request["seconds"])
            try:
                study.vote(code, int(request["position"]), answers, seconds, back=back)
            except UserError as error:
                refusal = {"error": str(error)}
        turn = study.turn(code, back=back and "answers" not in request)
    except UserError as error:
        return {"error": str(error)}
    except (KeyError, TypeError, ValueError, AttributeError):
        return {"error": "Fill in every field."}
    except sqlite3.Error as error:
        return {"error": f"That was not saved ({error}). Try again, or tell the organiser."}
    try:
        image = _anonymous(turn.image) if turn.image else None
    except UserError:  # its message names the file
        return {"error": "Your answers are saved, but the next image cannot be read. Tell the organiser."}
    shown = {"name": turn.name, "position": turn.position, "total": len(study.items), "answers": turn.answers}
    return {"code": code, **shown, "image": image, **refusal}


def rater_app(study: Study) -> gr.Blocks:
    def step(request: Any) -> dict[str, Any]:
        return respond(study, request)

    with look.blocks("Blind test") as app:
        gr.HTML(
            html_template=look.render("rater.html", study=study.id, total=len(study.items)),
            js_on_load=look.script("rater.js"),
            server_functions=[step],
            apply_default_css=False,
        )
    return app
