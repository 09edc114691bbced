"""One classifier, trained under one condition on one draw of photos, and its predictions."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression

from bench.console import track
from bench.data.files.images import read_photo, resize
from bench.data.prepared.dataset import Leaf, PreparedSet
from bench.device import preserved_rng, to_device
from bench.downstream.classifier import GENERATED_SHARE, Classifier, Pool, fine_tune
from bench.journal import Journal
from bench.parallel import chunked, parallel_map

FINE_TUNED, FROZEN = "fine-tuned", "frozen"
HELD_OUT = "val", "test"
PROBE_PENALTY = 0.01  # the strength of the probe's regularisation, on unit features


@dataclass(frozen=True, kw_only=True)
class Setting:
    """All that two conditions must share to be compared, but for K."""

    network: str
    tuning: str
    steps: int
    size: int


@dataclass(frozen=True, kw_only=True)
class Trial:
    setting: Setting
    condition: str
    k: int | None  # None: every real photo
    seed: int
    real_photos: int = 0
    generated_images: int = 0
    outside: bool = False  # the images were made elsewhere
    device: str = ""
    hardware: str = ""
    predictions: dict[str, list[int]] = field(default_factory=dict)  # each held-out photo's class, by split

    @property
    def key(self) -> str:
        return " ".join(map(str, (*asdict(self.setting).values(), self.condition, self.k, self.seed)))


class Trials:
    """Those that are finished, in a journal."""

    def __init__(self, path: Path) -> None:
        self.journal = Journal(path, "key")

    def __contains__(self, trial: Trial) -> bool:
        return trial.key in self.journal.items

    def add(self, trial: Trial) -> None:
        self.journal.add({"key": trial.key, "trial": asdict(trial)})

    def all(self) -> list[Trial]:
        records = [item["trial"] for item in self.journal.items.values()]
        return [Trial(**record | {"setting": Setting(**record["setting"])}) for record in records]


class Trainer:
    """Fine-tunes a fresh classifier for each trial or, if the setting is frozen, fits a probe on one's features."""

    def __init__(self, data: PreparedSet, setting: Setting, device: torch.device) -> None:
        self.data, self.setting, self.device = data, setting, device
        self.model: Classifier | None = None  # the last one
        self.features: dict[str, np.ndarray] = {}  # of real photos, by file

    def _photos(self, leaves: Sequence[Leaf]) -> list[np.ndarray]:
        return list(parallel_map(lambda x: resize(read_photo(self.data.root / x.real), self.setting.size), leaves))

    def _fresh_model(self) -> Classifier:
        return to_device(Classifier(self.setting.network, self.data.labels, self.setting.size), self.device)

    @preserved_rng()
    def __call__(self, real: Sequence[Leaf], generated: Sequence[Pool], seed: int) -> dict[str, list[int]]:
        """Train on the real photos and each class's generated images, and predict the held-out photos."""
        classes = [[leaf for leaf in real if leaf.label == label] for label in self.data.labels]
        splits = {split: photos for split in HELD_OUT if (photos := self.data.photos(split))}
        if self.setting.tuning == FROZEN:
            probe = self._probe(classes, generated)
            return {split: probe.predict(self._features(photos)).tolist() for split, photos in splits.items()}
        torch.manual_seed(seed)
        self.model = self._fresh_model()
        fine_tune(self.model, list(map(self._photos, classes)), generated, self.setting.steps, seed, self.device)
        return {split: self.model.infer(self._photos(photos)).argmax(1).tolist() for split, photos in splits.items()}

    def _embed(self, photos: Pool) -> np.ndarray:
        self.model = self.model or self._fresh_model()
        return self.model.infer(photos, features=True)

    def _features(self, leaves: Sequence[Leaf]) -> np.ndarray:
        chunks = chunked([leaf for leaf in leaves if leaf.real not in self.features], 32)
        for chunk in track(chunks, "Computing features", len(chunks)):
            self.features |= zip((leaf.real for leaf in chunk), self._embed(self._photos(chunk)), strict=True)
        return np.stack([self.features[leaf.real] for leaf in leaves])

    def _probe(self, real: Sequence[Sequence[Leaf]], generated: Sequence[Pool]) -> LogisticRegression:
        """Fit with the weights that fine-tuning samples by: classes alike, and a fixed share for generated images."""
        features, labels, weights = [], list[int](), list[float]()
        for label, (leaves, pool) in enumerate(zip(real, generated, strict=True)):
            parts = [(self._features(leaves), 1 - GENERATED_SHARE * bool(pool))]
            for rows, share in [*parts, *([(self._embed(pool), GENERATED_SHARE)] if pool else [])]:
                features.append(rows)
                labels += [label] * len(rows)
                weights += [share / len(rows)] * len(rows)
        scale = np.mean(list(map(len, real)))
        return LogisticRegression(alpha=PROBE_PENALTY, max_iter=1000).fit(
            np.concatenate(features), labels, scale * np.array(weights)
        )
