"""A data set on disk, as torchvision's `ImageFolder`, COCO and Ultralytics read it.

The training images are at its root. `val/` and `test/` have the same layout.
"""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import yaml

from bench.data.files.images import write_image
from bench.files import remove_partial_files, write_text
from bench.generation.labels import Categories, Instance, leaf_instance, lesion_instances
from bench.journal import Journal
from bench.outputs import OutputFiles
from bench.tables import write_csv

SPLITS = {"train": "", "val": "val", "test": "test"}  # each one's folder
REAL, GENERATED = "real", "generated"
MODEL_LABELLED = "model-labelled"
MANIFEST = [
    *(
        "image",
        "label",
        "mask",
        "lesion_mask",
        "mode",
        "model",
        "host",
        "donor",
        "symptoms",
        "hue_shift",
        "lesion_share",
    ),
    *("origin", "source", "lesion_labels"),
]
_BESIDE = {"masks": ".png", "lesions": ".png", "labels": ".txt", "boxes": ".txt"}

type LabelledLeaf = tuple[str, np.ndarray, np.ndarray]  # its class, its mask, and the mask of its lesions


@dataclass(frozen=True, kw_only=True)
class Item:
    """One image of the data set."""

    image: str  # relative to its split's folder
    split: str = "train"
    label: str
    origin: str = GENERATED
    source: str | None = None  # of a real photo
    mode: str | None = None
    model: str | None = None
    host: str | None = None
    donor: str | None = None
    lesion_labels: str | None = None  # where they come from: `grafted`, `given` or `model-labelled`
    dropped: int = 0
    checksum: int = 0  # of its pixels
    measures: dict[str, float] = field(default_factory=dict)
    shapes: list[dict[str, Any]] = field(default_factory=list)  # COCO annotations; none until its files are written

    @property
    def key(self) -> str:
        return str(PurePosixPath(SPLITS[self.split], self.image))

    def beside(self, folder: str) -> str:
        return f"{folder}/{self.image.removeprefix('images/').rpartition('.')[0]}{_BESIDE[folder]}"


class DataSetFolder:
    """An image that the user deletes stays deleted, and a file that they edit is never replaced unasked."""

    def __init__(self, root: Path, categories: Categories, suffix: str = ".png", *, overwrite: bool = False) -> None:
        self.root, self.categories, self.suffix = root, categories, suffix
        self.outputs, self.journal = OutputFiles(root, overwrite=overwrite), Journal(root / ".images.jsonl", "key")
        self.outputs.check(
            {root / x / name: "" for x in SPLITS.values() for name in ("annotations.json", "manifest.csv")}
        )
        self.class_folders = _folder_names(categories.classes)
        self._remove_leftovers()

    def item(self, label: str, name: str, split: str = "train") -> Item:
        return Item(image=f"images/{self.class_folders[label]}/{name}{self.suffix}", label=label, split=split)

    def is_done(self, item: Item) -> bool:
        """Tell whether the image is whole with its labels, or has been deleted by the user."""
        image, *others = self._files(item)
        return self._was_finished(item) and (not image.exists() or all(map(Path.exists, others)))

    def _was_finished(self, item: Item) -> bool:
        return bool(self.journal.items.get(item.key, {}).get("shapes"))

    def _files(self, item: Item) -> list[Path]:
        return [self.root / SPLITS[item.split] / name for name in (item.image, *map(item.beside, _BESIDE))]

    def add(self, item: Item, photo: np.ndarray, leaves: Sequence[LabelledLeaf]) -> None:
        """Write the image's missing files. It is noted first, so that half of them can be cleared away after a kill."""
        if not self._was_finished(item):
            self.journal.add({"key": item.key, **vars(item)})
        instances = []
        for label, mask, lesions in leaves:
            instances.append(leaf_instance(self.categories.classes.index(label), mask))
            if label in self.categories.diseases:
                instances += lesion_instances(self.categories.of_lesion(label), lesions)
        masks = [reduce(np.logical_or, (leaf[part] for leaf in leaves)) for part in (1, 2)]
        lines = [
            "".join(line(x, photo.shape) for x in instances) for line in (Instance.yolo_outline, Instance.yolo_box)
        ]
        writers: list[Callable[[Path, Any], None]] = [write_image] * 3 + [write_text] * 2
        for path, write, content in zip(self._files(item), writers, [photo, *masks, *lines], strict=True):
            if not path.exists():
                write(path, content)
        marked = {"model_labelled": item.lesion_labels == MODEL_LABELLED}
        shapes = [x.coco() | (marked if x.mask is None else {}) for x in instances]
        self.journal.add({"key": item.key, **vars(replace(item, shapes=shapes))})

    def _noted(self) -> list[Item]:
        return [Item(**{k: v for k, v in item.items() if k != "key"}) for _, item in sorted(self.journal.items.items())]

    def items(self) -> list[Item]:
        return [item for item in self._noted() if item.shapes and (self.root / item.key).exists()]

    def checksums(self) -> set[int]:
        """Return those of every image that was made, whether or not the user has kept it."""
        return {item.checksum for item in self._noted() if self.is_done(item)}

    def _remove_leftovers(self) -> None:
        """Remove the files of images that are half written, or that the user has deleted."""
        for item in (item for item in self._noted() if not item.shapes or not (self.root / item.key).exists()):
            for path in self._files(item):
                path.unlink(missing_ok=True)
                if not item.shapes:
                    remove_partial_files(path.parent)

    def write_indexes(self) -> pd.DataFrame:
        """Write the files that list every image. Returns the manifest of the training images."""
        self._remove_leftovers()
        items = self.items()
        splits = {split: [item for item in items if item.split == split] for split in SPLITS}
        for split, members in splits.items():
            folder = self.root / SPLITS[split]
            if members or split == "train" or (folder / "manifest.csv").exists():
                write_text(folder / "annotations.json", json.dumps(_coco(members, self.categories)))
                write_csv(folder / "manifest.csv", _manifest(members))
                self.outputs.record(folder / "annotations.json")
                self.outputs.record(folder / "manifest.csv")
        if not (path := self.root / "data.yaml").exists() or self.outputs.is_unedited(path):
            write_text(path, _ultralytics([split for split, members in splits.items() if members], self.categories))
            self.outputs.record(path)
        return _manifest(splits["train"])


def _folder_names(labels: Sequence[str]) -> dict[str, str]:
    """Give each class a folder of its own, with a name that any file system takes."""
    names: dict[str, str] = {}
    for label in labels:
        name = re.sub(r'[/\\:*?"<>|\x00-\x1f]', "___", label).strip(". ") or "_"
        while name.casefold() in (
            "images",
            "labels",
            *map(str.casefold, names.values()),
        ):  # Ultralytics swaps those two
            name += "_"
        names[label] = name
    return names


def _manifest(items: Sequence[Item]) -> pd.DataFrame:
    rows = [vars(x) | x.measures | {"mask": x.beside("masks"), "lesion_mask": x.beside("lesions")} for x in items]
    return pd.DataFrame(rows).reindex(columns=MANIFEST)


def _coco(items: Sequence[Item], categories: Categories) -> dict[str, Any]:
    images, annotations = [], list[dict[str, Any]]()
    for number, item in enumerate(items, 1):
        height, width = item.shapes[0]["segmentation"]["size"]
        images.append({"id": number, "file_name": item.image, "height": height, "width": width, "origin": item.origin})
        for shape in item.shapes:
            annotations.append({"id": len(annotations) + 1, "image_id": number, **shape})
    names = [{"id": number, "name": name} for number, name in enumerate(categories.names, 1)]
    return {
        "info": {"description": "Made by LeafBench"},
        "images": images,
        "annotations": annotations,
        "categories": names,
    }


def _ultralytics(splits: Sequence[str], categories: Categories) -> str:
    """Describe the data set. Its paths are relative to this file, since it has no `path`."""
    folders = {"train": "images", "val": "images"} | {x: f"{x}/images" for x in ("val", "test") if x in splits}
    remarks = "# The lesion labels of real photos are model-labelled, unless you outlined them yourself.\n"
    remarks += "# There are no `val` photos, so `val` repeats the training images.\n" * ("val" not in splits)
    return remarks + yaml.safe_dump(
        folders | {"names": dict(enumerate(categories.names))}, allow_unicode=True, sort_keys=False
    )
