"""The model that a user means by a name or a path."""

from pathlib import Path
from typing import Any

import torch

from bench.device import pick_device
from bench.errors import UserError
from bench.registry import METHODS, method_class
from bench.runfolder import latest_run
from bench.training.checkpoint import load_model
from bench.training.predict import Predictor
from models import leaftone
from models.method import Scale
from models.pretrained import CONFIG

DEFAULT = leaftone.LeafTone.name
SHIPPED = Path(leaftone.__file__).with_name("weights") / DEFAULT


def trained_in(run: Path | None) -> dict[str, Path]:
    """A run's finished models by name; of several seeds, the first."""
    configs = sorted(run.glob(f"models/*/*/{CONFIG}"), reverse=True) if run else []
    return {config.parents[1].name: config.parent for config in configs}


def choose_model(model: str | Path, device: torch.device) -> tuple[Predictor, dict[str, Any]]:
    """With its training record. A name is the shipped LeafTone, a method without weights, or the latest run's."""
    name = str(model)
    if name == DEFAULT:
        model = SHIPPED
    elif name in METHODS or not ("/" in name or Path(model).exists()):
        kind, trained = method_class(name), trained_in(latest_run())
        if kind.recipe is None:
            return Predictor(kind(Scale()), device), {}
        if name not in trained:
            raise UserError(
                f"There are no trained weights for {name}: the latest run has none. Give their folder, as in "
                f"--model RUN/models/{name}, or train them with: python -m bench run --data PHOTOS --models {name}"
            )
        model = trained[name]
    method, training = load_model(model)
    return Predictor(method, device), training


def harmonizer(model: str | Path = DEFAULT, device: str | None = None) -> Predictor:
    """A function of a photo, uint8 RGB (H, W, 3), and its bool mask (H, W), that returns the harmonized photo."""
    predictor, _ = choose_model(model, pick_device(device))
    if not predictor.harmonizes:
        raise UserError(f"{predictor.method.name} is not a harmonizer. To use it, see: python -m bench generate --help")
    return predictor
