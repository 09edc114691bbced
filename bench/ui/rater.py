"""The raters' test. The browser learns a position and pixels: no name, no URL, and every image of one size."""

import io
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from bench.data.files.images import read_photo
from bench.errors import UserError
from bench.report.page import data_url
from bench.study.store import Study, Turn
from bench.ui import look


@lru_cache(maxsize=256)
def _anonymous(image: Path) -> str:
    """Encode without compression: a generated image is often smoother, and its length would give it away."""
    buffer = io.BytesIO()
    Image.fromarray(read_photo(image)).save(buffer, "PNG", compress_level=0)
    return data_url(buffer.getvalue())


def respond(study: Study, request: Any) -> dict[str, Any]:
    """Enrol, vote or just resume, and say what to show next."""
    try:
        turn: Turn
        if "name" in request:
            code = study.enrol(str(request["name"]), str(request["specialization"]), float(request["years"]))
        else:
            code = str(request["code"])
        if "answers" in request:
            turn = study.vote(code, int(request["position"]), dict(request["answers"]), dict(request["seconds"]))
        else:
            turn = study.turn(code)
    except UserError as error:
        return {"error": str(error)}
    except (KeyError, TypeError, ValueError):
        return {"error": "Fill in every field."}
    image = _anonymous(turn.image) if turn.image else None
    return {"code": code, "name": turn.name, "position": turn.position, "total": len(study.items), "image": image}


def rater_app(study: Study) -> gr.Blocks:
    def step(request: Any) -> dict[str, Any]:
        return respond(study, request)

    with look.blocks("Blind test") as app:
        gr.HTML(
            html_template=look.render("rater.html", study=study.id, total=len(study.items)),
            js_on_load=(look.STATIC / "rater.js").read_text(encoding="utf-8"),
            server_functions=[step],
            apply_default_css=False,
        )
    return app
