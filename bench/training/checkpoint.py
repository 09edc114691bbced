"""Finished models, in the Hugging Face Hub's format."""

import re
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any, Self

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from bench.device import preserved_rng
from bench.errors import UserError
from bench.files import atomic, fingerprint, read_record, write_record
from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG, WEIGHTS, fetch

OUTSIDE_NET = "/"  # in front of the name of a tensor that is not part of `Method.net`


@dataclass(frozen=True, kw_only=True)
class TrainingRecord:
    """How a model was trained, as its config and its table row state it."""

    budget: str = ""
    seed: int | None = None
    steps: int = 0
    images_seen: int = 0
    recipe_share: float | None = None
    train_seconds: float = 0.0
    device: str = ""
    hardware: str = ""
    data_hash: str = ""
    source_class: str | None = None  # of a model that learned from unpaired photos
    target_class: str | None = None
    photos: list[str] | None = None  # the perceptual hash of each training photo; None if that was not recorded
    converted_from: list[str] | None = None  # the authors' files, if it was trained elsewhere, by their own code


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    model: str
    scale: Scale
    training: TrainingRecord
    variant: str = ""

    @classmethod
    def open(cls, place: str | Path) -> Self:
        """Read the config of a model, given its folder, a file in it, or its hub id."""
        folder = _locate(place)
        config, known = read_record(folder / CONFIG), {field.name for field in fields(TrainingRecord)}
        try:
            training = TrainingRecord(**{k: v for k, v in config.get("training", {}).items() if k in known})
            scale = Scale(size=config["size"], width=config["width"])
            return cls(folder, str(config["model"]), scale, training, str(config.get("variant", "")))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise UserError(f"{folder / CONFIG} is damaged: {error}") from error

    @property
    def hash(self) -> str:
        return fingerprint([self.folder / WEIGHTS])

    def load(self, method_class: type[Method]) -> Method:
        """Build the method on the CPU, in evaluation mode. The caller names the class: a config never does."""
        if method_class.name != self.model:
            raise UserError(f"The weights in {self.folder} are of {self.model}, not of {method_class.name}.")
        forms = (x for x in (method_class, *method_class.__subclasses__()) if x.name == self.model)
        method = uninitialised(next((x for x in forms if x.variant == self.variant), method_class), self.scale)
        try:
            tensors = load_file(self.folder / WEIGHTS)
            method.load_state_dict({k[1:] if k[0] == OUTSIDE_NET else f"net.{k}": v for k, v in tensors.items()})
        except (RuntimeError, SafetensorError) as error:
            cause = " ".join(str(error).split())[:300]
            raise UserError(
                f"The weights in {self.folder} are damaged or do not match its {CONFIG}: {cause}"
            ) from error
        method.full_precision |= bool(self.training.converted_from)
        return method.eval()


class _SkipInitialisation(TorchFunctionMode):
    """Leaves parameters unfilled, which spares a large network most of its loading time."""

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        tensor = args[0] if args else (kwargs or {}).get("tensor")
        if isinstance(tensor, nn.Parameter) and getattr(func, "__name__", "").endswith(("normal_", "uniform_")):
            return tensor
        return func(*args, **kwargs or {})


def uninitialised(method_class: type[Method], scale: Scale) -> Method:
    """Build a method whose every parameter is about to be loaded. Buffers that no file holds are computed as usual."""
    with preserved_rng(), _SkipInitialisation():
        return method_class(scale)


def inference_copy(method: Method) -> Method:
    """Copy the method to the CPU, without the modules that only training needs."""
    copy, state = uninitialised(type(method), method.scale), method.state_dict()
    copy.load_state_dict({key: state[key] for key in copy.state_dict()})
    copy.full_precision = method.full_precision
    return copy.eval()


def save_tensors(tensors: Mapping[str, Tensor], path: Path, metadata: dict[str, str]) -> None:
    """Write a safetensors file, in which each of several tied weights gets a copy of its own."""
    storages, separate = set(), {}
    for key, tensor in tensors.items():
        storage = tensor.untyped_storage().data_ptr()
        separate[key] = (
            tensor.clone(memory_format=torch.contiguous_format) if storage in storages else tensor.contiguous()
        )
        storages.add(storage)
    with atomic(path) as temporary:
        save_file(separate, temporary, metadata)


def save_model(folder: Path, method: Method, training: TrainingRecord) -> None:
    """Write what inference needs. The config goes last: where it exists, the model is whole."""
    state = inference_copy(method).state_dict()
    tensors = {k.removeprefix("net.") if k.startswith("net.") else OUTSIDE_NET + k: v for k, v in state.items()}
    save_tensors(tensors, folder / WEIGHTS, {"format": "pt"})
    network = {"model": method.name, "variant": type(method).variant, **asdict(method.scale)}
    write_record(folder / CONFIG, network | {"training": asdict(training)})


def _locate(place: str | Path) -> Path:
    path = Path(place).expanduser()
    if not path.exists():
        if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", str(place)) or path.parent.exists():
            raise UserError(f"There are no weights at {place}.")
        try:
            path = fetch(str(place))
        except OSError as error:
            raise UserError(f"There are no weights at {place}, here or on the Hub. {error}") from error
    if path.is_file() and path.name not in (CONFIG, WEIGHTS):
        raise UserError(f"{place} is not a model. Name a folder that holds {CONFIG} and {WEIGHTS}.")
    folder = path.parent if path.is_file() else path
    if not (folder / CONFIG).exists() and len(seeds := sorted(folder.glob(f"seed-*/{CONFIG}"))) == 1:
        folder = seeds[0].parent
    if missing := [name for name in (CONFIG, WEIGHTS) if not (folder / name).exists()]:
        raise UserError(f"{folder} holds no finished model: it has no {' and no '.join(missing)}.")
    return folder
