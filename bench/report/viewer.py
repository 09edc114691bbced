"""A track's test images, with each model's output and scores for them: what Compare and the figures show."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.errors import UserError
from bench.report.columns import LAYOUTS, Column
from bench.report.side_by_side import Tile
from bench.runfolder import NOT_OUTPUTS, RAW_PASTE, Entry, Run

TRACKS = "harmonization", "ablation", "translation"
DIFFERENCE_RANGE = 64  # levels, at the top of a difference map's scale
_CAPTIONED = {
    "harmonization": ("fmse", "psnr", "ssim", "lpips"),
    "translation": ("symptoms", "hue_shift", "called_diseased", "background_psnr"),
}


@dataclass
class Viewer:
    runs: Sequence[Run]  # that were merged into one table
    track: str
    table: pd.DataFrame  # the track's leaderboard, best first
    _scores: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    @property
    def translates(self) -> bool:
        return self.track == "translation"

    @property
    def stage(self) -> str:
        return "translation" if self.translates else "harmonization"

    @cached_property
    def run(self) -> Run | None:
        """The run whose set holds the inputs, unless none is left."""
        return next((x for x in self.runs if x.has_set and (not self.translates or x.probes.exists())), None)

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """The models that can be shown, best first; of several seeds, the first."""
        scored = [entry for run in self.runs if self.run for entry in run.entries() if entry.paired]
        scored = [entry for entry in scored if entry.scores(self.stage)]
        scored.sort(key=lambda entry: entry.track != self.track)
        found = {name: next((entry for entry in scored if entry.model == name), None) for name in self.table["model"]}
        return {name: entry for name, entry in found.items() if entry and name not in NOT_OUTPUTS}

    @property
    def _run(self) -> Run:
        if self.run is None:
            raise UserError(f"The test images of {self.runs[0].root} have been moved or deleted.")
        return self.run

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The test inputs, by image name."""
        return self._run.cases(self.track).set_index("image")

    def scores(self, model: str) -> pd.DataFrame:
        """Read a model's per-image scores, with a row for every case."""
        if model not in self._scores:
            names = ("translation", "symptoms", "provenance") if self.translates else ("harmonization",)
            tables = [x.set_index("image") for x in map(self.entries[model].per_image, names) if x is not None]
            joined = pd.concat([self.cases[[]], *tables], axis=1).reindex(self.cases.index)
            self._scores[model] = joined.loc[:, ~joined.columns.duplicated()]
        return self._scores[model]

    def measures(self, model: str) -> list[Column]:
        """List the scores that stand under the model's pictures, and that they can be ranked by."""
        columns, scores = {column.key: column for column in LAYOUTS[self.track].columns}, self.scores(model)
        return [columns[key] for key in _CAPTIONED[self.stage] if key in scores and scores[key].notna().any()]

    def ranked(self, model: str, measure: Column, *, best_first: bool) -> pd.Index:
        badness = self.scores(model)[measure.key].astype(float).map(measure.badness)
        return badness.sort_values(ascending=best_first, kind="stable").index

    def tiles(self, name: str, models: Sequence[str], view: str = "plain") -> list[Tile]:
        """Show one case. `view` is `plain`, `slider` (over the input) or `difference` (from the real photo)."""
        case, root = self.cases.loc[name], self._run.data.root
        real = _tile("Real photo", root / case["real"])
        given = _tile("Input", root / case["real" if self.translates else "composite"])
        tiles = [
            replace(given, caption=given.caption or ("healthy" if self.translates else case["method"])),
            _tile("Mask", root / case["mask"], read=read_mask),
        ]
        for model in models:
            tile = _tile(model, self.entries[model].output(self.track, name), self._caption(model, name))
            if tile.pixels is not None and view == "difference":
                tile = replace(tile, pixels=None if real.pixels is None else _difference_map(tile.pixels, real.pixels))
            tiles.append(replace(tile, before=given.pixels) if view == "slider" else tile)
        return tiles + (self._donors(name, models) if self.translates else [real])

    def _donors(self, name: str, models: Sequence[str]) -> list[Tile]:
        users: dict[str, list[str]] = {}
        for model in models:
            # Where no donor was recorded, only a paste had one: that of the raw paste.
            pastes = model == RAW_PASTE or self.entries[model].track in ("harmonization", "ablation")
            donor = self.scores(model).loc[name].get("donor", self.cases.loc[name].get("donor") if pastes else None)
            if isinstance(donor, str):
                users.setdefault(donor, []).append(model)
        data = self._run.data
        files = {leaf.source: data.root / leaf.real for leaf in data.leaves("train") if leaf.source in users}
        return [_tile("Real diseased photo", files[x], f"the donor for {', '.join(users[x])}") for x in users]

    def _caption(self, model: str, name: str) -> str:
        def part(column: Column, value: float) -> str:
            if column.key == "called_diseased":
                return "called diseased" if value else "called healthy"
            return f"{column.heading} {column.text(value)}"

        row = self.scores(model).loc[name]
        return " · ".join(part(x, row[x.key]) for x in self.measures(model) if pd.notna(row[x.key]))


def track_viewers(runs: Sequence[Run], tables: Mapping[str, pd.DataFrame]) -> dict[str, Viewer]:
    """Open each track that has pictures to show."""
    viewers = {track: Viewer(runs, track, tables[track]) for track in TRACKS if track in tables}
    return {track: viewer for track, viewer in viewers.items() if viewer.entries}


def _tile(title: str, file: Path, caption: str = "", read: Callable[[Path], np.ndarray] = read_photo) -> Tile:
    try:
        return Tile(title, read(file), caption)
    except UserError:
        return Tile(title, None, "This picture is missing or damaged.")


def _difference_map(output: np.ndarray, real: np.ndarray) -> np.ndarray:
    difference = cv2.convertScaleAbs(cv2.absdiff(output, real).max(2), alpha=255 / DIFFERENCE_RANGE)
    return cv2.cvtColor(cv2.applyColorMap(difference, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
