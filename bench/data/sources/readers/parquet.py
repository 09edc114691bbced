"""Parquet files with a column of pictures, which are unpacked to class folders in the Hub's cache."""

import json
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path

from bench.console import track
from bench.data.files.images import SUFFIXES
from bench.data.sources.layout import SourceFile, split_in
from bench.data.sources.readers import objects
from bench.data.sources.readers.cells import cell_text
from bench.data.sources.readers.columns import class_columns
from bench.errors import UserError
from bench.files import atomic
from bench.names import words_of
from bench.seeds import derive_seed

_MASK_WORDS = {"mask", "masks", "label", "labels", "annotation", "segmentation", "seg", "segmented", "gt"}


@dataclass(frozen=True)
class Shard:
    """A file, and the names of its columns."""

    file: SourceFile
    image: str
    mask: str | None
    label: str | None
    class_names: tuple[str, ...]
    split: str | None
    objects: str | None
    object_names: tuple[str, ...]
    unread: tuple[str, ...]  # other columns of boxes


def find_shards(files: list[SourceFile]) -> list[Shard]:
    return [shard for file in files if file.suffix == ".parquet" and (shard := _shard(file))]


def config_of(name: str) -> str:
    """Name the config of a file such as `raw/train/0000.parquet` or `data/raw-train-00000-of-00001.parquet`."""
    *folders, file = name.split("/")
    plain = {"data", "parquet", "partial"}
    kept = [x for x in folders if not all(y in plain or y.isdecimal() or split_in(y) for y in words_of(x))]
    return "/".join(kept) or next((x for x in words_of(file) if x in ("raw", "original", "augmented")), "")


def shards_key(shards: list[Path]) -> str:
    """Identify the files as they are now, without reading them."""
    return f"{derive_seed(*((x.resolve(), x.stat().st_size, x.stat().st_mtime_ns) for x in shards)):x}"


def unpack(shards: list[Shard]) -> Path:
    """Write `<split>/<class>/<file>`, and the same below `masks/`, a few rows at a time. Returns the folder.

    Boxes go to `metadata.jsonl`, as in the Hub's folders of images.
    """
    configs = {config_of(shard.file.name): shard.file for shard in shards}
    if len(configs) > 1:
        places = ", ".join(
            str(file.path.parent if file.folder.startswith(x) else file.path) for x, file in configs.items()
        )
        raise UserError(f"These Parquet files are of several configs, which are never pooled. Name one of: {places}.")
    key = shards_key([shard.file.path for shard in shards]) + "-boxes" * any(shard.objects for shard in shards)
    folder = cached_assets_path("leafbench", "parquet") / key
    if folder.exists():
        return folder
    with atomic(folder) as temporary:
        temporary.mkdir()
        count = 0
        for shard in track(shards, "Unpacking photos", len(shards)):
            columns = [x for x in (shard.image, shard.mask, shard.label, shard.split, shard.objects) if x]
            for batch in _open(shard.file.path).iter_batches(4, columns=columns, use_threads=False):
                for row in batch.to_pylist():
                    count += 1
                    name = _write(temporary, shard, row, count)
                    if shard.objects:
                        _write_boxes(temporary, shard, row, name)
    return folder


def _write(folder: Path, shard: Shard, row: dict[str | None, Any], number: int) -> str:
    """Write a row's photo and mask, and return the photo's name."""
    split = split_in(cell_text(row.get(shard.split))) or shard.file.named_split or split_in(shard.file.folder)
    values = row.get(shard.label) if isinstance(row.get(shard.label), list) else [row.get(shard.label)]
    names = dict(enumerate(shard.class_names))
    label = "+".join(
        names.get(x, str(x)) if isinstance(x, int) else str(x) for x in values or () if x not in (None, -1)
    )
    image = row[shard.image]
    name = Path(_safe(Path((image.get("path") if isinstance(image, dict) else None) or "photo").name))
    place = Path(split or "", _safe(label), f"{name.stem[:100]}-{number}")
    photo = place.as_posix() + (name.suffix if name.suffix.lower() in SUFFIXES else ".jpg")
    files = {photo: _bytes(image)}
    if mask := _bytes(row.get(shard.mask)):
        files[f"masks/{place}.png"] = mask
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)
    return photo


def _write_boxes(folder: Path, shard: Shard, row: dict[Any, Any], photo: str) -> None:
    names = dict(enumerate(shard.object_names))
    found = [{"category": names.get(x.category, x.category), "bbox": x.bbox} for x in objects.objects_in(row)]
    with (folder / "metadata.jsonl").open("a", encoding="utf-8") as stream:
        print(json.dumps({"file_name": photo, objects.COLUMN: found}), file=stream)


def _bytes(cell: dict[str, Any] | bytes | None) -> bytes:
    return (cell.get("bytes") if isinstance(cell, dict) else cell) or b""


def _open(path: Path) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{path} cannot be read as Parquet: {error}") from error


def _shard(file: SourceFile) -> Shard | None:
    schema = _open(file.path).schema_arrow
    pictures = [x.name for x in schema if re.match(r"struct<.*\bbytes: |(large_)?binary$", str(x.type))]
    if not pictures:
        return None
    masks = [x for x in pictures if _MASK_WORDS.intersection(words_of(x))]
    image = min(pictures, key=lambda x: (x in masks, x.lower() != "image"))
    masks = sorted(set(masks) - {image}, key=lambda x: ("lesion" in x.lower(), x))
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    names = {column: found for column, feature in features.items() if (found := _class_names(feature))}
    others = [x for x in schema.names if x not in pictures]
    label = next(iter([*class_columns(others), *names]), None)
    split = next((x for x in others if x.lower() == "split"), None)
    boxes = objects.COLUMN if objects.COLUMN in others else None
    fields = _element(features.get(boxes))
    box_names = _class_names(fields.get(objects.category_key(fields)))
    unread = tuple(x for x in others if x != boxes and re.search("(?i)box|objects", x))
    return Shard(file, image, next(iter(masks), None), label, names.get(label, ()), split, boxes, box_names, unread)


def _class_names(feature: Any) -> tuple[str, ...]:
    """Return the names of a `ClassLabel`, or of a list of them."""
    return tuple(_element(feature).get("names") or ())


def _element(feature: Any) -> dict[Any, Any]:
    """Describe one element of a feature that is a list, and otherwise the feature itself."""
    inner = feature[0] if isinstance(feature, list) else feature
    return inner.get("feature", inner) if isinstance(inner, dict) else {}


def _safe(name: str) -> str:
    """Make the name a single path component on any system."""
    return re.sub(r'[/\\:*?"<>|\x00-\x1f]', "-", name).strip(". ")
