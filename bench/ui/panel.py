"""A part of the page that is a form: the browser sends an action with the form's fields, and gets the form back.

The server keeps no state for a browser. What an action applies to is in the form, so it is what was on screen, and
an open page outlasts a restart. `static/panel.js` is the browser's half.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr

from bench.console import reporting_to
from bench.errors import UserError
from bench.ui import look
from bench.ui.failures import explain, without_flags
from bench.ui.files import download_url


@dataclass
class Work:
    """The progress and the messages of an action that is under way."""

    status: str = "Working"
    share: float | None = None
    cancelled: bool = False
    messages: list[str] = field(default_factory=list)

    def say(self, text: str) -> None:
        self.messages += [without_flags(text)] if text.strip() else []

    def advance(self, description: str, share: float | None = None) -> None:
        if self.cancelled:
            raise UserError("Cancelled.")
        self.status, self.share = description, share


@dataclass(frozen=True)
class Form:
    action: str
    argument: str  # of the control that was used
    fields: list[list[str]]  # names and values, in the page's order
    work: Work

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key == name]

    def text(self, name: str, default: str = "") -> str:
        return next(iter(self.all(name)), "") or default

    def number(self, name: str, default: float = 0) -> float:
        return float(self.text(name) or default)


@dataclass(frozen=True)
class Refusal:
    """Why an action was not taken, with the form as it now stands."""

    reason: str
    html: str


type Reply = str | Path | Refusal  # the form's HTML, or a file to download


def panel(name: str, handle: Callable[[Form], Reply]) -> None:
    running: dict[str, Work] = {}

    def act(request: dict[str, Any]) -> dict[str, str]:
        work = running[request["id"]] = Work()
        try:
            with reporting_to(work):
                reply = handle(Form(request["action"], request["argument"], request["fields"], work))
        except Exception as error:
            return {"error": explain(error)}
        finally:
            del running[request["id"]]
        if isinstance(reply, Refusal):
            return {"error": reply.reason, "html": reply.html}
        return {"download": download_url(reply), "name": reply.name} if isinstance(reply, Path) else {"html": reply}

    def progress(request: dict[str, Any]) -> dict[str, Any]:
        work = running.get(request["id"], Work())
        work.cancelled |= request["cancel"]
        return {"status": "Cancelling" if work.cancelled else work.status, "share": work.share}

    gr.HTML(
        html_template=look.render("panel.html"),
        js_on_load=look.script("panel.js"),
        server_functions=[act, progress],
        apply_default_css=False,
        elem_id=name,
    )
