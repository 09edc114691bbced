"""One model's stored scores, over all its seeds."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bench.metrics.intervals import Estimate, bootstrap_means
from bench.metrics.networks import FEATURE_SPACES
from bench.report.marks import FAR_SHORT
from bench.runfolder import Entry

SHORT_OF_RECIPE = 0.1


@dataclass(frozen=True)
class ModelScores:
    """A model's entries, one a seed. On the translation track, every score is the mean over `diseases`."""

    name: str
    entries: Sequence[Entry]
    stage: str
    diseases: Sequence[str] = ("",)
    _tables: dict[str, pd.DataFrame | None] = field(default_factory=dict, init=False)

    @cached_property
    def _records(self) -> list[tuple[Entry, dict[str, dict[str, Any]]]]:
        """Each finished entry, with its whole-set scores by disease. A record without diseases is of the only one."""
        found = []
        for entry in (x for x in self.entries if not x.error and x.scores(self.stage)):
            records: dict[str, dict[str, Any]] = {}
            for stored in filter(None, (entry.scores(space.record(self.stage)) for space in FEATURE_SPACES)):
                for disease, scores in stored.get("diseases", {self.diseases[0]: stored}).items():
                    records.setdefault(disease, {}).update(scores)
            found.append((entry, records))
        return found

    @cached_property
    def lacking(self) -> list[str]:
        """The diseases of which it has no images. Without them all, it has no mean."""
        return [x for x in self.diseases if any(x not in records for _, records in self._records)]

    @cached_property
    def scored(self) -> list[Entry]:
        return [] if self.lacking else [entry for entry, _ in self._records]

    @property
    def short_of_recipe(self) -> bool:
        return any(e.recipe_share is not None and e.recipe_share < SHORT_OF_RECIPE for e in self.scored)

    def _values(self, key: str) -> list[list[Any]]:
        """List a whole-set score by disease, then by seed. The list is empty unless they all have it."""
        values = [[records.get(x, {}).get(key) for _, records in self._records] for x in self.diseases]
        return values if self.scored and all(x is not None for seeds in values for x in seeds) else []

    def overall(self, key: str) -> list[float]:
        """List each seed's whole-set score."""
        return np.mean(values, 0).tolist() if (values := self._values(key)) else []

    def spreads(self) -> list[dict[str, Any]]:
        """List each seed's diversity scores, by class."""
        return [(entry.scores(self.stage) or {}).get("diversity", {}) for entry, _ in self._records]

    def per_image(self, table: str) -> pd.DataFrame | None:
        """Stack the seeds' per-image tables. Each row gains its `seed_index` and its `disease`."""
        if table not in self._tables:
            found = [t.assign(seed_index=i) for i, e in enumerate(self.scored) if (t := e.per_image(table)) is not None]
            rows = pd.concat(found, ignore_index=True) if found else None
            if rows is not None:
                labels = rows.get("label") if self.stage == "translation" else None
                rows["disease"] = self.diseases[0] if labels is None else labels.fillna(self.diseases[0])
            self._tables[table] = None if rows is None else rows[rows["disease"].isin(self.diseases)]
        return self._tables[table]

    def per_photo(self, key: str) -> pd.DataFrame | None:
        """Tabulate a whole-set score that was stored for each source photo, as `per_image` does."""
        tables = [
            pd.DataFrame({"source": list(scores), key: list(scores.values()), "seed_index": i, "disease": disease})
            for disease, seeds in zip(self.diseases, self._values(key), strict=False)
            for i, scores in enumerate(seeds)
        ]
        return pd.concat(tables, ignore_index=True) if tables else None

    def estimate(self, key: str) -> Estimate | None:
        """Estimate a kernel distance or a per-image score. Differences between models pair up over shared photos."""
        if without := self._values(f"{key}_without"):
            return Estimate.mean(list(map(self._jackknife, self.diseases, self._values(key), without)))
        rows = self.per_image(self.stage)
        if rows is None or key not in rows:
            return None
        return Estimate.bootstrap(by_seed(rows, key), resample(rows, [key])[key])

    def _jackknife(self, disease: str, seeds: list[float], without: list[list[list[float]]]) -> Estimate:
        *generated, real = (pd.Series(np.mean(side, 0)) for side in zip(*without, strict=True))
        rows = self.per_image(self.stage)
        if generated and len(generated[0]) and rows is not None:
            sources = rows["source"][(rows["disease"] == disease) & (rows["seed_index"] == 0)]
            generated[0].index = sources if self.entries[0].paired else f"{self.name}: " + sources
        return Estimate.jackknife(seeds, [*generated, real.add_prefix(f"real {disease} ")])

    def facts(self) -> dict[str, Any]:
        entries, row = self.scored or self.entries, dict[str, Any](model=self.name)
        for key in "images_seen", "recipe_share", "train_seconds", "trained_latency_ms":
            row[key] = pd.Series([getattr(entry, key) for entry in entries], dtype=float).mean()
        row |= {key: getattr(entries[0], key) for key in ("budget", "width", "device", "hardware")}
        row["seed"] = " ".join(str(entry.seed) for entry in entries if entry.seed is not None)
        row["error"] = "; ".join(dict.fromkeys(entry.error for entry in self.entries if entry.error))
        row["note"] = [f"failed: {row['error']}"] if row["error"] else []
        row["note"] += [f"has no mean, since it made no {', '.join(self.lacking)}"] * bool(self.lacking)
        row["note"] += entries[0].notes + [FAR_SHORT] * self.short_of_recipe
        return row


def by_seed(rows: pd.DataFrame, key: str, statistic: str = "mean") -> list[float]:
    """Summarise a per-image score for each seed: within each disease, then as the mean over them."""
    return rows.groupby(["seed_index", "disease"])[key].agg(statistic).groupby("seed_index").mean().tolist()


def resample(rows: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Bootstrap the means of per-image scores, with the same weight for every disease."""
    sizes = rows.groupby("disease")["source"].transform("size").to_numpy()
    return bootstrap_means(rows[keys], rows["source"], sizes.max() / sizes)
