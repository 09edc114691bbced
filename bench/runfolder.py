"""What a run keeps on disk. It needs no torch, so reports and the app open quickly."""

import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bench.data.classes import ClassPair
from bench.data.prepared import PreparedSet
from bench.errors import UserError
from bench.files import read_record, require_same, write_record
from bench.names import slug
from bench.tables import read_csv

RECORD = "run.json"
PROTOCOL = 1  # raised whenever a rule changes so that old scores and new ones cannot be compared
FLOOR, UNTOUCHED, RAW_PASTE = "real-train", "healthy", "raw-paste"  # the translation track's reference rows
NOT_OUTPUTS = FLOOR, UNTOUCHED
LOCAL_RUNS = Path("results/local")


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One model and seed, an outside method, or a reference row. Its record is written once its pictures are."""

    folder: Path
    model: str
    track: str  # harmonization, ablation, translation or reference
    seed: int | None = None
    budget: str = ""
    images_seen: int | None = None
    recipe_share: float | None = None
    train_seconds: float | None = None
    width: float | None = None
    device: str = ""
    hardware: str = ""
    trained_latency_ms: float | None = None
    notes: list[str] = field(default_factory=list)
    error: str = ""

    @classmethod
    def open(cls, folder: Path) -> "Entry | None":
        record = folder / "entry.json"
        return cls(folder=folder, **read_record(record)) if record.exists() else None

    def save(self) -> None:
        write_record(self.folder / "entry.json", {k: v for k, v in asdict(self).items() if k != "folder"})

    def scores(self, stage: str) -> dict[str, Any] | None:
        """What a scoring stage found of the whole set. It is written last, so it marks the stage as done."""
        path = self.folder / "scores" / f"{stage}.json"
        return read_record(path) if path.exists() else None

    def output(self, track: str, image: str) -> Path:
        return self.folder / ("translations" if track == "translation" else "predictions") / image

    def per_image(self, table: str) -> pd.DataFrame | None:
        path = self.folder / "scores" / f"{table}.csv"
        return read_csv(path) if path.exists() else None


@dataclass(frozen=True)
class Run:
    root: Path
    set: str  # the prepared set, relative to `root`
    drawn: bool
    settings: dict[str, Any]  # all that must be equal for two rows to be compared
    weights: dict[str, str]  # model -> where its weights come from
    remarks: list[str]  # tracks that could not run, and why

    @classmethod
    def open(cls, root: Path) -> "Run":
        if not (root / RECORD).exists():
            raise UserError(f"{root} is not a run: it has no {RECORD}. Make one with: python -m bench run")
        return cls(root, **read_record(root / RECORD))

    @classmethod
    def begin(
        cls,
        root: Path,
        data: PreparedSet,
        settings: dict[str, Any],
        weights: dict[str, str] | None = None,
        remarks: list[str] | None = None,
    ) -> "Run":
        """Start the run, or continue it if nothing that it was started with has changed."""
        settings = {"protocol": PROTOCOL, "size": data.size, "data_hash": data.hash, **settings}
        weights = weights or {}
        if (root / RECORD).exists():
            old = cls.open(root)
            require_same(root, old.settings, settings)
            require_same(root, *({f"weights of {k}": v for k, v in x.items()} for x in (old.weights, weights)))
            settings, weights = old.settings | settings, old.weights | weights
            remarks = old.remarks if remarks is None else remarks
        place = os.path.relpath(data.root.resolve(), root.resolve())
        record = {"set": place, "drawn": data.drawn, "settings": settings, "weights": weights, "remarks": remarks or []}
        write_record(root / RECORD, record)
        return cls.open(root)

    @property
    def has_set(self) -> bool:
        """Tables can be rebuilt without it, but no picture shown."""
        return (self.root / self.set / "set.json").exists()

    @cached_property
    def data(self) -> PreparedSet:
        return PreparedSet.open((self.root / self.set).resolve())

    @property
    def pair(self) -> ClassPair | None:
        source = self.settings.get("source_class")
        return ClassPair(source, self.settings["target_class"]) if source else None

    @property
    def probes(self) -> Path:
        return self.root / "probes"

    @cached_property
    def pastes(self) -> pd.DataFrame:
        """One row a paste: its `image` name, its disease, its host's `source`, `real` and `mask`, and its `donor`."""
        return read_csv(self.probes / "pastes.csv")

    def cases(self, track: str) -> pd.DataFrame:
        """A track's test inputs, with the name of each one's output in `image`."""
        if track == "translation":
            return self.pastes[self.pastes["label"] == self.settings["target_class"]]
        test = self.data.composites("test")
        return test.assign(image=[Path(name).name for name in test["composite"]])

    def entries(self) -> list[Entry]:
        patterns = "models/*/*", "ablation/*/*", "outside/*", "references/*"
        found = (Entry.open(folder) for pattern in patterns for folder in sorted(self.root.glob(pattern)))
        return [entry for entry in found if entry]

    def efficiency_file(self, model: str) -> Path:
        return self.root / "efficiency" / f"{model}.json"


def run_folder(out: str | Path | None, data: str | Path | None) -> Path:
    """The one that the user named, or else one named after the data."""
    return Path(out) if out else LOCAL_RUNS / (slug(Path(data).resolve().name) if data else "sample")


def latest_run(folder: Path = LOCAL_RUNS) -> Path | None:
    reports = [path for path in folder.glob("*/report.html") if (path.parent / RECORD).exists()]
    return max(reports, key=lambda path: path.stat().st_mtime).parent if reports else None
