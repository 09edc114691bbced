"""A folder of images that were made elsewhere, as a condition."""

from dataclasses import dataclass
from itertools import compress
from pathlib import Path
from typing import Self

import numpy as np

from bench.console import say
from bench.data.prepared.dataset import PreparedSet
from bench.data.prepared.duplicates import is_among
from bench.data.sources.classes import Hosts
from bench.downstream.trials import HELD_OUT
from bench.errors import UserError
from bench.files import fingerprint
from bench.parallel import in_parallel
from bench.runs.outside_images import find_images, fit_to
from bench.seeds import seeded_rng


@dataclass(frozen=True, eq=False)
class OutsideImages:
    files: dict[str, list[Path]]  # by class

    @classmethod
    def open(cls, folder: Path, data: PreparedSet, hosts: Hosts) -> Self:
        """List the images, but for near-duplicates of held-out photos, which the classifier must not train on."""
        found = find_images(folder, data.labels, hosts.diseases)
        held_out = data.perceptual_hashes(x.real for split in HELD_OUT for x in data.photos(split))
        files = {}
        for label, paths in found.items():
            leaks = is_among(data.perceptual_hashes(str(path.resolve()) for path in paths), held_out)
            files[label] = list(compress(paths, ~leaks))
            left_out = f"; left out {leaks.sum()} that are near-duplicates of held-out photos" * bool(leaks.any())
            say(f"{folder}: {len(files[label])} images of {label}{left_out}", "yellow" if left_out else None)
        if not any(files.values()):
            raise UserError(f"Every image in {folder} copies a val or test photo. Make them from the training photos.")
        return cls(files)

    @property
    def hash(self) -> str:
        return fingerprint([x for paths in self.files.values() for x in paths], list(self.files))

    def sample(self, size: int, count: int, seed: int) -> dict[str, list[np.ndarray]]:
        """Read at most `count` random images of each class, which is as many as other conditions make."""
        images = {}
        for label, paths in self.files.items():
            chosen = [paths[n] for n in seeded_rng(seed, label).permutation(len(paths))[:count]]
            images[label] = in_parallel(lambda path: fit_to(path, size), chosen, f"Reading {label}")
        return images
