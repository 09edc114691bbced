"""`study create`: real and generated images, matched by class, in which no source photo appears twice."""

import secrets
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import say, track
from bench.data.files.images import resize, write_image
from bench.data.files.masks import bounds
from bench.data.prepared.originals import Originals
from bench.errors import UserError, suggestion
from bench.files import atomic, write_record
from bench.outputs import output_folder
from bench.registry import MethodSpec, get_method, is_class_path
from bench.report.build import Report
from bench.report.marks import DOES_NOTHING, UNKNOWN_TRAINING
from bench.runfolder import Run
from bench.seeds import SEED
from bench.study.materials import Materials
from bench.study.pairs import HarmonizedPairs, Pairs, Picture, TranslatedPairs
from bench.study.store import RECORD, Item, Study

MIN_SIZE = 256
TRACKS = ("harmonization", "translation")


def create_study(
    run: str | Path,
    out: str | Path,
    *,
    models: Sequence[MethodSpec] = (),
    methods: Sequence[MethodSpec] = (),
    images: Mapping[str, str | Path] | None = None,
    data: str | Path | None = None,
    track: str | None = None,
    count: int = 60,
    size: int | None = None,
    seed: int = SEED,
) -> Study:
    """Make `count` generated images, shared among `models` (by default the best), and as many real ones.

    `methods` are the classes of the user's own models. `data` is the folder of the run's photos, if they have moved.
    `images` names folders of diseased images that were made elsewhere, each of which counts as a model.
    """
    opened, out = Run.open(Path(run)), Path(out)
    size = size or max(MIN_SIZE, opened.data.size)
    if size < MIN_SIZE or count < 1:
        raise UserError(f"A study needs at least one image, of at least {MIN_SIZE} px: small ones hide flaws.")
    own = {spec: get_method(spec) for spec in models if not isinstance(spec, str) or is_class_path(spec)}
    folders = {name: Path(folder) for name, folder in (images or {}).items()}
    names = list(dict.fromkeys(own[x].name if x in own else str(x) for x in models))
    which, names = _choose(opened, names, list(folders), track)
    originals = Originals(opened.data, "Name the folder that holds the run's photos with --data.", data)
    with output_folder(out, "study"):
        if (out / RECORD).exists():
            raise UserError(f"{out} already holds a study, and perhaps its votes. Name another --out.")
        classes = [*own.values(), *map(get_method, methods)]
        materials = Materials(opened, which, size, originals, classes, folders, seed)
        source = TranslatedPairs(materials, names) if which == "translation" else HarmonizedPairs(materials)
        shutil.rmtree(out / "images", ignore_errors=True)  # of an attempt that was killed
        with atomic(out / "images") as folder:
            items = sorted(_write_images(source, names, count, size, folder), key=lambda item: item.image)
            if not items:
                raise UserError("There are too few photos for even one generated image and a real one of its class.")
        write_record(
            out / RECORD,
            {"id": secrets.token_hex(8), "track": which, "drawn": opened.synthetic, "items": list(map(asdict, items))},
        )
    pairs = len(items) // 2
    say(f"{pairs} real and {pairs} generated images at {size} px, from {', '.join(names)} ({which}).")
    if folders:
        say(f"For {', '.join(folders)}, {UNKNOWN_TRAINING}, which are among the real images.", "yellow")
    if pairs < count:
        say(f"That is fewer than the {count} asked for: no more can be made without using a photo twice.", "yellow")
    return Study(out)


def _choose(run: Run, models: list[str], folders: list[str], track: str | None) -> tuple[str, list[str]]:
    entries = {entry.model: entry for entry in run.entries() if entry.track != "reference" and not entry.error}
    if unknown := [name for name in models if name not in entries]:
        raise UserError(f"{run.root} has no finished model named {unknown[0]!r}. {suggestion(unknown[0], entries)}")
    if twice := [name for name in folders if name in models]:
        raise UserError(f"{twice[0]} names both a model and a folder of images. Give the folder another name.")
    translators = folders + [name for name in models or entries if entries[name].track == "translation"]
    models = models + folders
    if track is None:
        track = "translation" if translators and (models or len(translators) == len(entries)) else "harmonization"
    if track not in TRACKS:
        raise UserError(f"There is no track {track!r}. {suggestion(track, TRACKS)}")
    if track == "translation" and not run.pair:
        raise UserError(f"{run.root} has no translation track: it needs a healthy and a diseased class.")
    if track == "harmonization" and models and translators:
        raise UserError(f"{translators[0]} is not a harmonizer. Use --track translation.")
    if not models:
        ranked = Report.open(run.root).tables.get(track, pd.DataFrame(columns=["model", "note"]))
        ranked = ranked.sort_values("note", key=lambda notes: notes.eq(DOES_NOTHING), kind="stable")
        models = [name for name in ranked["model"] if name in run.checkpoints()][:1]
    if not models:
        raise UserError(f"{run.root} has no scored model in the {track} track.")
    return track, models


def _write_images(pairs: Pairs, models: list[str], count: int, size: int, out: Path) -> list[Item]:
    items = []
    for model in track(islice(cycle(models), count), "Rendering images", count):
        if (pair := pairs.next(model)) is None:
            break
        for truth, picture in zip(("generated", "real"), pair, strict=True):
            name, sources = f"{secrets.token_hex(8)}.png", [row.source for row in picture.sources]
            write_image(out / name, _view(picture, size))
            items.append(Item(name, truth, model, picture.label, sources))
    return items


def _view(picture: Picture, size: int) -> np.ndarray:
    """Crop the largest square around the leaf. Real and generated images alike go through this and nothing else."""
    side, centre = min(picture.mask.shape), np.array([(x.start + x.stop) // 2 for x in bounds(picture.mask)])
    top, left = np.clip(centre - side // 2, 0, np.array(picture.mask.shape) - side)
    return resize(picture.photo[top : top + side, left : left + side], size)
