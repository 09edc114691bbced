"""`generate`: a labelled data set of new images and the user's real photos."""

import threading
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import Leaf
from bench.data.prepared.summary import describe
from bench.device import pick_device, threads_as_workers
from bench.errors import UserError
from bench.files import keep_settings
from bench.generation.choice import DEFAULT, ModelSpec, choose_model
from bench.generation.export import GENERATED, MODEL_LABELLED, REAL, DataSetFolder, Item
from bench.generation.labels import Categories
from bench.generation.photos import RealPhotos, index_photos
from bench.generation.plan import Plan, Task, diseases_of, training_leaves
from bench.generation.sheet import write_sheet
from bench.outputs import output_folder
from bench.parallel import in_parallel
from bench.registry import MethodSpec
from bench.seeds import SEED
from bench.synthesis.graft import LesionGraft
from bench.tables import write_csv

RECORD = "images.json"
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
    size: int | None = None,
    use_all: bool = False,
    jpeg: bool = False,
    limit: int | None = None,
    masks: str | Path | None = None,
    healthy: Sequence[str] | None = None,
    layout: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write `count` diseased images, with healthy ones and the real photos. Calling it again continues.

    Returns the manifest's rows for the diseased images that were generated.
    """
    if not 0 < count <= MAX_COUNT:
        raise UserError(f"--count must be from 1 to {MAX_COUNT:,}, not {count}.")
    out, chosen = Path(out), choose_model(model, pick_device(device), [method] if method else [], data)
    mode = chosen.mode_or_default(mode)
    synthesizer_class = chosen.synthesizer_class(mode)

    with output_folder(out, "images"):
        photos = RealPhotos(index_photos(data, out / ".set", chosen, limit, masks, layout), size, use_all, healthy)
        describe(photos.data, photos.leaves)
        photos.hosts.describe()
        say(chosen.describe() if synthesizer_class.uses_network else f"{synthesizer_class.name} uses no model.")
        plan = Plan(diseases_of(photos.training, chosen, photos.hosts), chosen, mode)
        plan.describe()
        diseases = [label for label in photos.training if label in plan.diseases or label in photos.hosts.diseases]
        categories = Categories(diseases, [label for label in photos.data.labels if label not in diseases])
        settings = {
            "data_hash": photos.data.hash,
            "mode": synthesizer_class.name,
            "model": chosen.identity,
            "seed": seed,
            "hosts": {label: leaves.host_label for label, leaves in plan.diseases.items()},
        }
        keep_settings(out, RECORD, settings | {"jpeg": jpeg, "size": size, "use_all": use_all})
        folder = DataSetFolder(out, categories, ".jpg" if jpeg else ".png", overwrite=overwrite)
        folder.outputs.check({out / "split.csv": ""})
        write_csv(out / "split.csv", photos.split_table)
        folder.outputs.record(out / "split.csv")
        return fill(folder, plan, count, seed, photos)


def fill(folder: DataSetFolder, plan: Plan, count: int, seed: int, photos: RealPhotos | None = None) -> pd.DataFrame:
    """Add the images that the folder lacks, then list them all, even if that is interrupted."""
    try:
        _add_generated(folder, plan, count, seed)
        if photos:
            _add_real(folder, plan, photos)
    finally:
        manifest = folder.write_indexes()
    write_sheet(folder, plan)
    generated = manifest[manifest["origin"] == GENERATED]
    diseased = generated[generated["label"].isin(plan.diseases)].reset_index(drop=True)
    made = f"{len(diseased)} diseased images, {len(generated) - len(diseased)} healthy ones made in the same way"
    say(f"\n{made}" + f", and {len(manifest) - len(generated)} real training photos" * bool(photos), "bold")
    for label, rows in generated.groupby("label"):
        say(f"  {label}: {', '.join(f'{n} by {mode}' for mode, n in rows['mode'].value_counts().items())}")
    if len(diseased) < count:
        say(f"The other {count - len(diseased)} were deleted, lost their symptoms, or would repeat an image.", "yellow")
    return diseased


def _add_generated(folder: DataSetFolder, plan: Plan, count: int, seed: int) -> None:
    checksums, lock = folder.checksums(), threading.Lock()

    def item_of(task: Task) -> Item:
        return folder.item(task.label, f"{task.number:06d}")

    def add(task: Task) -> None:
        if (made := plan.generate(task, seed)) is None:
            return
        checksum = zlib.crc32(np.ascontiguousarray(made.photo).data) << 32 | zlib.crc32(
            made.host.encode(errors="replace")
        )
        with lock:
            if checksum in checksums:
                return
            checksums.add(checksum)
        is_graft = made.mode == LesionGraft.mode
        item = replace(
            item_of(task),
            **{key: getattr(made, key) for key in ("mode", "host", "donor", "dropped", "measures")},
            model=LesionGraft.name if is_graft else plan.model.method.name,
            lesion_labels=None if task.control else "grafted" if is_graft else MODEL_LABELLED,
            checksum=checksum,
        )
        folder.add(item, made.photo, [(task.label, made.mask, made.lesion_mask)])

    tasks = plan.tasks(count)
    with threads_as_workers():
        for controls in False, True:
            in_parallel(
                add, [x for x in tasks if bool(x.control) == controls and not folder.is_done(item_of(x))], "Generating"
            )
            if not any(folder.is_done(item_of(task)) for task in tasks):
                raise UserError("No image kept its symptoms. Try another mode, or a model that changes only the light.")


def _add_real(folder: DataSetFolder, plan: Plan, photos: RealPhotos) -> None:
    """Re-encode each photo as the generated ones are, so that neither its format nor its metadata comes along."""
    device, groups = plan.model.predictor.device, defaultdict[str, list[Leaf]](list)
    diseases = {
        x: plan.diseases.get(x) or training_leaves(photos.training, x, device, photos.hosts.diseases[x])
        for x in folder.categories.diseases
    }
    for leaf in photos.leaves:
        groups[leaf.real].append(leaf)

    def item_of(leaf: Leaf) -> Item:
        return replace(
            folder.item(leaf.label, f"{REAL}-{Path(leaf.real).stem}", leaf.split), origin=REAL, source=leaf.source
        )

    def add(leaves: list[Leaf]) -> None:
        labelled, origins = [], set()
        for leaf in leaves:
            specimen, disease = photos.read(leaf), diseases.get(leaf.label)
            labelled.append(
                (leaf.label, specimen.mask, disease.lesions_on(specimen) if disease else np.zeros_like(specimen.mask))
            )
            origins |= {MODEL_LABELLED if specimen.lesion_mask is None else "given"} if disease else set()
        folder.add(replace(item_of(leaves[0]), lesion_labels=max(origins, default=None)), specimen.photo, labelled)

    pending = [leaves for leaves in groups.values() if not folder.is_done(item_of(leaves[0]))]
    for label in {leaf.label for leaves in pending for leaf in leaves} & diseases.keys():
        _ = diseases[label].examined  # here, so that threads do not each start on it
    with threads_as_workers():
        in_parallel(add, pending, "Labelling the real photos")
