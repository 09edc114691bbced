"""Reads the authors' files, checks them against a layout, and writes a checkpoint."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from torch import Tensor

from bench.conversion.layouts import LAYOUTS, Layout
from bench.errors import UserError, listing, suggestion
from bench.files import fingerprint
from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG, WEIGHTS
from bench.outputs import OutputFiles, output_folder
from bench.torch_files import load_weights
from bench.training.checkpoint import TrainingRecord, save_model, uninitialised

# Old versions of PyTorch saved these for instance norms too, and the authors' loaders discard them.
STATISTICS = ".running_mean", ".running_var", ".num_batches_tracked"


def convert(
    name: str,
    files: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    source_class: str | None = None,
    target_class: str | None = None,
    overwrite: bool = False,
) -> Path:
    """Turn the files that the authors' code saved for the network `name` into a checkpoint in the folder `out`.

    A GAN's files do not say what it was trained to make, so name its classes as your photos have them.
    """
    if (name := name.strip().lower()) not in LAYOUTS:
        raise UserError(f"There is no network named {name!r} to convert. {suggestion(name, LAYOUTS)}")
    if (source_class or target_class) and LAYOUTS[name][0].method.harmonizes:
        raise UserError(f"{name} is a harmonizer, so it has no source or target class. Leave them out.")
    paths = [Path(file).expanduser() for file in ([files] if isinstance(files, str | Path) else files)]
    out, method = Path(out), load_method(name, paths)
    record = TrainingRecord(
        converted_from=[path.name for path in paths], source_class=source_class, target_class=target_class
    )
    with output_folder(out, "model"):
        outputs, source = OutputFiles(out, overwrite=overwrite), fingerprint(sorted(paths))
        outputs.check({out / WEIGHTS: source, out / CONFIG: source}, paths)
        save_model(out, method, record)
        for file in WEIGHTS, CONFIG:
            outputs.record(out / file, source)
    return out


def load_method(name: str, paths: Sequence[Path]) -> Method:
    """Build the network with the files' tensors. One that is missing, extra or of another shape is an error."""
    tensors = _read_all(paths)
    layout = min(LAYOUTS[name], key=lambda layout: sum(map(len, _mismatches(layout, tensors).values())))
    if mismatches := _mismatches(layout, tensors):
        fitting = [other for other, layouts in LAYOUTS.items() if any(not _mismatches(x, tensors) for x in layouts)]
        lines = [f"The tensors in {' and '.join(map(str, paths))} are not those of the authors' {name}."]
        lines += [listing(f"{problem}:", keys) for problem, keys in mismatches.items()]
        if fitting:
            lines.append(f"They are those of {fitting[0]}.")
        elif len(paths) != len(wanted := _files_of(name)):
            lines.append(f"For {name}, give {' and '.join(wanted)}.")
        raise UserError("\n".join(lines))
    if broken := [key for key in layout.names if not tensors[key].isfinite().all()]:
        raise UserError(listing("These tensors are not finite, so the training that saved them diverged:", broken))
    renamed = {ours: tensors[theirs].reshape(layout.shapes[ours]) for theirs, ours in layout.names.items()}
    if layout.adjust:
        layout.adjust(renamed)
    method = uninitialised(layout.method, Scale())
    method.net.load_state_dict(method.net.state_dict() | renamed)
    return method.eval()


def _files_of(name: str) -> list[str]:
    return ["the generator's file"] + ["the extractor's (net_E)"] * (name == "bargainnet")


def _mismatches(layout: Layout, tensors: Mapping[str, Tensor]) -> dict[str, list[str]]:
    """List the tensors that do not fit, under a heading for each way of not fitting."""
    expected = [*layout.names, *sorted(layout.unused)]
    shapes = {theirs: layout.shapes[ours] for theirs, ours in layout.names.items() if theirs in tensors}
    found = {
        "Missing": [key for key in expected if key not in tensors],
        "Extra": [key for key in tensors if key not in expected and not key.endswith(STATISTICS)],
        "Of another shape": [
            f"{key} is {list(tensors[key].shape)}, not {list(shape)}"
            for key, shape in shapes.items()
            if [n for n in shape if n != 1] != list(tensors[key].squeeze().shape)
        ],
    }
    return {problem: keys for problem, keys in found.items() if keys}


def _read_all(paths: Sequence[Path]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for path in paths:
        read = _read(path)
        if repeated := [key for key in read if key in tensors]:
            raise UserError(f"{path} and an earlier file both hold {repeated[0]}. Convert one network at a time.")
        tensors |= read
    return tensors


def _read(path: Path) -> dict[str, Tensor]:
    """Read a file's tensors by their dotted names, without the `module.` that training on several GPUs adds."""
    if not path.is_file():
        raise UserError(f"{path} is a folder. Name the files in it." if path.is_dir() else f"{path} does not exist.")
    try:
        saved = load_weights(path)
    except Exception as error:  # a damaged pickle can raise anything
        raise UserError(
            f"{path} is not a PyTorch file of tensors alone. It may be damaged or not fully downloaded, or it may hold "
            "a whole pickled model, which is never loaded since that could run code."
        ) from error
    if not isinstance(saved, Mapping):
        raise UserError(f"{path} holds a {type(saved).__name__}, not a state dict.")
    return {re.sub(r"\bmodule\.", "", key): x for key, x in _flatten(saved.get("state_dict", saved))}


def _flatten(saved: Mapping[object, object], prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    for key, value in saved.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, Tensor):
            yield f"{prefix}{key}", value
