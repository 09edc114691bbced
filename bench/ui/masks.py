"""The Masks tab: doubtful masks first, fixed by clicks. It writes only to LeafBench's own folder of masks."""

import shlex
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import cv2
import gradio as gr
import numpy as np

from bench.data.files.images import read_photo, resize
from bench.data.files.maskstore import MaskStore
from bench.data.files.sheets import outlined
from bench.ui import look

SIDE = 640


@dataclass
class Review:
    """One browser's place in the queue, and its edits to the mask in view."""

    queue: list[str]
    place: int = 0
    history: list[np.ndarray] = field(default_factory=list)  # masks at the size shown; the last one counts

    @property
    def source(self) -> str:
        return self.queue[self.place]


@lru_cache(maxsize=8)
def _photo(path: Path) -> np.ndarray:
    photo = read_photo(path, SIDE)
    return resize(photo, *(max(1, round(n * SIDE / max(photo.shape[:2]))) for n in photo.shape[:2]))


def _model() -> Any:
    from bench.data.segmentation.segmenter import segmenter
    from bench.device import pick_device

    return segmenter(pick_device())


@lru_cache(maxsize=8)
def _embedding(path: Path) -> Any:
    return _model().embed(_photo(path))


class Editor:
    def __init__(self, store: MaskStore) -> None:
        self.store = store

    def open(self, review: Review | None, step: int = 0) -> list[Any]:
        review = review or Review(self.store.in_review_order())
        review.place = (review.place + step) % len(review.queue)
        shape = _photo(self.store.photos / review.source).shape[:2]
        review.history = [resize(self.store.read(review.source), *shape)]
        return self._view(review)

    def warm(self, review: Review) -> None:
        """Run SAM's image encoder while the user looks, so that a click needs only its decoder."""
        _embedding(self.store.photos / review.source)

    def click(self, review: Review, x: int, y: int) -> list[Any]:
        mask = review.history[-1]
        x, y = min(x, mask.shape[1] - 1), min(y, mask.shape[0] - 1)
        adds = not mask[y, x]
        click = (x + 0.5) / mask.shape[1], (y + 0.5) / mask.shape[0], adds
        region = _model().region_at(_embedding(self.store.photos / review.source), click, mask)
        if adds:
            review.history.append(mask | region)
        else:  # with a margin, or the region's outline would stay behind
            review.history.append(mask & (cv2.dilate(region.view(np.uint8), np.ones((7, 7))) == 0))
        return self._view(review)

    def undo(self, review: Review) -> list[Any]:
        review.history = review.history[:-1] or review.history
        return self._view(review)

    def clear(self, review: Review) -> list[Any]:
        review.history.append(np.zeros_like(review.history[-1]))
        return self._view(review)

    def decide(self, review: Review, accept: bool) -> list[Any]:
        mask = self.store.read(review.source)
        if accept and len(review.history) > 1:
            mask = resize(review.history[-1], *mask.shape)
        self.store.decide(review.source, mask, accept=accept)
        return self.open(review, 1)

    def _view(self, review: Review) -> list[Any]:
        photo, mask = _photo(self.store.photos / review.source), review.history[-1]
        record = self.store.records[review.source]
        waiting = sum(x.status == "doubtful" for x in self.store.records.values())
        status = (
            f"{review.place + 1} of {len(review.queue)}: {review.source} is {record.status}, with confidence "
            f"{record.confidence:.2f}. Doubtful masks left: {waiting}."
        )
        dimmed = np.where(mask[..., None], photo, photo // 2)
        return [review, outlined(dimmed, mask, (255, 255, 255)), look.notice(status)]


def masks_tab(store: MaskStore | None, on_open: Callable[..., Any]) -> None:
    if store is None or not store.in_review_order():
        commands = "python -m bench segment PHOTOS --out MASKS && python -m bench app --masks MASKS"
        gr.HTML(look.notice("There are no automatic masks to review here. To make and review some:", commands))
        return
    editor, review = Editor(store), gr.State()
    with gr.Row():
        picture = gr.Image(
            interactive=False, show_label=False, format="bmp", buttons=[], scale=3, min_width=300, elem_id="mask"
        )
        with gr.Column(scale=2, min_width=280):
            status = gr.HTML(elem_id="mask-status")
            gr.Markdown("Click outside the mask to add a region, and inside it to remove one.")
            with gr.Row():
                accept = gr.Button("Accept", variant="primary", min_width=110)
                reject = gr.Button("Reject", min_width=110)
            with gr.Row():
                undo, clear, back, skip = (
                    gr.Button(x, size="md", min_width=70) for x in ("Undo", "Clear", "Back", "Skip")
                )
            command = shlex.join(
                ["python", "-m", "bench", "run", "--data", str(store.photos), "--masks", str(store.root)]
            )
            gr.HTML(look.notice("To train on the reviewed masks:", f"{command} --out NEW_RUN"))

    def clicked(state: Review, event: gr.SelectData) -> list[Any]:
        return editor.click(state, *event.index)

    wiring: dict[str, Any] = {"inputs": review, "outputs": [review, picture, status], **look.INSTANT}
    for trigger, handler in (picture.select, clicked), (undo.click, editor.undo), (clear.click, editor.clear):
        trigger(handler, **wiring)
    for trigger, move in (
        (on_open, lambda state: editor.open(state)),
        (back.click, lambda state: editor.open(state, -1)),
        (skip.click, lambda state: editor.open(state, 1)),
        (accept.click, lambda state: editor.decide(state, accept=True)),
        (reject.click, lambda state: editor.decide(state, accept=False)),
    ):
        trigger(look.explained(move), **wiring).success(editor.warm, review, **look.INSTANT)
