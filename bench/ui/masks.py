"""The Masks tab: the least sure masks first, one at a time or in a grid. It writes only to the folder of masks."""

import json
import shlex
import threading
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from bench.data.files.images import fit, read_photo
from bench.data.files.maskstore import RECORD, MaskStore
from bench.data.prepared.dataset import AUTO_MASKS
from bench.errors import UserError
from bench.names import find_file
from bench.parallel import parallel_map
from bench.ui import look
from bench.ui.failures import explain
from bench.ui.folders import Folders
from bench.ui.mask_edits import Click, Edit, MaskEditor, stored_leaves
from bench.ui.panel import Form, Refusal, Reply

GRID_PHOTOS, GRID_SIDE = 24, 240

_one_at_a_time = threading.Lock()


def review_masks(folders: Folders, folder: Path | None, form: Form) -> Reply:
    if not folder and (run := folders.run(form)) and (run.root / run.set / AUTO_MASKS / RECORD).exists():
        folder = run.root / run.set / AUTO_MASKS
    if not folder:
        commands = "python -m bench segment PHOTOS --out MASKS && python -m bench app --masks MASKS"
        return look.notice("There are no automatic masks to review here. To make and review some:", commands)
    with _one_at_a_time:
        review = Review(MaskStore(folder), form)
        try:
            review.act()
        except UserError as error:
            return Refusal(explain(error), review.page())
        return review.page()


class Review:
    """One browser's place among the masks, its edits to the one on screen, and the decisions that it can undo."""

    def __init__(self, store: MaskStore, form: Form) -> None:
        self.store, self.form = store, form
        # By confidence alone, so that a decision moves no photo.
        self.order = sorted(store.in_review_order(), key=lambda x: (store.records[x].confidence, x))
        self.present = {x for x in self.order if find_file(store.photos, x).is_file()}
        if not self.present:
            raise UserError(f"No photo of these masks is in {store.photos}. Have they been moved?")
        state = json.loads(form.text("state", "{}")) if form.text("folder") == str(store.root) else {}
        self.in_grid: bool = state.get("in_grid", False)
        self.shown: dict[str, str] = {x: v for x, v in state.get("shown", {}).items() if x in store.records}
        self.edits: list[Edit] = [edit and Click(*edit) for edit in state.get("edits", [])]
        self.decided: list[list[str]] = state.get("decided", [])
        self.source: str | None = next(iter(self.shown), None)  # the first on screen; None once all are reviewed
        self._last_shown = next(reversed(self.shown), None)

    def act(self) -> None:
        form = self.form
        match form.action:
            case "click" | "clear":
                self._require_unchanged(list(self.shown))
                click = Click(form.number("click_x"), form.number("click_y"), bool(form.text("new_leaf")))
                form.work.advance("Finding the region")
                self.edits = [*self.edits, click if form.action == "click" else None]
            case "accept" | "reject":
                self._decide(form.all("ticked") if self.in_grid else list(self.shown), form.action == "accept")
            case "undo":
                self._undo()
            case "move":
                self._go(self._neighbour(int(form.argument)))
            case "open":
                self.in_grid = False
                self._go(form.argument or self.source or self._neighbour(1))
            case "grid":
                self.in_grid = True
                self._go(self._next_waiting())
            case _ if self.source not in self.present or self._changed(list(self.shown)):
                self._go(self._next_waiting())

    def _go(self, source: str | None) -> None:
        self.source, self.edits = source, []

    def _after(self, source: str | None) -> list[str]:
        """List the photos in order, from the one after `source` round to `source` itself."""
        start = self.order.index(source) + 1 if source in self.order else 0
        return [x for x in self.order[start:] + self.order[:start] if x in self.present]

    def _waiting(self, after: str | None = None) -> list[str]:
        return [x for x in self._after(after) if not self.store.records[x].reviewed]

    def _next_waiting(self, after: str | None = None) -> str | None:
        return next(iter(self._waiting(after)), None)

    def _neighbour(self, step: int) -> str | None:
        if self.in_grid:
            return self._next_waiting(self._last_shown)
        others = [x for x in self._after(self.source) if x != self.source] or self._after(None)
        return others[0 if step > 0 else -1]

    def _changed(self, sources: Sequence[str]) -> list[str]:
        return [x for x in sources if x not in self.present or self.store.version(x) != self.shown.get(x)]

    def _require_unchanged(self, sources: Sequence[str]) -> None:
        if changed := self._changed(sources):
            self._go(self.source if self.source in self.present else self._next_waiting(self.source))
            raise UserError(f"{changed[0]} was deleted, or reviewed elsewhere, while it was shown. Nothing was saved.")

    def _decide(self, sources: list[str], accept: bool) -> None:
        if not sources:
            raise UserError("Tick the masks that are right first.")
        self._require_unchanged(sources)
        editor = MaskEditor(self.store, sources[0], self.edits) if accept and not self.in_grid else None
        leaves, done = editor.full_size_leaves() if editor and self.edits else None, list[str]()
        try:
            for source in sources:
                self.store.decide(source, accept=accept, leaves=leaves)
                done.append(source)
        finally:
            self.decided += [done] * bool(done)
            self.store.write_table()
        self._go(self._next_waiting(self._last_shown))

    def _undo(self) -> None:
        """Take back the last click, or else the last decision, or else an earlier decision on the photo shown."""
        if self.edits:
            self.edits.pop()
            return
        sources = self.decided.pop() if self.decided else [self.source or self._after(None)[-1]]
        for source in sources:
            self.store.undo(source)
        self.store.write_table()
        self._go(self._next_waiting() if self.in_grid else sources[0])

    def page(self) -> str:
        store, shown = self.store, [self.source] if self.source else []
        if self.in_grid and self.source:
            rest = set(self.order[self.order.index(self.source) :])
            shown = [x for x in self._waiting() if x in rest][:GRID_PHOTOS]
        pictures = list(parallel_map(self._thumbnail, shown)) if self.in_grid else list(map(self._picture, shown))
        versions = {x: store.version(x) for x in shown}
        state = {"in_grid": self.in_grid, "shown": versions, "edits": self.edits, "decided": self.decided}
        command = ["python", "-m", "bench", "run", "--data", store.photos, "--masks", store.root, "--out", "NEW_RUN"]
        return look.render(
            "masks.html",
            folder=store.root,
            state=json.dumps(state),
            subject=" ".join(versions.values()),
            in_grid=self.in_grid,
            photos=[picture | {"record": store.records[x]} for x, picture in zip(shown, pictures, strict=True)],
            number=self._after(None).index(shown[0]) + 1 if shown else None,
            total=len(self.present),
            counts=Counter(store.records[x].status for x in self.present),
            deleted=len(self.order) - len(self.present),
            command=shlex.join(map(str, command)),
        )

    def _picture(self, source: str) -> dict[str, Any]:
        try:
            editor = MaskEditor(self.store, source, self.edits)
        except UserError as error:
            self.edits = []
            return {"problem": explain(error)}
        editor.prepare_for_clicks()
        return {"pixels": look.marked(editor.photo, editor.leaves), "has_several": editor.has_several}

    def _thumbnail(self, source: str) -> dict[str, Any]:
        try:
            photo = fit(read_photo(find_file(self.store.photos, source), GRID_SIDE), GRID_SIDE)
            return {"pixels": look.marked(photo, stored_leaves(self.store, source))}
        except UserError as error:
            return {"problem": explain(error)}
