"""Reads a folder of diseased images that were made elsewhere, for `score`, `utility` and the blind test."""

import re
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np

from bench.data.files.images import read_photo, resize
from bench.data.sources.classes import find_class
from bench.data.sources.layout import Role, list_files
from bench.errors import UserError
from bench.generation.export import REAL
from bench.names import normalise_name
from bench.outputs import folder_kind

_FAKE = re.compile(r"_fake(_B)?$")  # as CycleGAN's and pix2pix's test scripts name an output, beside `_real`


def find_images(folder: Path, labels: Collection[str], diseases: Collection[str]) -> dict[str, list[Path]]:
    """Group the images by class. Each subfolder is named as one of `labels`; a single disease needs no subfolder."""
    files = [file for file in list_files(folder).files if file.is_picture and file.role < Role.MASKS]
    if "images" in map(folder_kind, [folder, *folder.resolve().parents]):  # `generate` adds the real photos
        files = [file for file in files if not file.path.name.startswith(f"{REAL}-")]
    files = [file for file in files if _FAKE.search(file.path.stem)] or files
    by_folder, images = defaultdict(list), defaultdict[str, list[Path]](list)
    for file in files:
        by_folder[file.label].append(file.path)
    for name, paths in by_folder.items():
        if not name and (len(diseases) != 1 or len(by_folder) > 1):
            raise UserError(
                f"The class of {paths[0]} is unknown. Put each image in a subfolder that is named as its class: "
                f"{', '.join(diseases)}."
            )
        try:
            images[find_class(name, labels) if name else next(iter(diseases))] += paths
        except UserError as error:
            raise UserError(f"Each subfolder of {folder} must be named as a class. {error}") from None
    if images.keys().isdisjoint(diseases):
        raise UserError(f"{folder} has no images of {' or '.join(diseases)}.")
    return dict(images)


def input_name(path: Path) -> str:
    """Return the stem of the input that an output is named after."""
    return _FAKE.sub("", normalise_name(path.stem))


def fit_to(path: Path, size: int) -> np.ndarray:
    """Read an image at a set's size, as the set's own photos were read."""
    return resize(read_photo(path, at_least=2 * size), size)
