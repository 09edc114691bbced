"""Data sets on the Hugging Face Hub, and Parquet files, as ordinary folders of photos."""

import json
import re
from pathlib import Path
from typing import Any

from huggingface_hub import cached_assets_path, list_repo_files, snapshot_download

from bench.console import say, track
from bench.data.files.images import SUFFIXES
from bench.errors import UserError
from bench.files import atomic
from bench.seeds import derive_seed

PREFIX = "hf://datasets/"


def local_folder(source: str | Path) -> Path:
    """Return the folder that holds `source`'s photos as files, after any download and unpacking."""
    address = re.sub(r"^hf:/+datasets/|^https://huggingface.co/datasets/", PREFIX, str(source))
    folder = _download(address.removeprefix(PREFIX).strip("/")) if address.startswith(PREFIX) else Path(source)
    folder = folder.expanduser()
    patterns = ("*.parquet", "*/*.parquet")
    shards = [folder] if folder.suffix == ".parquet" else sorted(p for x in patterns for p in folder.glob(x))
    shards = [shard for shard in shards if not shard.name.startswith(".") and _image_column(shard)]
    return _unpack(shards) if shards else folder


def _download(repo: str) -> Path:
    """Download a data set. A finished download is used again without asking the Hub."""
    try:
        done = cached_assets_path("leafbench", "downloads") / f"{derive_seed(repo):x}"
        if done.exists() and (folder := Path(done.read_text(encoding="utf-8"))).exists():
            return folder
        files = list_repo_files(repo, repo_type="dataset")
        patterns = ["*.parquet"] if any(file.endswith(".parquet") for file in files) else None
        say(f"Downloading {PREFIX}{repo}")
        folder = Path(snapshot_download(repo, repo_type="dataset", allow_patterns=patterns))
    except Exception as error:  # the client's HTTP library, and so its errors, change between its releases
        raise UserError(f"Cannot download {PREFIX}{repo}: {str(error).strip()}") from error
    done.write_text(str(folder), encoding="utf-8")
    return folder


def _open(shard: Path) -> Any:
    import pyarrow
    import pyarrow.parquet

    try:
        return pyarrow.parquet.ParquetFile(shard, buffer_size=2**20, pre_buffer=False)
    except (pyarrow.ArrowException, OSError) as error:
        raise UserError(f"{shard} cannot be read as Parquet: {error}") from error


def _image_column(shard: Path) -> str | None:
    paths = [column.path for column in _open(shard).schema]
    return next((path.removesuffix(".bytes") for path in paths if path.endswith(".bytes")), None)


def _label_column(schema: Any) -> tuple[str | None, list[str]]:
    """Return the class column's name, and the names of its numbers."""
    features = json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    for column, feature in features.items():
        if isinstance(feature, dict) and "names" in feature:
            return column, feature["names"]
    return next((x for x in schema.names if x.lower() in ("label", "labels", "class", "category")), None), []


def _unpack(shards: list[Path]) -> Path:
    """Unpack the photos to `<split>/<class>/<file>` in the Hub's cache, a few rows at a time."""
    key = derive_seed(*((shard.resolve(), shard.stat().st_size, shard.stat().st_mtime_ns) for shard in shards))
    folder = cached_assets_path("leafbench", "photos") / f"{key:x}"
    if folder.exists():
        return folder
    with atomic(folder) as temporary:
        count = 0
        for shard in track(shards, "Unpacking photos", len(shards)):
            file, image = _open(shard), _image_column(shard)
            label, names = _label_column(file.schema_arrow)
            split = re.search(r"\b(train|test|val(id(ation)?)?)\b", f"{shard.stem} {shard.parent.name}")
            for batch in file.iter_batches(4, columns=[x for x in (image, label) if x], use_threads=False):
                for row in batch.to_pylist():
                    count += 1
                    value, picture = row.get(label), row[image] or {}
                    known = isinstance(value, int) and 0 <= value < len(names)
                    name = Path(_safe(Path(picture.get("path") or "photo").name))
                    suffix = name.suffix if name.suffix.lower() in SUFFIXES else ".jpg"
                    place = temporary / (split[0] if split else "")
                    place /= _safe(names[value] if known else "" if value in (None, -1) else str(value))
                    place.mkdir(parents=True, exist_ok=True)
                    (place / f"{name.stem[:100]}-{count}{suffix}").write_bytes(picture.get("bytes") or b"")
    return folder


def _safe(name: str) -> str:
    """Make the name a single path component on any system."""
    return re.sub(r'[/\\:*?"<>|\x00-\x1f]', "-", name).strip(". ")
