"""Generated images as a PyTorch data set, made when they are asked for."""

from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from PIL import Image
from torch.utils.data import Dataset

from bench.data.files.images import resize
from bench.data.prepared.dataset import PreparedSet
from bench.device import threads_as_workers
from bench.errors import UserError
from bench.generation.choice import DEFAULT, ModelSpec, choose_model
from bench.generation.photos import RealPhotos, index_photos
from bench.generation.plan import Plan, diseases_of
from bench.registry import MethodSpec
from bench.seeds import SEED

CPU = torch.device("cpu")  # a loader's workers cannot share a GPU


class GeneratedDataset(Dataset[tuple[Any, int]]):
    """`count` diseased images with their healthy controls, each with its index in `classes`, which are sorted.

    An image is a float tensor (3, size, size) in [0, 1], or what `transform` makes of a PIL image. It depends only
    on the seed, the epoch and its index. `split` says which real photos are left to test on.
    """

    def __init__(
        self,
        data: str | Path,
        count: int,
        *,
        size: int = 224,
        transform: Callable[[Image.Image], Any] | None = None,
        mode: str | None = None,
        model: ModelSpec = DEFAULT,
        method: MethodSpec | None = None,
        seed: int = SEED,
        use_all: bool = False,
        masks: str | Path | None = None,
        healthy: Sequence[str] | None = None,
        layout: str | None = None,
    ) -> None:
        self.size, self.transform, self.seed, self._healthy = size, transform, seed, healthy
        self._choice, self._mode, self._use_all = (model, CPU, [method] if method else [], data), mode, use_all
        self._epoch = torch.zeros((), dtype=torch.long).share_memory_()  # persistent workers see it change
        self._scratch = TemporaryDirectory(prefix="leafbench-")
        self._set = index_photos(data, Path(self._scratch.name), choose_model(*self._choice), None, masks, layout).root
        self._photos.hosts.describe()
        self._plan.describe()
        self.classes, self.split = self._photos.data.labels, self._photos.split_table
        self._tasks = self._plan.tasks(count)
        self.targets = [self.classes.index(task.label) for task in self._tasks]

    @cached_property
    def _photos(self) -> RealPhotos:
        return RealPhotos(PreparedSet.open(self._set), self.size, self._use_all, self._healthy)

    @cached_property
    def _plan(self) -> Plan:
        model = choose_model(*self._choice)
        return Plan(
            diseases_of(self._photos.training, model, self._photos.hosts), model, model.mode_or_default(self._mode)
        )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out what a worker that is not forked must fit again, which the cache makes quick."""
        return {key: value for key, value in vars(self).items() if key not in ("_plan", "_photos", "_scratch")}

    def set_epoch(self, epoch: int) -> None:
        """Make other images from now on."""
        self._epoch.fill_(epoch)

    def __len__(self) -> int:
        return len(self._tasks)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        with threads_as_workers():  # sums, and so pixels, come out the same only at the same count
            made = self._plan.generate(self._tasks[index], self.seed, int(self._epoch))
        if made is None:
            raise UserError(f"No image of {self._tasks[index].label} kept its symptoms. Try another mode or model.")
        photo = resize(made.photo, self.size)
        image = (
            self.transform(Image.fromarray(photo)) if self.transform else torch.from_numpy(photo).permute(2, 0, 1) / 255
        )
        return image, self.targets[index]
