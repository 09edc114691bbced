"""`generate`: new labelled images from a user's photos."""

from pathlib import Path
from typing import Any

import pandas as pd

from bench.console import say, track
from bench.data.classes import ClassPair
from bench.data.originals import Originals
from bench.data.prepare import describe, open_or_prepare
from bench.device import pick_device, threads_as_workers
from bench.errors import UserError
from bench.files import claim, keep_settings, sweep
from bench.generation.choice import DEFAULT, choose_model
from bench.generation.export import write_indexes, write_one
from bench.generation.generator import Generator
from bench.generation.maker import check_mode
from bench.journal import Journal
from bench.parallel import ahead
from bench.seeds import SEED
from bench.synthesis.graft import LesionGraft
from bench.tables import write_csv

RECORD = "images.json"
INDEX_SIZE = 64  # the set serves only to split the photos; images are made from the originals
MAX_COUNT = 10**6


def generate(
    data: str | Path,
    count: int,
    out: str | Path,
    *,
    mode: str | None = None,
    model: str | Path = DEFAULT,
    seed: int = SEED,
    jpeg: bool = False,
    limit: int | None = None,
    masks: str | Path | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Write `count` images, at their hosts' resolution, and return their manifest. Calling it again continues.

    `mode` is `lesion`, `leaf` or `mix`. By default it is `mix`, or `leaf` if a harmonizer is named.
    """
    if not 0 < count <= MAX_COUNT:
        raise UserError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    out, on = Path(out), pick_device(device)
    if str(model) == LesionGraft.name:
        mode, model = mode or "lesion", DEFAULT
    mode = check_mode(mode or ("mix" if str(model) == DEFAULT else "leaf"))
    predictor, training = choose_model(model, on)
    pair = None if predictor.harmonizes else ClassPair(training["source_class"], training["target_class"])

    with claim(out, "images"):
        prepared = open_or_prepare(
            data, out / ".set", size=None, limit=limit, masks=masks, default_size=INDEX_SIZE, composites=False
        )
        describe(prepared)
        weights = sum(float(p.double().sum()) for p in predictor.method.parameters())
        settings = {"data_hash": prepared.hash, "mode": mode, "seed": seed, "jpeg": jpeg}
        settings["model"] = f"{predictor.method.name}, whose weights sum to {weights:.3g}"
        keep_settings(out, RECORD, settings)
        write_csv(out / "split.csv", prepared.all_leaves.drop_duplicates("source")[["source", "label", "split"]])
        generator = Generator(prepared.leaves("train"), Originals(prepared).read, mode, predictor, pair)
        return fill(out, generator, count, seed, ".jpg" if jpeg else ".png")


def fill(out: Path, generator: Generator, count: int, seed: int, suffix: str = ".png") -> pd.DataFrame:
    """Make the images that `out` lacks, then list them all."""
    journal, classes = Journal(out / ".made.jsonl", "number"), sorted(generator.hosts)

    def work(task: tuple[int, str]) -> dict[str, Any] | None:
        number, label = task
        if (result := generator.make(label, seed, number)) is None:
            return None
        model = LesionGraft.name if result.made.mode == "lesion" else generator.model.method.name
        sources = {"model": model, "host": result.host, "donor": result.donor, "dropped": result.dropped}
        return write_one(out, result.made, label, classes, number, suffix) | sources

    for folder in out.glob("[!.]*/*/"):
        sweep(folder)
    done = {number for number, item in journal.items.items() if (out / item["image"]).exists()}
    tasks = [task for task in enumerate(generator.labels(count), 1) if task[0] not in done]
    with threads_as_workers():
        for item in filter(None, track(ahead(work, tasks), "Generating", len(tasks))):
            journal.add(item)
    items = [journal.items[number] for number in sorted(journal.items)]
    if not items:
        raise UserError("No image kept its symptoms. Try the other --mode, or a model that changes only the light.")
    manifest = write_indexes(out, items, classes)
    counts = ", ".join(
        f"{n} {label} by {mode}" for (label, mode), n in manifest.groupby(["label", "mode"]).size().items()
    )
    say(f"\n{len(items)} images: {counts}", "bold")
    say(f"{sum(item['dropped'] for item in items)} more lost their symptoms, and were made anew.")
    if len(items) < count:
        say(f"{count - len(items)} could not be made at all: no attempt kept its symptoms.", "yellow")
    return manifest
