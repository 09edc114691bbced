"""The model that a user means by a name, a class or a path, and the synthesizer that goes with it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Self

import torch

from bench.data.prepared.dataset import is_prepared
from bench.data.prepared.originals import Originals
from bench.device import pick_device, preserved_rng
from bench.errors import UserError, listing, suggestion
from bench.models import leaftone
from bench.models.method import Method, Scale
from bench.registry import MethodSpec, all_methods, get_method, is_class_path
from bench.runfolder import Run, local_runs
from bench.synthesis.leaves import TrainingLeaves
from bench.synthesis.mix import AutoMix, Mix
from bench.synthesis.paste import LeafPaste
from bench.synthesis.synthesizer import Synthesizer
from bench.synthesis.translation import Translation
from bench.training.checkpoint import Checkpoint, TrainingRecord
from bench.training.predict import Predictor

DEFAULT = leaftone.LeafTone.name
SHIPPED = Path(leaftone.__file__).with_name("weights") / DEFAULT
DEFAULT_MODE = AutoMix.mode
COMPARED_PHOTOS = 5  # of a run's training photos, to tell whether it was made from some data

type ModelSpec = MethodSpec | Path


def modes() -> dict[str, type[Synthesizer]]:
    listed = [method for method in all_methods().values() if issubclass(method, Synthesizer)]
    listed += [Mix, LeafPaste]
    return {method.mode or method.name: method for method in listed}


@dataclass(frozen=True)
class LoadedModel:
    predictor: Predictor
    training: TrainingRecord = field(default_factory=TrainingRecord)
    checkpoint: Checkpoint | None = None

    @classmethod
    def load(cls, checkpoint: Checkpoint, device: torch.device, own: Sequence[MethodSpec] = ()) -> Self:
        if checkpoint.model not in (methods := all_methods(own)):
            raise UserError(
                f"The weights in {checkpoint.folder} are of {checkpoint.model!r}, which is not a built-in method. "
                "Name its class too, as in: --method mine.py:MyMethod"
            )
        return cls(Predictor(checkpoint.load(methods[checkpoint.model]), device), checkpoint.training, checkpoint)

    @property
    def method(self) -> Method:
        return self.predictor.method

    @property
    def identity(self) -> str:
        has_weights = self.checkpoint and self.method.state_dict()
        return self.method.name + (f" with weights {self.checkpoint.hash}" if self.checkpoint and has_weights else "")

    @property
    def is_shipped(self) -> bool:
        return self.checkpoint is not None and self.checkpoint.folder == SHIPPED

    @property
    def seen(self) -> list[str]:
        """The photos that may not be tested on. The shipped LeafTone's are exempt: it learned only their light."""
        return [] if self.is_shipped else self.training.photos or []

    def describe(self) -> str:
        place = self.checkpoint.folder if self.checkpoint else None
        origin = ", as shipped" if self.is_shipped else f", from {place}" if place else ""
        unknown = place and self.method.recipe and self.training.photos is None
        return f"Model: {self.identity}{origin}" + ". It is unknown which photos it was trained on" * bool(unknown)

    def synthesizer_class(self, mode: str | None = None) -> type[Synthesizer]:
        """Decide how this model makes a diseased image. Only a harmonizer leaves the user a choice."""
        if self.method.harmonizes:
            if (mode := mode or LeafPaste.name) not in modes():
                raise UserError(f"There is no mode {mode!r}. {suggestion(mode, modes())}")
            return modes()[mode]
        own = type(self.method) if isinstance(self.method, Synthesizer) else Translation
        if mode and modes().get(mode) is not own:
            raise UserError(
                f"--mode {mode} does not apply to {self.method.name}, which is no harmonizer. Leave it out."
            )
        return own

    def mode_or_default(self, mode: str | None) -> str | None:
        """Fill in `generate`'s default mode, which holds as long as the user names no model either."""
        return mode or (DEFAULT_MODE if self.is_shipped else None)

    def synthesizer(self, leaves: TrainingLeaves, mode: str | None = None) -> Synthesizer:
        """Fit a new synthesizer. One that is itself the model harmonizes with the shipped LeafTone."""
        synthesizer_class, network = self.synthesizer_class(mode), self.predictor
        if isinstance(self.method, Synthesizer):
            network = shipped(network.device).predictor
        if synthesizer_class.needs_healthy and not leaves.healthy:
            raise UserError(f"{leaves.label}: {synthesizer_class.obstacle(leaves)}.")
        synthesizer = synthesizer_class(Scale(), network)
        synthesizer.fit(leaves)
        return synthesizer


@cache
def shipped(device: torch.device) -> LoadedModel:
    return LoadedModel.load(Checkpoint.open(SHIPPED), device)


def choose_model(
    model: ModelSpec, device: torch.device, own: Sequence[MethodSpec] = (), data: str | Path | None = None
) -> LoadedModel:
    """Load a folder or hub id, whose class may be one of the user's `own`; or else take a method by its name or class.

    A name is the shipped LeafTone, a method without weights, or weights that a local run trained on `data`.
    """
    text = str(model) if isinstance(model, str | Path) else ""
    if text == DEFAULT:
        return shipped(device)
    if text and text not in all_methods() and not is_class_path(text) and ("/" in text or Path(text).exists()):
        return LoadedModel.load(Checkpoint.open(text), device, own)
    method_class = all_methods(own).get(text) or get_method(text if isinstance(model, Path) else model)
    if method_class.recipe:
        return LoadedModel.load(Checkpoint.open(_trained_on(data, method_class.name)), device, [method_class])
    with preserved_rng():
        return LoadedModel(Predictor(method_class(Scale()), device))


def _trained_on(data: str | Path | None, name: str) -> Path:
    trained = [(run, folder) for run in local_runs() if (folder := run.checkpoints().get(name))]
    for run, folder in trained:
        if data and _was_made_from(run, data):
            return folder
    problem = f"There are no trained weights for {name}{' on these photos' if data else ''}. Give their folder, as in "
    problem += f"--model RUN/models/{name}, or train them with: python -m bench run --data PHOTOS --models {name}"
    others = listing("\nThese local runs have some:", [str(folder) for _, folder in trained])
    raise UserError(problem + others * bool(trained))


def _was_made_from(run: Run, data: str | Path) -> bool:
    with suppress(UserError):
        if is_prepared(Path(data)):
            return run.data.root == Path(data).resolve() and run.data.hash == run.settings.data_hash
        originals, leaves = Originals(run.data, "", data), run.data.leaves("train")
        originals.require(leaves)
        return all(map(originals.specimen, leaves[:: max(1, len(leaves) // COMPARED_PHOTOS)]))
    return False


def harmonizer(model: ModelSpec = DEFAULT, device: str | None = None, method: MethodSpec | None = None) -> Predictor:
    """Return a function of a photo and its mask (paths, PIL images or arrays) that harmonizes it to uint8 RGB."""
    return choose_harmonizer(model, device, method).predictor


def choose_harmonizer(model: ModelSpec, device: str | None, method: MethodSpec | None) -> LoadedModel:
    chosen = choose_model(model, pick_device(device), [method] if method else [])
    if not chosen.method.harmonizes:
        raise UserError(f"{chosen.method.name} is not a harmonizer. To use it, see: python -m bench generate --help")
    return chosen
