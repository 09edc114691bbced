"""What the Compare tab shows: a run's test images, and each model's output and scores for them."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import pandas as pd

from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.report.build import Report
from bench.report.columns import LAYOUTS
from bench.runfolder import NOT_OUTPUTS, Entry, Run
from bench.ui.tiles import Tile

ERROR_RANGE = 64  # levels, at the top of the error map's scale
_SHOWN = {"fmse", "psnr", "ssim", "lpips", "symptoms", "hue_shift"}


@dataclass
class Viewer:
    run: Run
    track: str

    @property
    def translates(self) -> bool:
        return self.track == "translation"

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Best first; of several seeds, the first."""
        ranked = Report.open(self.run.root).tables[self.track]["model"]
        stage = "translation" if self.translates else "harmonization"
        scored = sorted((e for e in self.run.entries() if e.scores(stage)), key=lambda e: e.track != self.track)
        found = {name: next((e for e in scored if e.model == name), None) for name in ranked}
        return {name: e for name, e in found.items() if e and name not in NOT_OUTPUTS}

    @cached_property
    def cases(self) -> pd.DataFrame:
        """By image name."""
        return self.run.cases(self.track).set_index("image")

    @cached_property
    def scores(self) -> dict[str, pd.DataFrame]:
        names = ("translation", "symptoms", "provenance") if self.translates else ("harmonization",)
        return {
            model: pd.concat([t.set_index("image") for x in names if (t := entry.per_image(x)) is not None], axis=1)
            for model, entry in self.entries.items()
        }

    def names(self, label: str | None, order: str, model: str | None) -> pd.Index:
        """List the test images by `name`, or with `model`'s `best` or `worst` first."""
        names = self.cases.index if label is None else self.cases.index[self.cases["label"] == label]
        if order == "name" or model is None:
            return names
        scores = self.scores[model].reindex(names)
        if self.translates:  # a harmonizer should keep the symptoms; others should come near real photos
            badness = (scores["symptoms"] - 1).abs() if "symptoms" in scores else scores["nearest_train"]
        else:
            badness = scores["fmse"]
        return badness.sort_values(ascending=order == "best").index

    def tiles(self, name: str, models: list[str], view: str) -> list[Tile]:
        case, root = self.cases.loc[name], self.run.data.root
        real = read_photo(root / case["real"])
        given = real if self.translates else read_photo(root / case["composite"])
        tiles = [
            Tile("Input", given, "healthy" if self.translates else case["method"]),
            Tile("Mask", read_mask(root / case["mask"])),
        ]
        for model in models:
            output = read_photo(self.entries[model].output(self.track, name))
            pixels = _error_map(output, real) if view == "error" else output
            tiles.append(Tile(model, pixels, self._caption(model, name), given if view == "wipe" else None))
        if not self.translates:
            return [*tiles, Tile("Real photo", real)]
        donors: dict[str, list[str]] = {}
        for model in models:
            if isinstance(donor := self.scores[model].loc[name].get("donor", case.get("donor")), str):
                donors.setdefault(donor, []).append(model)
        files = {leaf.source: root / leaf.real for leaf in self.run.data.leaves("train") if leaf.source in donors}
        return tiles + [
            Tile("Real diseased photo", read_photo(files[donor]), f"the donor for {', '.join(users)}")
            for donor, users in donors.items()
        ]

    def _caption(self, model: str, name: str) -> str:
        row = self.scores[model].loc[name]
        parts = [
            f"{c.heading} {c.text(row[c.key])}" for c in LAYOUTS[self.track].columns if c.key in _SHOWN and c.key in row
        ]
        if "called_diseased" in row:
            parts.insert(0, "called diseased" if row["called_diseased"] else "called healthy")
        return " · ".join(parts)


def _error_map(output: np.ndarray, real: np.ndarray) -> np.ndarray:
    error = cv2.convertScaleAbs(cv2.absdiff(output, real).max(2), alpha=255 / ERROR_RANGE)
    return cv2.cvtColor(cv2.applyColorMap(error, cv2.COLORMAP_INFERNO), cv2.COLOR_BGR2RGB)
