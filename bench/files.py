"""Files that survive a kill: atomic writes, versioned records and hashes."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bench.errors import UserError
from bench.parallel import chunked, parallel_map

FORMAT = 1  # of sets, runs, checkpoints and studies


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name for a file or folder, which becomes `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{secrets.token_hex(4)}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        _remove(temporary)


def remove_partial_files(folder: Path) -> None:
    """Remove what a killed `atomic` left in `folder`."""
    for path in folder.glob(".partial-*"):
        _remove(path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8", newline="")


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **record}, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from error


def read_record(path: Path) -> dict[str, Any]:
    record = read_json(path)
    version = record.pop("format", None) if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise UserError(f"{path} was not written by LeafBench: it has no format version.")
    if version > FORMAT:
        raise UserError(f"{path} has format {version}; this release reads up to {FORMAT}. Upgrade LeafBench.")
    return record


def require_same(folder: Path, stored: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse to continue in `folder` with other settings than it was started with."""
    changes = [
        f"  {key.replace('_', ' ')}: was {stored[key]}, now {value}"
        for key, value in wanted.items()
        if stored.get(key, value) != value
    ]
    if changes:
        advice = "Nothing was overwritten. Use the same data and settings, or another --out folder."
        raise UserError("\n".join([f"{folder} was made with other data or settings:", *changes, advice]))


def keep_settings(folder: Path, record: str, settings: dict[str, Any]) -> None:
    """Store the settings in the file `record` of `folder`, or refuse if it was started with others."""
    if (folder / record).exists():
        require_same(folder, read_record(folder / record), settings)
    write_record(folder / record, settings)


def fingerprint(files: Sequence[Path], names: Sequence[str] = ()) -> str:
    """Hash the files' contents, in order, and the names."""

    def digest(paths: Sequence[Path]) -> bytes:
        total = hashlib.sha256()
        for path in filter(Path.is_file, paths):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.digest()

    chunks = chunked(files, 64)
    digests = parallel_map(digest, chunks) if len(chunks) > 1 else map(digest, chunks)
    return hashlib.sha256(b"".join(digests) + ascii(list(names)).encode()).hexdigest()[:16]
