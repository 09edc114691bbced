"""`score`: a row for a method that ran elsewhere."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench.data.files.images import read_photo, upright_shape, write_image
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import Composite, PreparedSet
from bench.data.sources.layout import list_files
from bench.device import pick_device
from bench.errors import UserError, listing, suggestion
from bench.files import fingerprint
from bench.metrics.features import Inception, network_name
from bench.models.pretrained import INCEPTION
from bench.names import normalise_name
from bench.outputs import output_folder
from bench.parallel import in_parallel
from bench.registry import METHODS
from bench.report.build import Report, update_report
from bench.report.marks import UNKNOWN_TRAINING
from bench.runfolder import PROTOCOL, REFERENCES, Entry, Run, RunSettings, folder_name
from bench.runs.classes import choose_classes
from bench.runs.outside_translation import choose_images, copy_images
from bench.runs.probes import make_probes
from bench.runs.scoring import score_entries

TRACKS = "harmonization", "translation"
NOTES = ["outside method", UNKNOWN_TRAINING]


def score(
    data: str | Path,
    predictions: str | Path,
    name: str,
    out: str | Path,
    *,
    track: str = "harmonization",
    source_class: str | None = None,
    target_class: str | None = None,
    healthy: Sequence[str] | None = None,
    device: str | None = None,
    fid_network: str = INCEPTION,
) -> Report:
    """Score a folder of outputs, and add it to the run `out` as `name`.

    A harmonizer's outputs are named as the set's test composites. On the translation track, any names will do; if
    they are those of the healthy test photos, each image is also compared with its photo.
    """
    prepared, out, name, track = PreparedSet.open(Path(data)), Path(out), name.strip(), track.strip().lower()
    if not name or name in (*METHODS, *REFERENCES):
        raise UserError(f"Give the row a --name of its own. {name!r} is empty, or a built-in model's.")
    if track not in TRACKS:
        raise UserError(f"There is no track named {track!r}. {suggestion(track, TRACKS)}")
    inception, settings = (
        Inception(pick_device(device), fid_network),
        RunSettings(fid_network=network_name(fid_network)),
    )
    with output_folder(out, "run"):
        if track == "translation":
            classes, remarks = choose_classes(prepared, out, source_class, target_class, healthy)
            run = Run.proposed(out, prepared, replace(settings, **classes.given()), remarks=remarks)
            run = _add_translations(run, Path(predictions), name)
        elif source_class or target_class or healthy:
            raise UserError("The classes matter only to the translation track. Add --track translation.")
        else:
            run = _add_predictions(Run.proposed(out, prepared, settings), Path(predictions), name)
        score_entries(run, inception)
        return update_report(run)


def _with_origin(run: Run, row: str, files: Sequence[Path]) -> Run:
    """Save the run with the hash of a row's files, or refuse if the row is there already, from other files."""
    return Run.proposed(
        run.root, run.data, run.settings, {row: f"files with hash {fingerprint(files)}"}, run.remarks
    ).save()


def _add_translations(run: Run, source: Path, name: str) -> Run:
    if not run.pair:
        raise UserError(run.remarks[0])
    if run.settings.protocol != PROTOCOL:
        raise UserError(f"{run.root} was made under an older protocol. First continue it with: python -m bench run")
    images, paired = choose_images(run, source)
    run = _with_origin(run, f"{name} on the translation track", images["file"].tolist())
    if not Entry.open(folder := run.root / "outside" / f"{folder_name(name)}-translation"):
        make_probes(run)
        copy_images(run, images, folder)
        notes = NOTES + ["not paired with the inputs"] * (not paired)
        Entry(folder=folder, model=name, track="translation", paired=paired, notes=notes).save()
    return run


def _add_predictions(run: Run, source: Path, name: str) -> Run:
    data, rows, folder = run.data, run.data.composites("test"), run.root / "outside" / folder_name(name)
    files = _find_files(source, [row.name for row in rows], data.size)

    def copy(item: tuple[Composite, Path]) -> None:
        row, file = item
        composite, mask = read_photo(data.root / row.composite), read_mask(data.root / row.mask)
        write_image(folder / "predictions" / row.name, np.where(mask[..., None], read_photo(file), composite))

    run = _with_origin(run, name, files)
    if not Entry.open(folder):
        in_parallel(copy, list(zip(rows, files, strict=True)), "Reading predictions")
        Entry(folder=folder, model=name, track="harmonization", notes=NOTES).save()
    return run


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
