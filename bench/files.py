"""Files that survive a kill: atomic writes, versioned records, hashes, and folders that one process owns."""

import hashlib
import json
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from bench.errors import UserError
from bench.parallel import ahead, chunked

FORMAT = 1  # of sets, runs, checkpoints and studies
MARKER = ".leafbench-"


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


def sweep(folder: Path) -> None:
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
    except ValueError as error:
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
    """Store them in the file `record` of `folder`, unless it was started with others."""
    if (folder / record).exists():
        require_same(folder, read_record(folder / record), settings)
    write_record(folder / record, settings)


@contextmanager
def claim(folder: Path, kind: str) -> Iterator[None]:
    """Own `folder` for the block. It must be new, empty, or already a folder of this kind."""
    marker = folder / f"{MARKER}{kind}"
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder for the {kind}.")
    folder.mkdir(parents=True, exist_ok=True)
    ours = marker.exists() or (folder / f"{kind}.json").exists()
    if not ours and any(not path.name.startswith(".") for path in folder.iterdir()):
        raise UserError(f"{folder} holds other files, so it cannot hold the {kind}. Name a new or empty folder.")
    marker.touch()
    try:
        lock = FileLock(folder / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder} is in use by another LeafBench process. Wait for it to end.") from None
    with lock:
        sweep(folder)
        yield


def fingerprint(files: Sequence[Path], names: Sequence[str] = ()) -> str:
    """A hash of the files' contents, in order, and of the names."""

    def digest(paths: Sequence[Path]) -> bytes:
        total = hashlib.sha256()
        for path in filter(Path.is_file, paths):
            with path.open("rb") as file:
                total.update(hashlib.file_digest(file, "sha256").digest())
        return total.digest()

    chunks = chunked(files, 64)
    digests = ahead(digest, chunks) if len(chunks) > 1 else map(digest, chunks)
    return hashlib.sha256(b"".join(digests) + ascii(list(names)).encode()).hexdigest()[:16]
