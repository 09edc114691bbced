"""Reads the files of `torch.save`, without running any code that they hold.

`weights_only=True` refuses the format from before PyTorch 1.6, in which many published weights were saved. That format
is a row of pickles and then each storage's bytes, and is read here, with plain records in place of PyTorch's objects.
"""

import pickle
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import torch

LEGACY_START = pickle.dumps(torch.serialization.MAGIC_NUMBER, protocol=2)
DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def load_weights(path: Path) -> Any:
    """Load tensors, or nested dicts of them, onto the CPU. Any other class in the file is an error."""
    with path.open("rb") as file:
        if file.read(len(LEGACY_START)) == LEGACY_START:
            return _load_legacy(file)
    return torch.load(path, map_location="cpu", weights_only=True)


class _View(NamedTuple):
    storage: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: BinaryIO, dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="utf-8")  # for the names that Python 2 saved
        self.dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *_: tensor
            case "torch" | "torch.cuda", _ if name in DTYPES:
                return name
        raise pickle.UnpicklingError(f"{module}.{name} is not a tensor")

    def persistent_load(self, saved: Any) -> str:
        match saved:
            case "storage", str(kind), str(key), _, _, None:
                self.dtypes[key] = DTYPES[kind]
                return key
        raise pickle.UnpicklingError("it holds something other than whole storages")


def _load_legacy(file: BinaryIO) -> Any:
    dtypes, storages = dict[str, torch.dtype](), {}
    _version, _system, saved, keys = (_Unpickler(file, dtypes).load() for _ in range(4))
    for key in keys:
        count = int.from_bytes(file.read(8), "little")
        content = bytearray(file.read(count * dtypes[key].itemsize))
        storages[key] = torch.frombuffer(content, dtype=dtypes[key], count=count) if count else torch.empty(0)

    def with_tensors(value: Any) -> Any:
        if isinstance(value, _View):
            return storages[value.storage].as_strided(value.size, value.stride, value.offset)
        return {key: with_tensors(x) for key, x in value.items()} if isinstance(value, Mapping) else value

    return with_tensors(saved)
