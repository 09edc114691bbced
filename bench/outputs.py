"""Where a command may write. Every writer asks here first, so that none replaces a file of the user's."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from bench.errors import UserError, listing
from bench.files import fingerprint, read_json, remove_partial_files
from bench.journal import Journal

MARKER = ".leafbench-"  # followed by the kind of folder
LEDGER = ".written-by-leafbench"
LOCK = ".lock"
KINDS = "set", "run", "masks", "study", "images", "model"

# A copy may have lost its marker, and the first release left empty ones. A record with these keys is proof too.
_RECORDS = {
    "set.json": ("set", {"size", "hash", "origin", "inputs"}),
    "run.json": ("run", {"set", "settings", "weights"}),
    "utility/utility.json": ("run", {"data_hash", "generator_steps"}),
    "masks.json": ("masks", {"photos", "leaves"}),
    "study.json": ("study", {"id", "track", "items"}),
    "images.json": ("images", {"data_hash", "mode", "seed"}),
}


def folder_kind(folder: Path) -> str | None:
    """Return which of `KINDS` the folder is, or None unless LeafBench demonstrably wrote it."""
    for kind in KINDS:
        with suppress(OSError):
            if (folder / f"{MARKER}{kind}").stat().st_size:
                return kind
    for name, (kind, keys) in _RECORDS.items():
        with suppress(UserError, OSError):
            record = read_json(folder / name)
            if isinstance(record, dict) and record.keys() >= {"format", *keys}:
                return kind
    return None


@contextmanager
def output_folder(folder: Path, kind: str) -> Iterator[None]:
    """Lock `folder` for the block. It must be new, empty, or ours and of this kind; a refusal leaves it untouched."""
    if folder.is_file():
        raise UserError(f"{folder} is a file. Name a folder for the {kind}.")
    existed, found = folder.exists(), folder_kind(folder)
    if found != kind and (found or any(folder.glob("[!.]*"))):
        raise UserError(f"{folder} holds other files, so it cannot hold the {kind}. Name a new or empty folder.")
    folder.mkdir(parents=True, exist_ok=True)
    own_files = {folder / f"{MARKER}{kind}", folder / LOCK}
    try:
        lock = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{folder} is in use by another LeafBench process. Wait for it to end.") from None
    try:
        with lock:
            if not found:
                (folder / f"{MARKER}{kind}").write_text("LeafBench wrote this folder.\n")
            remove_partial_files(folder)
            yield
    finally:
        if set(folder.iterdir()) <= own_files:  # nothing came of it, so the folder may yet fill with the user's files
            for path in own_files:
                path.unlink(missing_ok=True)
            if not existed:
                folder.rmdir()


class OutputFiles:
    """Files that we write among the user's. A ledger in `folder` holds each one's hash, and what it was made from.

    A file is replaced without `overwrite` only if it is ours, unedited, and made from the same source again.
    """

    def __init__(self, folder: Path, *, overwrite: bool = False) -> None:
        self.folder, self.overwrite, self.ledger = folder, overwrite, Journal(folder / LEDGER, "file")

    def _name(self, path: Path) -> str:
        return path.relative_to(self.folder).as_posix()

    def is_unedited(self, path: Path) -> bool:
        entry = self.ledger.items.get(self._name(path))
        return entry is not None and path.is_file() and entry["hash"] == fingerprint([path])

    def check(self, targets: Mapping[Path, str], inputs: Iterable[Path] = ()) -> None:
        """Refuse unless every target may be written. `targets` maps each to a name for its source."""
        existing = [path for path in targets if os.path.lexists(path)]
        protected = {_identity(path) for path in inputs if existing and path.exists()}
        for parent in {parent for path in targets for parent in path.parents}:
            if parent.is_file():
                raise UserError(f"{parent} is a file, and the output needs a folder there. Name another place.")
        clashes = []
        for path in existing:
            if path.is_dir():
                raise UserError(f"{path} is a folder. Name a file.")
            if path.exists() and _identity(path) in protected:
                raise UserError(f"The result would overwrite the input {path}. Name another place.")
            entry = self.ledger.items.get(self._name(path))
            if (
                not entry
                and (kind := next(filter(None, map(folder_kind, path.resolve().parents)), "images")) != "images"
            ):
                raise UserError(f"{path} is part of a stored {kind}, which is never overwritten. Name another place.")
            if not (entry and entry["source"] == targets[path] and self.is_unedited(path)):
                clashes.append(str(path))
        if clashes and not self.overwrite:
            advice = "Nothing was written. Name another place, or add --overwrite."
            raise UserError(f"{listing('These files would be replaced:', clashes)}\n{advice}")

    def record(self, path: Path, source: str = "") -> None:
        self.ledger.add({"file": self._name(path), "hash": fingerprint([path]), "source": source})


@contextmanager
def output_file(path: Path, source: Path, *, overwrite: bool = False) -> Iterator[None]:
    """Check one file that is made from `source`, and record it once the block has written it."""
    files = OutputFiles(path.parent, overwrite=overwrite)
    files.check({path: source_id(source)}, [source])
    yield
    files.record(path, source_id(source))


def source_id(path: Path) -> str:
    """Name an input in a ledger, without giving its path away."""
    return fingerprint([], [str(path.resolve())])


def _identity(path: Path) -> tuple[int, int]:
    """Identify a file under any spelling of its path, and through links."""
    status = path.stat()
    return status.st_dev, status.st_ino
