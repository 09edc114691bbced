"""Pairs of a generated image and a real one of its class, in which no photo, nor a twin of it, is used twice."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.classes import ClassPair, is_healthy
from bench.data.composites import Styles, own_styles, recolour
from bench.data.images import read_photo, resize
from bench.data.originals import Originals
from bench.data.transfer import Leaf
from bench.device import pick_device
from bench.errors import UserError
from bench.generation.maker import Specimen, graft_lesions, paste_leaf, translate
from bench.runfolder import Run
from bench.seeds import stream
from bench.synthesis.graft import LesionGraft
from bench.synthesis.paste import DONOR_CANDIDATES, suitability
from bench.training.checkpoint import load_model
from bench.training.predict import Predictor


@dataclass(frozen=True)
class Picture:
    photo: np.ndarray  # at the resolution of the user's own file
    mask: np.ndarray
    label: str
    sources: list[Any]  # the rows of the leaves that it was made from


class Pairs:
    inputs: Iterator[Any]  # the leaves to generate from
    real_splits: Sequence[str]  # where to look for real photos, in order

    def __init__(self, run: Run, seed: int) -> None:
        self.run, self.rng, self.originals = run, stream(seed, "study"), Originals(run.data)
        self.entries = {entry.model: entry for entry in reversed(run.entries()) if not entry.error}
        self.used, self.predictors = set[str](), dict[str, Predictor]()

    def generate(self, model: str, row: Any) -> Picture | None:
        raise NotImplementedError

    def next(self, model: str) -> tuple[Picture, Picture] | None:
        """The generated picture and the real one, or None once the photos run out."""
        for row in (row for row in self.inputs if row.group not in self.used):
            made = self.generate(model, row)
            if made and (real := next(self.unused(self.real_splits, made.label, *made.sources), None)):
                self.used |= {source.group for source in (real, *made.sources)}
                return made, Picture(*self.originals.read(real), made.label, [real])
        return None

    def unused(self, splits: Sequence[str], label: str, *besides: Any) -> Iterator[Any]:
        """Shuffled within each split."""
        taken = self.used | {row.group for row in besides}
        for table in (self.run.data.photos(split, label) for split in splits):
            shuffled = table.sample(frac=1, random_state=self.rng)
            yield from (row for row in shuffled.itertuples() if row.group not in taken)

    def predictor(self, model: str) -> Predictor:
        if self.entries[model].seed is None:
            raise UserError(
                f"{model} was scored from outside, so it can be shown only as it was given: in the harmonization "
                "track, from a set that is at least the study's size."
            )
        if model not in self.predictors:
            self.predictors[model] = Predictor(load_model(self.entries[model].folder)[0], pick_device())
        return self.predictors[model]


class HarmonizedPairs(Pairs):
    """Test composites, harmonized. Diseased classes come first and in turn, since raters are asked about lesions."""

    real_splits = "val", "train", "test"

    def __init__(self, run: Run, seed: int, size: int) -> None:
        super().__init__(run, seed)
        self.size = size
        groups = ([label for label in run.data.labels if is_healthy(label) == healthy] for healthy in (False, True))
        turns = chain(*(zip_longest(*(self.unused(["test"], label) for label in labels)) for labels in groups))
        self.inputs = (row for turn in turns for row in turn if row)

    @cached_property
    def styles(self) -> Styles:
        return own_styles(self.run.data.root, self.run.data.all_leaves)

    def generate(self, model: str, row: Any) -> Picture | None:
        data = self.run.data
        composites = data.manifest[data.manifest["mask"] == row.mask]
        if composites.empty:
            return None
        chosen, (photo, mask) = composites.iloc[self.rng.integers(len(composites))], self.originals.read(row)
        if self.entries[model].seed is None and data.size >= self.size:
            output = read_photo(self.entries[model].output("harmonization", Path(chosen["composite"]).name))
            return Picture(np.where(mask[..., None], resize(output, *mask.shape), photo), mask, row.label, [row])
        composite: np.ndarray | None = read_photo(data.root / chosen["composite"])
        if mask.shape != (data.size, data.size):  # the same transfer again, at the photo's own size
            leaf, style = Leaf(photo, mask), chosen.get("style", "")
            composite, _ = recolour(leaf, row.source, chosen["method"], self.styles, style, self.rng)
        return None if composite is None else Picture(self.predictor(model)(composite, mask), mask, row.label, [row])


class TranslatedPairs(Pairs):
    """Healthy photos that no model was trained on, made diseased."""

    real_splits = "test", "val", "train"

    def __init__(self, run: Run, seed: int, pair: ClassPair) -> None:
        super().__init__(run, seed)
        self.target, self.inputs = pair.target, self.unused(["test", "val"], pair.source)

    def generate(self, model: str, row: Any) -> Picture | None:
        host, predictor = Specimen(*self.originals.read(row)), self.predictor(model)
        if not predictor.harmonizes and model != LesionGraft.name:
            return Picture(translate(host, predictor).photo, host.mask, self.target, [row])
        rows = islice(self.unused(["train"], self.target, row), DONOR_CANDIDATES)
        donors = [(source, Specimen(*self.originals.read(source))) for source in rows]
        for source, donor in sorted(donors, key=lambda pair: -suitability(pair[1].mask, host.mask)):
            made = paste_leaf(donor, host, predictor) if predictor.harmonizes else graft_lesions(donor, host, self.rng)
            if predictor.harmonizes or made.survived:  # a harmonizer that erases the disease is shown doing so
                return Picture(made.photo, host.mask, self.target, [row, source])
        return None
