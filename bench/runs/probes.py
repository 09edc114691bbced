"""Test inputs beyond the composites, chosen once for all models: relit leaves, and the hosts of each disease."""

from pathlib import Path

import numpy as np
import pandas as pd
import torch

from bench.data.files.images import write_image
from bench.data.prepared.dataset import Leaf
from bench.device import to_input, to_photos
from bench.models.lighting import random_light, relight
from bench.parallel import in_parallel
from bench.runfolder import Run
from bench.seeds import SEED, derive_seed
from bench.tables import write_csv

HOSTS = 100  # for each disease outside the translation track, whose own get them all


def make_probes(run: Run) -> None:
    def write_relit(leaf: Leaf) -> None:
        write_image(
            run.probes / "relit" / Path(leaf.mask).name, relit(*run.data.read(leaf), derive_seed(SEED, leaf.mask))
        )

    if not (run.probes / "pastes.csv").exists():
        in_parallel(write_relit, run.data.leaves("test"), "Relighting leaves")
        write_csv(run.probes / "pastes.csv", hosts_of(run))


def relit(photo: np.ndarray, mask: np.ndarray, seed: int) -> np.ndarray:
    cpu = torch.device("cpu")
    light = random_light(1, cpu, torch.Generator().manual_seed(seed))
    return np.where(mask[..., None], to_photos(relight(to_input(photo[None], cpu), *light))[0], photo)


def hosts_of(run: Run) -> pd.DataFrame:
    """Put each disease on the healthy test photos of its crop or, without any, on its own."""
    data, host_of, rows = run.data, run.settings.hosts or {}, []
    for number, label in enumerate(data.labels):
        if label in host_of and data.leaves("train", label):
            hosts = data.photos("test", host_of[label] or label)[: None if label in run.diseases else HOSTS]
            rows += [[f"{Path(x.mask).stem}-{number}.png", label, x.source, x.real, x.mask] for x in hosts]
    return pd.DataFrame(rows, columns=["image", "label", "source", "real", "mask"])
