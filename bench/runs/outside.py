"""`score`: a row for a method that ran elsewhere."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from bench.data.images import read_photo, upright_shape, write_image
from bench.data.layout import survey
from bench.data.masks import read_mask
from bench.data.prepared import PreparedSet
from bench.device import pick_device
from bench.errors import UserError
from bench.files import claim, fingerprint
from bench.metrics.features import Inception, network_name
from bench.names import slug, tidy
from bench.parallel import in_parallel
from bench.registry import METHODS
from bench.report.build import Report, report
from bench.runfolder import Entry, Run
from bench.runs.scoring import score_entries
from bench.seeds import derive
from models.pretrained import INCEPTION

LISTED = 10  # problems named in one message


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
    if not name or name in METHODS:
        raise UserError(f"Give the row a --name of its own. {name!r} is empty, or a built-in model's.")
    rows = list(prepared.composites("test").itertuples())
    files = _find_files(Path(predictions), [Path(row.composite).name for row in rows], prepared.size)
    inception = Inception(pick_device(device), fid_network)
    folder = out / "outside" / f"{slug(name)}-{derive(name) % 2**24:06x}"

    def copy(item: tuple[Any, Path]) -> None:
        row, file = item
        composite, mask = read_photo(prepared.root / row.composite), read_mask(prepared.root / row.mask)
        pasted = np.where(mask[..., None], read_photo(file), composite)
        write_image(folder / "predictions" / Path(row.composite).name, pasted)

    with claim(out, "run"):
        origin = {name: f"files with hash {fingerprint(files)}"}
        run = Run.begin(out, prepared, {"fid_network": network_name(fid_network)}, origin)
        if not Entry.open(folder):
            in_parallel(copy, list(zip(rows, files, strict=True)), "Reading predictions")
            Entry(folder=folder, model=name, track="harmonization", notes=["outside method"]).save()
        score_entries(run, inception)
        return report([out])


def _find_files(folder: Path, names: list[str], size: int) -> list[Path]:
    """A file for each name, in any picture format. Every problem is found before anything is written."""
    by_stem = defaultdict(list)
    for place in survey(folder):
        if place.is_picture:
            by_stem[tidy(place.path.stem)].append(place.path)

    def problem(name: str) -> str | None:
        found = by_stem.get(tidy(Path(name).stem), [])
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
        more = [f"and {len(problems) - LISTED} more"] if len(problems) > LISTED else []
        heading = f"{folder} needs one picture for each test composite, under the composite's name:"
        raise UserError("\n  ".join([heading, *problems[:LISTED], *more]))
    return [by_stem[tidy(Path(name).stem)][0] for name in names]
