"""Sets that were made before layouts were recognised, when the same folder could give other photos and masks."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from bench.data.files.maskstore import MaskStore
from bench.data.prepared.dataset import CONTENTS, PreparedSet
from bench.data.sources.folders import read_source
from bench.data.sources.photo import Photo, Source
from bench.data.sources.readers.parquet import shards_key
from bench.data.sources.stored import with_stored_masks
from bench.errors import UserError
from bench.files import fingerprint
from bench.outputs import folder_kind

_LAYOUTS = None, "coco", "labelme", "eiseg", "yolo", "folders"  # in the order in which such a set preferred them


def is_earlier(data: PreparedSet) -> bool:
    return "layout" not in data.summary


def _readings(folder: Path, masks: list[Path]) -> Iterator[Source]:
    """Yield each way in which the folder can be read."""
    for layout in _LAYOUTS:
        with suppress(UserError):
            yield read_source(folder, masks, layout=layout)


def photos_of(data: PreparedSet, folder: Path, masks: list[Path]) -> list[Photo]:
    """List the photos as they are read now, then the set's own with their automatic masks, and last without any."""
    source = next(_readings(folder, masks), None)
    own = [Photo(folder / x.source, x.source, x.label, None) for x in data.photos() if (folder / x.source).is_file()]
    stores = [MaskStore(path) for path in masks if folder_kind(path) == "masks"]
    masked = [*(source.photos if source else ()), *(with_stored_masks(own, stores, []) if stores else ())]
    return [*(photo for photo in masked if photo.annotation), *own]


def is_from_parquet(data: PreparedSet, folder: Path) -> bool:
    """Tell whether the set's origin is the folder to which these very Parquet files were unpacked."""
    shards = [folder] if folder.is_file() else sorted([*folder.glob("*.parquet"), *folder.glob("*/*.parquet")])
    return bool(shards) and Path(data.origin).name == shards_key(shards)


def was_made_from(data: PreparedSet, folder: Path, masks: Path | None) -> bool:
    """Tell whether the files that the set was made from are unchanged, and no photo has joined them."""
    if is_from_parquet(data, folder):
        return True
    if bool(masks) != bool(data.masks):
        return False
    names = {leaf.source for leaf in data.leaves()} | data.summary["set_aside"].keys()
    listed = sorted(names, key=lambda name: (Path(name).parent.parts, Path(name).name))
    for source in _readings(folder, [masks] if masks else []):
        if not data.inputs["limit"] and any(photo.name not in names for photo in source.photos):
            return False
        marks = [
            x
            for photo in source.photos
            if photo.name in names
            for x in (photo.annotation or source.annotations.get(photo.name), photo.lesions)
            if x and (x.format in data.summary["masks"] or x is photo.lesions)
        ]
        files = {folder / name for name in names} | {x.file for x in marks}
        files |= {path for paths in source.references.values() for path in paths}
        if fingerprint(sorted(files), listed) == data.inputs[CONTENTS]:
            return True
    return False
