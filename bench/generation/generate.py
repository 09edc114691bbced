"""`generate`: new labelled images from a user's photos."""

from pathlib import Path

import pandas as pd

from bench.console import say
from bench.data.prepared.originals import Originals
from bench.data.prepared.prepare import open_or_prepare
from bench.data.prepared.summary import describe
from bench.device import pick_device, threads_as_workers
from bench.errors import UserError
from bench.files import keep_settings
from bench.generation.choice import DEFAULT, DEFAULT_MODE, ModelSpec, choose_model
from bench.generation.export import ImageFolder
from bench.generation.plan import Plan, diseases_of
from bench.outputs import output_folder
from bench.parallel import in_parallel
from bench.registry import MethodSpec
from bench.seeds import SEED
from bench.synthesis.leaves import by_class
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
    model: ModelSpec = DEFAULT,
    method: MethodSpec | None = None,
    seed: int = SEED,
    jpeg: bool = False,
    limit: int | None = None,
    masks: str | Path | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write `count` images, at their hosts' resolution, and return their manifest. Calling it again continues.

    `mode` is `lesion`, `leaf` or `mix`. By default it is `mix`, or `leaf` if a harmonizer is named.
    """
    if not 0 < count <= MAX_COUNT:
        raise UserError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    out, chosen = Path(out), choose_model(model, pick_device(device), [method] if method else [], data)
    mode = mode or (DEFAULT_MODE if str(model) == DEFAULT else None)
    synthesizer_class = chosen.synthesizer_class(mode)

    with output_folder(out, "images"):
        prepared = open_or_prepare(
            data,
            out / ".set",
            size=None,
            limit=limit,
            masks=masks,
            default_size=INDEX_SIZE,
            composites=False,
            seen=chosen.training.photos or (),
        )
        describe(prepared)
        say(chosen.describe())
        originals = Originals(prepared, "Give the folder of photos as --data, in place of the prepared set.")
        originals.require(prepared.leaves())
        plan = Plan(diseases_of(by_class(prepared.leaves("train"), originals.specimen), chosen), chosen, mode)
        settings = {"data_hash": prepared.hash, "mode": synthesizer_class.name, "seed": seed, "jpeg": jpeg}
        keep_settings(out, RECORD, settings | {"model": chosen.identity})
        folder = ImageFolder(out, sorted(plan.diseases), overwrite=overwrite)
        write_csv(out / "split.csv", pd.DataFrame(prepared.photos())[["source", "label", "split"]])
        return fill(folder, plan, count, seed, ".jpg" if jpeg else ".png")


def fill(folder: ImageFolder, plan: Plan, count: int, seed: int, suffix: str = ".png") -> pd.DataFrame:
    """Make the images that the folder lacks, then list them all, even if that is interrupted."""

    def work(task: tuple[int, str]) -> None:
        if made := plan.generate(task[1], seed, task[0]):
            folder.add(*task, made, plan.model.method.name, suffix)

    tasks = [task for task in enumerate(plan.labels(count), 1) if not folder.is_done(task[0])]
    try:
        with threads_as_workers():
            in_parallel(work, tasks, "Generating")
    finally:
        manifest = folder.write_indexes()
    if manifest.empty:
        raise UserError("No image kept its symptoms. Try another --mode, or a model that changes only the light.")
    counts = ", ".join(
        f"{n} {label} by {mode}" for (label, mode), n in manifest.groupby(["label", "mode"]).size().items()
    )
    say(f"\n{len(manifest)} images: {counts}", "bold")
    return manifest
