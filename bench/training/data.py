"""Training batches. A batch depends only on the seed and the step, so resuming needs no sampler state."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.classes import ClassPair
from bench.device import free_memory, to_input
from bench.models.method import Batch, Recipe
from bench.parallel import parallel_map
from bench.seeds import seeded_rng

MEMORY_SHARE = 0.3  # of what is free, for the data


class ImageColumn:
    """A column of files: held on a device as uint8, or without one read from disk as they are asked for."""

    def __init__(self, paths: Sequence[Path], read: Callable[[Path], np.ndarray], device: torch.device | None) -> None:
        numbers = {path: number for number, path in enumerate(dict.fromkeys(paths))}
        self.files, self.read, self.held = list(numbers), read, None
        self.numbers = np.array([numbers[path] for path in paths])
        if device:
            first = torch.from_numpy(read(paths[0]))
            self.held = first.new_empty((len(numbers), *first.shape), device=device)
            for number, pixels in enumerate(parallel_map(read, self.files)):
                self.held[number] = torch.from_numpy(pixels)

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: np.ndarray) -> Tensor:
        if self.held is None:
            return _pinned(np.stack([self.read(self.files[number]) for number in self.numbers[rows]]))
        numbers = _pinned(self.numbers[rows], self.held.is_cuda)
        return self.held[numbers.to(self.held.device, non_blocking=self.held.is_cuda)]


def _pinned(array: np.ndarray, wanted: bool = True) -> Tensor:
    """Page-lock the array while a GPU is in use, so that copying it does not make the host wait."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory() if wanted and torch.cuda.is_initialized() else tensor


@lru_cache(maxsize=8)
def _shuffled(seed: int, column: int, epoch: int, count: int) -> np.ndarray:
    return seeded_rng(seed, column, epoch).permutation(count)


class TrainingData:
    """Composites with their real photos or, given a class pair, unpaired photos of the two classes."""

    def __init__(self, data: PreparedSet, device: torch.device, pair: ClassPair | None = None) -> None:
        if pair:
            source, target = data.leaves("train", pair.source), data.leaves("train", pair.target)
            columns = [[getattr(x, key) for x in rows] for rows in (source, target) for key in ("real", "mask")]
        else:
            rows = data.composites("train")
            columns = [[getattr(x, key) for x in rows] for key in ("composite", "mask", "real", "mask")]
        needed = sum(len(set(column)) * depth for column, depth in zip(columns, (3, 1, 3, 1), strict=True))
        self.set, self.device, self.pair = data, device, pair
        self.photos = sorted({*columns[2], *(columns[0] if pair else ())})  # the real ones
        self.resident = needed * data.size**2 < MEMORY_SHARE * free_memory(device)
        readers: list[Callable[[Path], np.ndarray]] = [read_photo, read_mask] * 2
        self.columns = [
            ImageColumn(data.paths(column), read, device if self.resident else None)
            for column, read in zip(columns, readers, strict=True)
        ]

    def epoch_size(self, recipe: Recipe) -> int:
        return recipe.epoch_size(len(self.columns[0]), len(self.columns[2]))

    def batches(self, size: int, seed: int, first_step: int = 0) -> Iterator[Batch]:
        """Yield batches without end, in a new order each epoch."""

        def rows(column: int, step: int) -> np.ndarray:
            count = len(self.columns[column])
            places = (divmod(position, count) for position in range(step * size, (step + 1) * size))
            return np.array([_shuffled(seed, column, epoch, count)[index] for epoch, index in places])

        def gather(step: int) -> list[Tensor]:
            source, target = rows(0, step), rows(2 if self.pair else 0, step)
            return list(map(ImageColumn.take, self.columns, (source, source, target, target)))

        steps = itertools.count(first_step)
        for parts in map(gather, steps) if self.resident else parallel_map(gather, steps):
            yield Batch(*(to_input(part, self.device) for part in parts))
