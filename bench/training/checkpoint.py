"""Finished models in the Hugging Face Hub's format, and the state that a stopped training resumes from."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import HFValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.optim import Optimizer

from bench.errors import UserError
from bench.files import FORMAT, atomic, read_record, write_record
from bench.registry import method_class
from models.method import Method, Scale
from models.pretrained import CONFIG, WEIGHTS, fetch

STATE = "state.safetensors"


@dataclass
class Progress:
    steps: int = 0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)  # mean losses, a row every so often


def _save(tensors: dict[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    with atomic(path) as temporary:
        save_file({key: value.contiguous() for key, value in tensors.items()}, temporary, metadata)


def save_model(method: Method, folder: Path, training: dict[str, Any]) -> None:
    """The inference network. The config goes last: where it exists, the model is whole."""
    _save(method.net.state_dict(), folder / WEIGHTS, {"format": "pt"})
    write_record(folder / CONFIG, {"model": method.name, **asdict(method.scale), "training": training})


def locate(place: str | Path) -> Path:
    """The folder of a model, given that folder, a file in it, or a hub id."""
    path = Path(place).expanduser()
    if not path.exists():
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(place)) or path.parent.exists():
            raise UserError(f"There are no weights at {place}.")
        try:
            path = fetch(str(place))
        except (OSError, HFValidationError) as error:
            raise UserError(f"There are no weights at {place}, here or on the Hub: {error}") from error
    if path.is_file() and path.name not in (CONFIG, WEIGHTS):
        raise UserError(f"{place} is not a model. Name a folder that holds {CONFIG} and {WEIGHTS}.")
    folder = path.parent if path.is_file() else path
    if not (folder / CONFIG).exists() and len(seeds := sorted(folder.glob(f"seed-*/{CONFIG}"))) == 1:
        folder = seeds[0].parent
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).exists()]:
        raise UserError(f"{folder} holds no finished model: it has no {' and no '.join(missing)}.")
    return folder


def load_model(place: str | Path) -> tuple[Method, dict[str, Any]]:
    """The method on the CPU, in evaluation mode, and the record of its training."""
    folder = locate(place)
    config = read_record(folder / CONFIG)
    try:
        with torch.device("meta"):  # every tensor must come from the file, so none can stay random
            method = method_class(config["model"])(Scale(size=config["size"], width=config["width"]))
        method.net.load_state_dict(load_file(folder / WEIGHTS), assign=True)
    except (KeyError, ValueError, RuntimeError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:300]
        raise UserError(f"The weights in {folder} are damaged or do not match its {CONFIG}: {cause}") from error
    return method.float().eval(), config.get("training", {})


def save_state(folder: Path, method: Method, optimizers: list[Optimizer], progress: Progress) -> None:
    tensors = {f"model/{key}": value for key, value in method.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{key}": value for key, value in state.items()}
    _save(tensors, folder / STATE, {"version": str(FORMAT), "progress": json.dumps(asdict(progress))})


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
            like = tensors[name] if key == "step" else parameters[int(index)]
            state.setdefault(int(index), {})[key] = torch.empty_like(like).copy_(tensors[name])
        optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
    return progress
