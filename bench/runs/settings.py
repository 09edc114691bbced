"""Records what a paper states of a run beside its results: the software, and each model's hyperparameters."""

import platform
from collections.abc import Iterable
from pathlib import Path

import torch

from bench.device import preserved_rng
from bench.files import write_record
from bench.models.method import Method
from bench.runfolder import HYPERPARAMETERS
from bench.training.checkpoint import Checkpoint
from bench.training.step import recipe_of


def software(device: torch.device) -> str:
    cuda = f", CUDA {torch.version.cuda}" if device.type == "cuda" else ""
    return f"{platform.system()}, Python {platform.python_version()}, PyTorch {torch.__version__.split('+')[0]}{cuda}"


@preserved_rng()
def write_hyperparameters(trained: Iterable[tuple[type[Method], Path]]) -> None:
    """Write them beside each checkpoint that lacks them. They are read from the method's own optimisers."""
    for method_class, folder in trained:
        if (folder / HYPERPARAMETERS).exists():
            continue
        checkpoint, recipe = Checkpoint.open(folder), recipe_of(method_class)
        optimizer, training = method_class(checkpoint.scale).start_training()[0], checkpoint.training
        group = optimizer.param_groups[0]
        record = {
            "optimizer": type(optimizer).__name__.lstrip("_"),
            "learning_rate": float(group["lr"]),
            "beta1": group.get("betas", [None])[0],
            "batch": recipe.batch,
            "steps": training.steps,
            "epochs": recipe.epochs * (training.recipe_share or 0) or None,
        }
        write_record(folder / HYPERPARAMETERS, record)
