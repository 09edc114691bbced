"""Test inputs beyond the composites, chosen once for all models: relit leaves, and the hosts of each disease."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.data.files.images import write_image
from bench.data.prepared.dataset import Leaf
from bench.data.sources.classes import healthy_for, is_healthy
from bench.device import to_input, to_photos
from bench.models.lighting import random_light, relight
from bench.parallel import in_parallel
from bench.runfolder import Run
from bench.seeds import SEED, derive_seed
from bench.tables import write_csv

HOSTS = 100  # for each disease but the target class, which gets them all


def make_probes(run: Run) -> None:
    def write_relit(leaf: Leaf) -> None:
        write_image(
            run.probes / "relit" / Path(leaf.mask).name, relit(*run.data.read(leaf), derive_seed(SEED, leaf.mask))
        )

    if not (run.probes / "pastes.csv").exists():
        in_parallel(write_relit, run.data.leaves("test"), "Relighting leaves")
        write_csv(run.probes / "pastes.csv", _hosts(run))


def relit(photo: np.ndarray, mask: np.ndarray, seed: int) -> np.ndarray:
    cpu = torch.device("cpu")
    light = random_light(1, cpu, torch.Generator().manual_seed(seed))
    return np.where(mask[..., None], to_photos(relight(to_input(photo[None], cpu), *light))[0], photo)


def _hosts(run: Run) -> pd.DataFrame:
    """Put each disease on the healthy test photos of its crop or, without any, on its own."""
    data, pair, rows = run.data, run.pair, []
    for number, label in enumerate(data.labels):
        if pair and label == pair.target:
            hosts = data.photos("test", pair.source)
        elif data.leaves("train", label) and not is_healthy(label):
            hosts = data.photos("test", healthy_for(label, data.labels) or label)[:HOSTS]
        else:
            continue
        rows += [[f"{Path(x.mask).stem}-{number}.png", label, x.source, x.real, x.mask] for x in hosts]
    return pd.DataFrame(rows, columns=["image", "label", "source", "real", "mask"])
