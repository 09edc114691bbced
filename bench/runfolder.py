"""What a run keeps on disk. It needs no torch, so reports and the app open quickly."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from bench.data.prepared.dataset import PreparedSet, is_prepared
from bench.data.sources.classes import ClassPair
from bench.errors import UserError
from bench.files import read_record, require_same, write_record
from bench.names import relative_path, slug
from bench.outputs import folder_kind
from bench.seeds import derive_seed
from bench.tables import read_csv

RECORD = "run.json"
HYPERPARAMETERS = "hyperparameters.json"  # beside a checkpoint that the run trained
PROTOCOL = 2  # raised whenever a rule changes so that old scores and new ones cannot be compared
FLOOR, UNTOUCHED, RAW_PASTE = "real-train", "healthy", "raw-paste"  # the translation track's reference rows
REFERENCES = FLOOR, UNTOUCHED, RAW_PASTE
NOT_OUTPUTS = FLOOR, UNTOUCHED
EVERY_DISEASE = "all"  # as a target class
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
    software: str = ""
    trained_latency_ms: float | None = None
    paired: bool = True  # False: an outside generator's images, which were not made from our inputs
    notes: list[str] = field(default_factory=list)
    error: str = ""

    @classmethod
    def open(cls, folder: Path) -> Self | None:
        record = folder / "entry.json"
        return cls(folder=folder, **read_record(record)) if record.exists() else None

    def save(self) -> Self:
        write_record(self.folder / "entry.json", {k: v for k, v in asdict(self).items() if k != "folder"})
        return self

    def scores_file(self, record: str) -> Path:
        """Name a record of whole-set scores. It is written last, so it marks its stage of scoring as done."""
        return self.folder / "scores" / f"{record}.json"

    def scores(self, record: str) -> dict[str, Any] | None:
        return read_record(path) if (path := self.scores_file(record)).exists() else None

    def output(self, track: str, image: str) -> Path:
        return self.folder / ("translations" if track == "translation" else "predictions") / image

    def per_image(self, table: str) -> pd.DataFrame | None:
        path = self.folder / "scores" / f"{table}.csv"
        return read_csv(path) if path.exists() else None


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """All that must be equal for two rows to be compared. None leaves a setting open."""

    protocol: int | None = None
    size: int | None = None
    data_hash: str | None = None
    fid_network: str | None = None
    profile: str | None = None
    budget: str | None = None
    device: str | None = None  # only for a budget in minutes
    source_class: str | None = None  # empty unless the translation track has a single disease
    target_class: str | None = None  # empty if there is no translation track
    diseases: list[str] | None = None  # the track's, if the target class is EVERY_DISEASE
    hosts: dict[str, str | None] | None = None  # every disease of the set -> its healthy class
    ablation_steps: float | None = None
    ablation_epochs: float | None = None

    def given(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if value is not None}


@dataclass(frozen=True)
class Run:
    root: Path
    set: str  # the prepared set, relative to `root`
    synthetic: bool  # made from the built-in sample
    settings: RunSettings
    weights: dict[str, str]  # model -> where its weights come from
    remarks: list[str]  # tracks that could not run, and why

    @classmethod
    def open(cls, root: Path) -> Self:
        if not is_run(root):
            raise UserError(f"{root} is not a run: it has no {RECORD} of ours. Make one with: python -m bench run")
        record = read_record(root / RECORD)
        settings: dict[str, Any] = {key: "" if value is None else value for key, value in record["settings"].items()}
        return cls(root, record["set"], record["drawn"], RunSettings(**settings), record["weights"], record["remarks"])

    @classmethod
    def proposed(
        cls,
        root: Path,
        data: PreparedSet,
        settings: RunSettings,
        weights: dict[str, str] | None = None,
        remarks: list[str] | None = None,
    ) -> Self:
        """Return the new or continued run, unsaved. Refuses if anything that it was started with has changed."""
        settings, weights = replace(settings, size=data.size, data_hash=data.hash), weights or {}
        stored = RunSettings(protocol=PROTOCOL)
        if (root / RECORD).exists():
            old = cls.open(root)
            require_same(root, old.settings.given(), settings.given())
            require_same(root, *({f"weights of {k}": v for k, v in x.items()} for x in (old.weights, weights)))
            stored, weights, remarks = old.settings, old.weights | weights, old.remarks if remarks is None else remarks
        place = relative_path(data.root, root)
        return cls(root, place, data.synthetic, replace(stored, **settings.given()), weights, remarks or [])

    @classmethod
    def begin(cls, root: Path, data: PreparedSet, settings: RunSettings) -> Self:
        return cls.proposed(root, data, settings).save()

    def save(self) -> Self:
        record = {"set": self.set, "drawn": self.synthetic, "settings": self.settings.given()}
        write_record(self.root / RECORD, record | {"weights": self.weights, "remarks": self.remarks})
        return self

    @property
    def has_set(self) -> bool:
        """Tables can be rebuilt without it, but no picture shown."""
        return (self.root / self.set / "set.json").exists()

    @cached_property
    def data(self) -> PreparedSet:
        return PreparedSet.open((self.root / self.set).resolve())

    @property
    def pairs(self) -> list[ClassPair]:
        """The translation track's diseases, each with its healthy class."""
        source, target, hosts = self.settings.source_class, self.settings.target_class, self.settings.hosts or {}
        if source and target:
            return [ClassPair(source, target)]
        return [ClassPair(str(hosts[disease]), disease) for disease in self.settings.diseases or ()]

    @property
    def pair(self) -> ClassPair | None:
        return next(iter(self.pairs), None)

    @property
    def diseases(self) -> list[str]:
        return [pair.target for pair in self.pairs]

    @property
    def probes(self) -> Path:
        return self.root / "probes"

    @cached_property
    def pastes(self) -> pd.DataFrame:
        """One row an image to make: its `image` name, its `label`, and its host's `source`, `real` and `mask`."""
        return read_csv(self.probes / "pastes.csv")

    def cases(self, track: str) -> pd.DataFrame:
        """List a track's test inputs, with the name of each one's output in `image`."""
        if track == "translation":
            return self.pastes[self.pastes["label"].isin(self.diseases)]
        test = self.data.manifest[self.data.manifest["split"] == "test"]
        return test.assign(image=[Path(name).name for name in test["composite"]])

    def entries(self) -> list[Entry]:
        patterns = "models/*/*", "ablation/*/*", "outside/*", "references/*"
        found = (Entry.open(folder) for pattern in patterns for folder in sorted(self.root.glob(pattern)))
        return [entry for entry in found if entry]

    def checkpoints(self) -> dict[str, Path]:
        """Return the finished models' folders by name; of several seeds or diseases, the first."""
        configs = sorted(self.root.glob("models/*/*/config.json"), reverse=True)
        return {config.parents[1].name: config.parent for config in configs}

    def efficiency_file(self, model: str) -> Path:
        return self.root / "efficiency" / f"{model}.json"


def run_folder(out: str | Path | None, data: str | Path | None) -> Path:
    """Return the folder that the user named, or else one named after the data."""
    return Path(out) if out else LOCAL_RUNS / (slug(Path(data).resolve().name) if data else "sample")


def folder_name(name: str) -> str:
    """Name a folder after a class or a row, so that no two names share one."""
    return f"{slug(name)}-{derive_seed(name) % 2**24:06x}"


def is_run(folder: Path) -> bool:
    return folder_kind(folder) == "run" and (folder / RECORD).exists()


def local_runs() -> list[Run]:
    """List the finished runs below the working folder, the latest first."""
    reports = sorted(LOCAL_RUNS.glob("*/report.html"), key=lambda path: -path.stat().st_mtime)
    return [Run.open(path.parent) for path in reports if is_run(path.parent)]


def require_same_photos(root: Path, data: PreparedSet) -> None:
    """Refuse to put `run` and `utility` results for different photos in one folder, whose report shows both."""
    sets = [root / "utility" / "set", *([root / Run.open(root).set] if is_run(root) else [])]
    for other in (PreparedSet.open(folder) for folder in sets if is_prepared(folder)):
        own, theirs = ({(leaf.label, leaf.source) for leaf in x.leaves()} for x in (data, other))
        if own.isdisjoint(theirs) or other.synthetic != data.synthetic:
            raise UserError(f"{root} holds results for other photos, in {other.root}. Name another --out.")
