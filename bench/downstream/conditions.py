"""What each condition adds to a draw of K real photos. All that makes it learns from that draw alone."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.data.classes import ClassPair, healthy_for, is_healthy
from bench.data.composites import make_composites, own_styles
from bench.data.images import resize, write_image
from bench.data.prepared import PreparedSet
from bench.device import threads_as_workers
from bench.downstream.summary import ALL_REAL, REAL
from bench.generation.choice import DEFAULT
from bench.generation.generator import Generator
from bench.parallel import in_parallel
from bench.registry import method_class
from bench.seeds import stream
from bench.synthesis.graft import LesionGraft
from bench.tables import write_csv
from bench.training.budget import Budget
from bench.training.feed import Feed
from bench.training.loop import train
from bench.training.predict import Predictor
from models.method import Scale

RAW_PASTE, GENERATED = "raw-paste", "generated"
IMAGES_PER_CLASS = 400


def draw_leaves(data: PreparedSet, k: int, seed: int) -> pd.DataFrame:
    """Every healthy training photo, and K of each disease. A larger K holds the photos of a smaller one."""
    photos, chosen = data.photos("train"), []
    for label, rows in photos.groupby("label"):
        sources = list(rows["source"])
        chosen += sources if is_healthy(label) else list(stream(seed, label).permutation(sources)[:k])
    return data.leaves("train").pipe(lambda leaves: leaves[leaves["source"].isin(chosen)])


class Draw:
    """One draw's photos, and the generators that are trained on them. `scratch` is an empty folder."""

    def __init__(
        self, data: PreparedSet, leaves: pd.DataFrame, seed: int, budget: Budget, scratch: Path, device: torch.device
    ) -> None:
        self.data, self.leaves, self.seed, self.budget = data, leaves, seed, budget
        self.scratch, self.device = scratch, device
        self.models: dict[tuple[str, ClassPair | None], Predictor] = {}

    @cached_property
    def own_set(self) -> PreparedSet:
        """A prepared set of these photos only, down to the references of its composites."""
        size = min(self.data.size, 256 if self.device.type == "cuda" else 128)
        for leaf in self.leaves.itertuples():
            for name, pixels in zip((leaf.real, leaf.mask), self.data.read(leaf), strict=True):
                write_image(self.scratch / name, resize(pixels, size))
        write_csv(self.scratch / "leaves.csv", self.leaves)
        manifest, _ = make_composites(self.scratch, self.leaves, own_styles(self.scratch, self.leaves))
        write_csv(self.scratch / "manifest.csv", manifest)
        return replace(self.data, root=self.scratch, size=size)

    def _model(self, name: str, pair: ClassPair | None = None) -> Predictor:
        if (name, pair) not in self.models:
            kind = method_class(name)
            if kind.recipe is None:
                method = kind(Scale())
            else:
                feed = Feed(self.own_set, self.device, pair)
                method, _ = train(kind, Scale(size=self.own_set.size), feed, self.budget, self.seed)
            self.models[name, pair] = Predictor(method, self.device)
        return self.models[name, pair]

    def _generators(self, condition: str) -> list[Generator]:
        mode, name = {
            GENERATED: ("mix", DEFAULT),
            RAW_PASTE: ("leaf", "composite"),
            LesionGraft.name: ("lesion", "composite"),
        }.get(condition, ("leaf", condition))
        pairs: list[ClassPair | None] = [None]
        if method_class(name).track == "translation":  # a GAN for each disease
            labels = sorted(self.leaves["label"].unique())
            pairs = [ClassPair(host, x) for x in labels if not is_healthy(x) and (host := healthy_for(x, labels))]
        return [Generator(self.leaves, self.data.read, mode, self._model(name, pair), pair) for pair in pairs]

    def images(self, condition: str, size: int, count: int = IMAGES_PER_CLASS) -> dict[str, list[np.ndarray]]:
        """By class, at the classifier's size."""
        if condition in (REAL, ALL_REAL):
            return {}

        def work(task: tuple[Generator, str, int]) -> np.ndarray | None:
            generator, label, number = task
            result = generator.make(label, self.seed, label, number)
            return resize(result.made.photo, size) if result else None

        tasks = [(g, label, n) for g in self._generators(condition) for label in g.hosts for n in range(count)]
        images: dict[str, list[np.ndarray]] = {}
        with threads_as_workers():
            for (_, label, _), photo in zip(tasks, in_parallel(work, tasks, f"Making {condition}"), strict=True):
                if photo is not None:
                    images.setdefault(label, []).append(photo)
        return images
