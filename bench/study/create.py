"""`study create`: real and generated images, matched by class, in which no source photo appears twice."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import chain, cycle, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.console import say, track
from bench.data.classes import is_healthy
from bench.data.composites import Styles, own_styles, recolour
from bench.data.images import read_photo, resize, write_image
from bench.data.masks import bounds, read_mask
from bench.data.originals import Originals
from bench.data.transfer import Leaf
from bench.errors import UserError, suggestion
from bench.files import claim, write_record
from bench.generation.choice import trained_in
from bench.generation.graft import LesionGraft
from bench.generation.maker import Specimen, graft_lesions, paste_leaf, translate
from bench.generation.paste import suitability
from bench.report.build import Report
from bench.runs.folder import Run
from bench.seeds import SEED, stream
from bench.study.store import RECORD, Study
from bench.training.checkpoint import load_model
from bench.training.device import pick_device
from bench.training.predict import Predictor

MIN_SIZE = 256
TRACKS = ("harmonization", "translation")
DONOR_CANDIDATES = 4

Picture = tuple[np.ndarray, np.ndarray]  # a photo and its leaf's mask


def create_study(
    run: str | Path,
    out: str | Path,
    *,
    models: Sequence[str] = (),
    track: str | None = None,
    count: int = 60,
    size: int | None = None,
    seed: int = SEED,
) -> Study:
    """`count` generated images, shared among `models`, and as many real ones. By default, the track's best model."""
    opened, out = Run.open(Path(run)), Path(out)
    size = size or max(MIN_SIZE, opened.data.size)
    if size < MIN_SIZE or count < 1:
        raise UserError(f"A study needs at least one image, of at least {MIN_SIZE} px: small ones hide flaws.")
    which, models = _choose(opened, list(dict.fromkeys(models)), track)
    with claim(out, "study"):
        if (out / RECORD).exists():
            raise UserError(f"{out} already holds a study, and perhaps its votes. Name another --out.")
        items = _write_images(_Pairs(opened, which, size, seed), models, count, out)
        if not items:
            raise UserError("There are too few photos for even one generated image and a real one of its class.")
        items.sort(key=lambda item: item["image"])
        write_record(out / RECORD, {"id": secrets.token_hex(8), "track": which, "drawn": opened.drawn, "items": items})
    pairs = len(items) // 2
    say(f"{pairs} real and {pairs} generated images at {size} px, from {', '.join(models)} ({which}).")
    if pairs < count:
        say(f"That is fewer than the {count} asked for: no more can be made without using a photo twice.", "yellow")
    return Study(out)


def _choose(run: Run, models: list[str], track: str | None) -> tuple[str, list[str]]:
    entries = {entry.model: entry for entry in run.entries() if entry.track != "reference" and not entry.error}
    if unknown := [name for name in models if name not in entries]:
        raise UserError(f"{run.root} has no finished model named {unknown[0]!r}. {suggestion(unknown[0], entries)}")
    translators = [name for name in models or entries if entries[name].track == "translation"]
    track = track or (
        "translation" if translators and (models or len(translators) == len(entries)) else "harmonization"
    )
    if track not in TRACKS:
        raise UserError(f"There is no track {track!r}. {suggestion(track, TRACKS)}")
    if track == "translation" and not run.pair:
        raise UserError(f"{run.root} has no translation track: it needs a healthy and a diseased class.")
    if track == "harmonization" and models and translators:
        raise UserError(f"{translators[0]} is not a harmonizer. Use --track translation.")
    if not models:
        ranked = Report.open(run.root).tables.get(track, pd.DataFrame(columns=["model"]))["model"]
        models = sorted((name for name in ranked if name in trained_in(run.root)), key=lambda x: x == "composite")[:1]
    if not models:
        raise UserError(f"{run.root} has no scored model in the {track} track.")
    return track, models


def _write_images(pairs: "_Pairs", models: list[str], count: int, out: Path) -> list[dict[str, Any]]:
    items: list[dict[str, Any]] = []
    for _, model in track(zip(range(count), cycle(models)), "Rendering images", count):
        if (pair := pairs.next(model)) is None:
            break
        label, sides = pair
        for truth, (picture, sources) in sides.items():
            name = f"{secrets.token_hex(8)}.png"
            write_image(out / "images" / name, _view(*picture, pairs.size))
            items.append({"image": name, "truth": truth, "model": model, "label": label, "sources": sources})
    return items


def _view(photo: np.ndarray, mask: np.ndarray, size: int) -> np.ndarray:
    """The largest square around the leaf. Real and generated images alike go through this and nothing else."""
    side = min(mask.shape)
    top, left = (
        np.clip((s.start + s.stop - side) // 2, 0, n - side) for s, n in zip(bounds(mask), mask.shape, strict=True)
    )
    return resize(photo[top : top + side, left : left + side], size)


class _Pairs:
    """Makes a generated image and finds a real one of its class, each from photos that are still unused."""

    def __init__(self, run: Run, track: str, size: int, seed: int) -> None:
        self.run, self.size, self.rng = run, size, stream(seed, "study")
        self.originals, self.used, self.predictors = Originals(run.data), set[str](), dict[str, Predictor]()
        self.target = run.pair.target if run.pair and track == "translation" else None
        if run.pair and self.target:  # hosts that no model was trained on
            self.inputs = iter(self._shuffled(("test", "val"), run.pair.source))
        else:  # diseased classes first and in turn, since raters are asked about lesions
            groups = ([x for x in run.data.labels if is_healthy(x) == healthy] for healthy in (False, True))
            turns = (zip_longest(*(self._shuffled(("test",), label) for label in labels)) for labels in groups)
            self.inputs = (row for turn in chain(*turns) for row in turn if row)

    def _shuffled(self, splits: Sequence[str], label: str) -> list[Any]:
        tables = (self.run.data.photos(split, label) for split in splits)
        return [row for table in tables for row in table.iloc[self.rng.permutation(len(table))].itertuples()]

    def _unused(self, splits: Sequence[str], label: str, *besides: Any) -> Iterator[Any]:
        taken = self.used | {row.group for row in besides}
        return (row for row in self._shuffled(splits, label) if row.group not in taken)

    def next(self, model: str) -> tuple[str, dict[str, tuple[Picture, list[str]]]] | None:
        """The class, and for each truth the picture with its source photos."""
        for row in (row for row in self.inputs if row.group not in self.used):
            make: Callable[[str, Any], tuple[Picture, list[Any]] | None]
            make, splits = (
                (self._translated, ("test", "val", "train"))
                if self.target
                else (self._harmonized, ("val", "train", "test"))
            )
            label, made = self.target or row.label, make(model, row)
            if made and (real := next(self._unused(splits, label, *made[1]), None)):
                self.used |= {x.group for x in (real, *made[1])}
                generated = made[0], [x.source for x in made[1]]
                return label, {"generated": generated, "real": (self.originals.read(real), [real.source])}
        return None

    def _predictor(self, model: str) -> Predictor:
        if model not in self.predictors:
            folders = [e.folder for e in self.run.entries() if e.model == model and e.seed is not None and not e.error]
            if not folders:
                raise UserError(
                    f"{model} was scored from outside, so it can be shown only as it was given: in the harmonization "
                    f"track, from a set of at least {self.size} px."
                )
            self.predictors[model] = Predictor(load_model(folders[0])[0], pick_device())
        return self.predictors[model]

    @cached_property
    def _styles(self) -> Styles:
        return own_styles(self.run.data.root, self.run.data.all_leaves)

    def _harmonized(self, model: str, row: Any) -> tuple[Picture, list[Any]] | None:
        data = self.run.data
        composites = data.manifest[data.manifest["mask"] == row.mask]
        if composites.empty:
            return None
        chosen = composites.iloc[self.rng.integers(len(composites))]
        photo, mask = self.originals.read(row)
        if model not in trained_in(self.run.root) and data.size >= self.size:
            folder = next(entry.folder for entry in self.run.entries() if entry.model == model)
            output = read_photo(folder / "predictions" / Path(chosen["composite"]).name)
            return (np.where(mask[..., None], resize(output, *mask.shape), photo), mask), [row]
        composite: np.ndarray | None
        if mask.shape == (data.size, data.size):
            composite, mask = read_photo(data.root / chosen["composite"]), read_mask(data.root / row.mask)
        else:  # the same transfer again, at the photo's own size
            style = chosen.get("style", "")
            composite, _ = recolour(Leaf(photo, mask), row.source, chosen["method"], self._styles, style, self.rng)
        return None if composite is None else ((self._predictor(model)(composite, mask), mask), [row])

    def _translated(self, model: str, row: Any) -> tuple[Picture, list[Any]] | None:
        host, predictor = Specimen(*self.originals.read(row)), self._predictor(model)
        if not predictor.harmonizes and model != LesionGraft.name:
            return (translate(host, predictor).photo, host.mask), [row]
        rows = (
            x for x, _ in zip(self._unused(("train",), self.target or "", row), range(DONOR_CANDIDATES), strict=False)
        )
        donors = [(x, Specimen(*self.originals.read(x))) for x in rows]
        for donor, specimen in sorted(donors, key=lambda pair: -suitability(pair[1].mask, host.mask)):
            made = (
                paste_leaf(specimen, host, predictor)
                if predictor.harmonizes
                else graft_lesions(specimen, host, self.rng)
            )
            if predictor.harmonizes or made.survived:  # a harmonizer that erases the disease is shown doing so
                return (made.photo, host.mask), [row, donor]
        return None
