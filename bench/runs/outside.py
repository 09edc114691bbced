"""`score`: a row for a method that ran elsewhere."""

from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.data.files.images import read_photo, upright_shape, write_image
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import Composite, PreparedSet
from bench.data.sources.layout import list_files
from bench.device import pick_device
from bench.errors import UserError, listing
from bench.files import fingerprint
from bench.metrics.features import Inception, network_name
from bench.models.pretrained import INCEPTION
from bench.names import normalise_name, slug
from bench.outputs import output_folder
from bench.parallel import in_parallel
from bench.registry import METHODS
from bench.report.build import Report, report
from bench.runfolder import REFERENCES, Entry, Run, RunSettings
from bench.runs.scoring import score_entries
from bench.seeds import derive_seed


def score(
    data: str | Path,
    predictions: str | Path,
    name: str,
    out: str | Path,
    *,
    device: str | None = None,
    fid_network: str = INCEPTION,
) -> Report:
    """Score a folder of outputs, named as the set's test composites, and add it to the run `out` as `name`."""
    prepared, out, name = PreparedSet.open(Path(data)), Path(out), name.strip()
    if not name or name in (*METHODS, *REFERENCES):
        raise UserError(f"Give the row a --name of its own. {name!r} is empty, or a built-in model's.")
    rows = prepared.composites("test")
    files = _find_files(Path(predictions), [row.name for row in rows], prepared.size)
    inception = Inception(pick_device(device), fid_network)
    folder = out / "outside" / f"{slug(name)}-{derive_seed(name) % 2**24:06x}"

    def copy(item: tuple[Composite, Path]) -> None:
        row, file = item
        composite, mask = read_photo(prepared.root / row.composite), read_mask(prepared.root / row.mask)
        pasted = np.where(mask[..., None], read_photo(file), composite)
        write_image(folder / "predictions" / row.name, pasted)

    with output_folder(out, "run"):
        origin = {name: f"files with hash {fingerprint(files)}"}
        run = Run.begin(out, prepared, RunSettings(fid_network=network_name(fid_network)), origin)
        if not Entry.open(folder):
            in_parallel(copy, list(zip(rows, files, strict=True)), "Reading predictions")
            Entry(folder=folder, model=name, track="harmonization", notes=["outside method"]).save()
        score_entries(run, inception)
        return report([out])


def _find_files(folder: Path, names: list[str], size: int) -> list[Path]:
    """Find a file for each name, in any picture format. Every problem is found before anything is written."""
    by_stem = defaultdict(list)
    for file in list_files(folder).files:
        if file.is_picture:
            by_stem[normalise_name(file.path.stem)].append(file.path)

    def problem(name: str) -> str | None:
        found = by_stem.get(normalise_name(Path(name).stem), [])
        if len(found) != 1:
            return f"{name} is there twice: {found[0]} and {found[1]}" if found else f"{name} is missing"
        try:
            height, width = upright_shape(found[0])
            if (height, width) != (size, size):
                return f"{found[0].name} is {width}×{height}, and the set's size is {size}×{size}"
            read_photo(found[0])
        except UserError as error:
            return str(error)
        return None

    if problems := [found for found in in_parallel(problem, names, "Checking predictions") if found]:
        heading = f"{folder} needs one picture for each test composite, under the composite's name:"
        raise UserError(listing(heading, problems))
    return [by_stem[normalise_name(Path(name).stem)][0] for name in names]
