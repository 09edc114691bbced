"""Test inputs beyond the composites, made once for all models: relit leaves, and diseased leaves pasted on hosts."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from bench.data.classes import healthy_for, is_healthy
from bench.data.images import write_image
from bench.data.masks import read_mask
from bench.device import to_input, to_photos
from bench.parallel import in_parallel
from bench.runfolder import Run
from bench.seeds import SEED, derive, stream
from bench.synthesis.paste import DONOR_CANDIDATES, feather, grown, suitability, warp_leaf
from bench.tables import write_csv
from models.lighting import random_light, relight

HOSTS = 100  # for each disease but the target class, which gets them all
PASTE_COLUMNS = ["image", "label", "source", "real", "mask", "donor"]


def make_probes(run: Run) -> None:
    if not (run.probes / "pastes.csv").exists():
        leaves = list(run.data.leaves("test").itertuples())
        in_parallel(lambda row: _write_relit(run, row), leaves, "Relighting leaves")
        rows = in_parallel(lambda task: _write_paste(run, *task), _paste_tasks(run), "Pasting leaves")
        write_csv(run.probes / "pastes.csv", pd.DataFrame(rows, columns=PASTE_COLUMNS))


def relit(photo: np.ndarray, mask: np.ndarray, seed: int) -> np.ndarray:
    cpu = torch.device("cpu")
    light = random_light(1, cpu, torch.Generator().manual_seed(seed))
    return np.where(mask[..., None], to_photos(relight(to_input(photo[None], cpu), *light))[0], photo)


def _write_relit(run: Run, row: Any) -> None:
    photo, mask = run.data.read(row)
    write_image(run.probes / "relit" / Path(row.mask).name, relit(photo, mask, derive(SEED, row.mask)))


def _paste_tasks(run: Run) -> list[tuple[str, Any, pd.DataFrame]]:
    """Each disease goes onto the healthy test photos of its crop or, without any, onto its own."""
    data, pair, tasks = run.data, run.pair, []
    for number, label in enumerate(data.labels):
        is_target = pair is not None and label == pair.target
        donors = data.leaves("train", label)
        if len(donors) and (is_target or not is_healthy(label)):
            if pair and is_target:
                hosts = data.photos("test", pair.source)
            else:
                hosts = data.photos("test", healthy_for(label, data.labels) or label).head(HOSTS)
            tasks += [(f"{Path(host.mask).stem}-{number}.png", host, donors) for host in hosts.itertuples()]
    return tasks


def _write_paste(run: Run, name: str, host: Any, donors: pd.DataFrame) -> list[str]:
    """`pastes/` is what a harmonizer is given, with a hard edge; `raw-pastes/` is that paste, finished as it is."""
    photo, leaf = run.data.read(host)
    mask = grown(leaf)
    candidates = donors.iloc[stream(SEED, name).integers(len(donors), size=DONOR_CANDIDATES)].itertuples()
    donor = max(candidates, key=lambda row: suitability(read_mask(run.data.root / row.mask), mask))
    hard = warp_leaf(*run.data.read(donor), photo, mask)
    write_image(run.probes / "pastes" / name, hard)
    write_image(run.probes / "paste-masks" / name, mask)
    write_image(run.probes / "raw-pastes" / name, feather(hard, photo, mask))
    return [name, donor.label, host.source, host.real, host.mask, donor.source]
