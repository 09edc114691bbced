"""One model's stored scores, over all its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.intervals import Estimate, bootstrap_means
from bench.report.marks import FAR_SHORT
from bench.runfolder import Entry

SHORT_OF_RECIPE = 0.1


@dataclass(frozen=True)
class ModelScores:
    """A model's entries, one a seed."""

    name: str
    entries: Sequence[Entry]
    stage: str

    @cached_property
    def scored(self) -> list[Entry]:
        return [entry for entry in self.entries if not entry.error and entry.scores(self.stage)]

    @property
    def short_of_recipe(self) -> bool:
        return any(e.recipe_share is not None and e.recipe_share < SHORT_OF_RECIPE for e in self.scored)

    def per_image(self, table: str, label: str | None = None) -> pd.DataFrame | None:
        """Stack the seeds' per-image tables, numbered in `seed_index`."""
        tables = [t.assign(seed_index=i) for i, e in enumerate(self.scored) if (t := e.per_image(table)) is not None]
        rows = pd.concat(tables) if tables else None
        return rows if rows is None or label is None else rows[rows["label"] == label]

    def overall(self, key: str) -> list[Any]:
        return [value for entry in self.scored if (value := (entry.scores(self.stage) or {}).get(key)) is not None]

    def estimate(self, key: str) -> Estimate | None:
        """Estimate KID or a per-image score. All models' resamples hold the same photos, so differences pair up."""
        if key == "kid":
            sides = [np.mean(side, 0) for side in zip(*self.overall("kid_without"), strict=True)]
            return Estimate.jackknife(self.overall(key), sides) if sides else None
        rows = self.per_image(self.stage)
        if rows is None or key not in rows:
            return None
        resampled = bootstrap_means(rows[[key]], rows["source"])[key]
        return Estimate.bootstrap(rows.groupby("seed_index")[key].mean().tolist(), resampled)

    def facts(self) -> dict[str, Any]:
        entries, row = self.scored or self.entries, dict[str, Any](model=self.name)
        for key in "images_seen", "recipe_share", "train_seconds", "trained_latency_ms":
            row[key] = pd.Series([getattr(entry, key) for entry in entries], dtype=float).mean()
        row |= {key: getattr(entries[0], key) for key in ("budget", "width", "device", "hardware")}
        row["seed"] = " ".join(str(entry.seed) for entry in entries if entry.seed is not None)
        row["error"] = "; ".join(dict.fromkeys(entry.error for entry in self.entries if entry.error))
        row["note"] = [f"failed: {row['error']}"] if row["error"] else []
        row["note"] += entries[0].notes + [FAR_SHORT] * self.short_of_recipe
        return row
