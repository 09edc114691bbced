"""Gives every method the same job: a diseased image for each test host, made as `generate` makes them."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path

import pandas as pd
import torch

from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import read_mask
from bench.data.specimen import Specimen
from bench.device import threads_as_workers
from bench.errors import UserError
from bench.generation.plan import training_leaves
from bench.parallel import in_parallel
from bench.runfolder import Run
from bench.seeds import SEED
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves, by_class
from bench.synthesis.synthesizer import Synthesizer
from bench.tables import write_csv

PROVENANCE = "scores/provenance.csv"  # written last, so it marks the images as done


def write_translations(
    run: Run, fits: Mapping[str, Callable[[TrainingLeaves], Synthesizer]], folder: Path, device: torch.device
) -> None:
    """Make each disease of `fits`. Failures are kept: a method that erases the disease is scored on that."""
    synthesizers, errors = {}, []
    leaves = _diseases(run.root.resolve(), run.settings.data_hash, str(run.settings.hosts), device)
    for label, fit in fits.items():
        try:
            synthesizers[label] = fit(leaves[label])
        except UserError as error:
            errors += [error] * (label in run.diseases)
    if errors and synthesizers.keys().isdisjoint(run.diseases):
        raise errors[0]

    def write(case: dict[str, str]) -> dict[str, object] | None:
        host = Specimen(
            read_photo(run.data.root / case["real"]), read_mask(run.data.root / case["mask"]), case["source"]
        )
        made = synthesizers[case["label"]].generate([LazyLeaf.of(host)], SEED, case["image"], drop_failures=False)
        if made is None:
            raise UserError(f"found no donor for {case['label']}")
        write_image(folder / "translations" / case["image"], made.photo)
        return case | {"donor": made.donor, "mode": made.mode, **made.measures}

    cases = run.pastes[run.pastes["label"].isin(synthesizers)].to_dict("records")
    with threads_as_workers():
        table = pd.DataFrame(in_parallel(write, cases, "Making diseased images"))
    if "symptoms" in table and table["symptoms"].notna().all():
        write_csv(folder / "scores" / "symptoms.csv", table[["image", "source", "label", "symptoms", "hue_shift"]])
    write_csv(folder / PROVENANCE, table.reindex(columns=["image", "source", "label", "donor", "mode"]))


@lru_cache(1)
def _diseases(root: Path, data_hash: str, hosts: str, device: torch.device) -> dict[str, TrainingLeaves]:
    """Keep the training leaves, and the symptoms found on them, from one job to the next of the same set and hosts."""
    run = Run.open(root)
    classes, host_of = by_class(run.data.leaves("train"), run.data.specimen), run.settings.hosts or {}
    return {x: training_leaves(classes, x, device, host_of.get(x)) for x in run.pastes["label"].unique()}
