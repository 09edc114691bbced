"""What each condition adds to a draw of K real photos. All that makes it learns from that draw alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.baselines.composite import Composite
from bench.data.composites.recolour import make_composites, own_styles
from bench.data.files.images import resize, write_image
from bench.data.prepared.dataset import Leaf, PreparedSet
from bench.data.sources.classes import ClassPair, Hosts
from bench.device import threads_as_workers
from bench.downstream.outside import OutsideImages
from bench.downstream.summary import ALL_REAL, GENERATED, REAL
from bench.generation.choice import DEFAULT_MODE, LoadedModel, shipped
from bench.generation.plan import Plan, Task, diseases_of
from bench.models.method import Method, Scale
from bench.parallel import in_parallel
from bench.registry import MethodSpec, get_method
from bench.runfolder import RAW_PASTE
from bench.seeds import seeded_rng
from bench.synthesis.cutout import CopyPaste
from bench.synthesis.leaves import TrainingLeaves, by_class
from bench.tables import write_csv
from bench.training.budget import Budget
from bench.training.data import TrainingData
from bench.training.loop import train
from bench.training.predict import Predictor


@dataclass(frozen=True)
class Condition:
    name: str
    method: type[Method] | None = None  # None, with a mode: the shipped LeafTone
    mode: str | None = None
    outside: OutsideImages | None = None

    @property
    def generates(self) -> bool:
        return bool(self.method or self.mode)


def conditions_of(
    generators: Sequence[MethodSpec], *, raw_paste: bool, copy_paste: bool, all_real: bool
) -> list[Condition]:
    methods: list[type[Method]] = [*[CopyPaste] * copy_paste, *map(get_method, generators)]
    conditions = [
        Condition(REAL),
        *[Condition(RAW_PASTE, Composite)] * raw_paste,
        *(Condition(x.name, x) for x in methods),
    ]
    return [*dict.fromkeys(conditions), Condition(GENERATED, mode=DEFAULT_MODE), *[Condition(ALL_REAL)] * all_real]


def draw_leaves(data: PreparedSet, hosts: Hosts, k: int, seed: int) -> list[Leaf]:
    """Take every healthy training photo, and K of each disease. A larger K holds the photos of a smaller one."""
    chosen = set()
    for label in data.labels:
        sources = [photo.source for photo in data.photos("train", label)]
        chosen |= set(sources if label in hosts.healthy else seeded_rng(seed, label).permutation(sources)[:k])
    return [leaf for leaf in data.leaves("train") if leaf.source in chosen]


@dataclass
class Draw:
    """One draw's photos, and the generators that are trained on them. `scratch` is an empty folder."""

    data: PreparedSet
    hosts: Hosts
    leaves: Sequence[Leaf]
    seed: int
    budget: Budget
    scratch: Path
    device: torch.device

    @cached_property
    def own_set(self) -> PreparedSet:
        """A prepared set of these photos only, down to the references of its composites."""
        size, table = min(self.data.size, 256 if self.device.type == "cuda" else 128), pd.DataFrame(self.leaves)
        for leaf in self.leaves:
            for name, pixels in zip((leaf.real, leaf.mask), self.data.read(leaf), strict=True):
                write_image(self.scratch / name, resize(pixels, size))
        write_csv(self.scratch / "leaves.csv", table)
        write_csv(
            self.scratch / "manifest.csv", make_composites(self.scratch, table, own_styles(self.scratch, table))[0]
        )
        return replace(self.data, root=self.scratch, size=size)

    @cached_property
    def diseases(self) -> list[TrainingLeaves]:
        return diseases_of(by_class(self.leaves, self.data.specimen), shipped(self.device), self.hosts)

    def _trained(self, method_class: type[Method] | None, pair: ClassPair | None = None) -> LoadedModel:
        if method_class is None:
            return shipped(self.device)
        if method_class.recipe is None:
            return LoadedModel(Predictor(method_class(Scale()), self.device))
        data = TrainingData(self.own_set, self.device, pair)
        method, _ = train(method_class, Scale(size=self.own_set.size), data, self.budget, self.seed)
        return LoadedModel(Predictor(method, self.device))

    def _plans(self, condition: Condition) -> list[Plan]:
        if not (method := condition.method) or method.harmonizes or not method.recipe:
            return [Plan(self.diseases, self._trained(method), condition.mode)]
        pairs = {x: ClassPair(x.host_label, x.label) for x in self.diseases if x.host_label}  # a GAN for each
        return [Plan([leaves], self._trained(method, pair), None) for leaves, pair in pairs.items()]

    def images(self, condition: Condition, size: int, count: int) -> dict[str, list[np.ndarray]]:
        """Make `count` images of each disease, and as many healthy controls, at the classifier's size."""

        def work(job: tuple[Plan, Task]) -> np.ndarray | None:
            made = job[0].generate(job[1], self.seed)
            return resize(made.photo, size) if made else None

        if condition.outside:
            return condition.outside.sample(size, count, self.seed)
        plans = self._plans(condition) if condition.generates else []
        jobs = [(plan, task) for plan in plans for task in plan.tasks(count * len(plan.synthesizers), balanced=True)]
        images: dict[str, list[np.ndarray]] = {}
        with threads_as_workers():
            for (_, task), photo in zip(jobs, in_parallel(work, jobs, f"Making {condition.name}"), strict=True):
                if photo is not None:
                    images.setdefault(task.label, []).append(photo)
        return images
