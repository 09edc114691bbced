"""The state that a stopped training resumes from."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.optim import Optimizer

from bench.errors import UserError
from bench.files import FORMAT
from bench.models.method import Method
from bench.training.checkpoint import save_tensors

STATE = "state.safetensors"


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)  # mean losses, a row every so often


def save_state(folder: Path, method: Method, optimizers: list[Optimizer], progress: Progress) -> None:
    tensors = {f"model/{key}": value for key, value in method.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{k}": torch.as_tensor(v) for k, v in state.items() if v is not None}
    save_tensors(tensors, folder / STATE, {"version": str(FORMAT), "progress": json.dumps(asdict(progress))})


def saved_progress(folder: Path) -> Progress:
    if not (folder / STATE).exists():
        return Progress()
    try:
        with safe_open(folder / STATE, "pt") as file:
            return Progress(**json.loads(file.metadata()["progress"]))
    except SafetensorError as error:
        raise UserError(f"{folder / STATE} is damaged ({error}). Delete it to train this model anew.") from error


def load_state(folder: Path, method: Method, optimizers: list[Optimizer]) -> Progress:
    """Restore what `save_state` wrote, if it wrote anything."""
    progress = saved_progress(folder)
    if not progress.steps:
        return progress
    tensors = load_file(folder / STATE)
    method.load_state_dict({key[6:]: value for key, value in tensors.items() if key.startswith("model/")})
    for number, optimizer in enumerate(optimizers):
        parameters = [p for group in optimizer.param_groups for p in group["params"]]
        state: dict[int, dict[str, Tensor]] = {}
        for name in (name for name in tensors if name.startswith(f"{number}/")):
            _, index, key = name.split("/")
            # Fused optimisers walk raw memory, so a moment must be laid out as its parameter is.
            saved, parameter = tensors[name], parameters[int(index)]
            like = parameter if key != "step" and saved.shape == parameter.shape else saved
            state.setdefault(int(index), {})[key] = torch.empty_like(like).copy_(saved)
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return progress
