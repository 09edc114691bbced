"""A folder of automatic masks. Usable ones lie under their photo's name; the rest wait in `_review/`."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.files.annotations import Annotation, from_file, to_rle
from bench.data.files.images import write_image
from bench.data.files.masks import read_mask
from bench.errors import UserError
from bench.files import atomic, fingerprint, read_record, write_record, write_text
from bench.journal import Journal
from bench.outputs import folder_kind
from bench.tables import write_csv

RECORD = "masks.json"
REVIEW = "_review"
HISTORY = ".history"  # each mask as it was before each decision
SHEET = "contact-sheet.jpg"
FORMAT_NAME = "SAM 2.1"
_REVIEW_ORDER = ("doubtful", "confident", "accepted", "rejected")


@dataclass(frozen=True, kw_only=True)
class MaskRecord:
    source: str  # the photo, relative to its folder
    digest: str  # of the photo's file: the mask is valid for these contents, under any name
    mask: str  # the mask's file
    confidence: float = 0.0
    status: str = "unreadable"  # or one of `_REVIEW_ORDER`
    reason: str = ""  # why the photo is unreadable
    boxes: str = ""  # a hash of the boxes that prompted the mask, if any did

    @property
    def usable(self) -> bool:
        return self.status in ("confident", "accepted")

    @property
    def reviewed(self) -> bool:
        return self.status in ("accepted", "rejected")

    @property
    def reason_unusable(self) -> str:
        reasons = {
            "doubtful": f"its automatic mask is doubtful (confidence {self.confidence:.2f})",
            "rejected": "its mask was rejected in review",
        }
        return self.reason or reasons.get(self.status, "its mask has been deleted")


class MaskStore:
    def __init__(self, root: Path) -> None:
        if folder_kind(root) != "masks" or not (root / RECORD).exists():
            raise UserError(
                f"{root} holds no automatic masks. Make some with: python -m bench segment PHOTOS --out DIR"
            )
        self.root = root
        settings = read_record(root / RECORD)
        self.photos, self.max_leaves = (root / settings["photos"]).resolve(), settings["leaves"]
        self.journal = Journal(root / "masks.jsonl", "source")
        self.records = {source: MaskRecord(**item) for source, item in self.journal.items.items()}

    def in_review_order(self) -> list[str]:
        """List the photos: doubtful ones first, and the least sure first within each status."""
        records = [record for record in self.records.values() if record.status in _REVIEW_ORDER]
        records.sort(key=lambda record: (_REVIEW_ORDER.index(record.status), record.confidence))
        return [record.source for record in records]

    def file(self, record: MaskRecord) -> Path:
        return self.root / ("" if record.usable else REVIEW) / record.mask

    def own_files(self) -> set[Path]:
        return {self.root / SHEET, *(path for record in self.records.values() for path in self._files(record))}

    def _files(self, record: MaskRecord) -> tuple[Path, Path]:
        return self.file(record), self.file(record).with_suffix(".json")

    def version(self, source: str) -> str:
        """Return a hash that changes whenever the photo's mask or its status does."""
        return fingerprint(self._files(self.records[source]), [source, self.records[source].status])

    def annotation(self, record: MaskRecord) -> Annotation | None:
        """Return the record's leaves, if its file exists."""
        file = next(filter(Path.exists, reversed(self._files(record))), None)
        return replace(from_file(file, Path(record.source)), format=FORMAT_NAME) if file else None

    def read(self, source: str) -> np.ndarray:
        return read_mask(self.file(self.records[source]))

    def write(self, record: MaskRecord, leaves: Sequence[np.ndarray]) -> None:
        """Write one picture of all the leaves and, where there are several, a COCO file that tells them apart."""
        file = self.file(record)
        if leaves:
            write_image(file, np.any(leaves, 0))
        file.with_suffix(".json").unlink(missing_ok=True)
        if len(leaves) > 1:
            image = {"id": 1, "file_name": record.source}
            outlines = [{"image_id": 1, "segmentation": to_rle(leaf)} for leaf in leaves]
            write_text(file.with_suffix(".json"), json.dumps({"images": [image], "annotations": outlines}))
        self._add(record)

    def _add(self, record: MaskRecord) -> None:
        """Record a mask whose files are in place, and remove those of the record that it replaces."""
        old = self.records.get(record.source)
        self.journal.add(asdict(record))
        self.records[record.source] = record
        for path in self._files(old) if old and self.file(old) != self.file(record) else ():
            path.unlink(missing_ok=True)

    def leaves(self, record: MaskRecord) -> list[np.ndarray]:
        annotation = self.annotation(record)
        return annotation.masks(self.read(record.source).shape[:2]) if annotation else []

    def decide(self, source: str, *, accept: bool, leaves: Sequence[np.ndarray] | None = None) -> None:
        """Accept or reject a photo's mask, or put `leaves` in its place. `undo` takes it back."""
        old = self.records[source]
        if accept and ((mask := self.read(source) if leaves is None else np.any(leaves, 0)).all() or not mask.any()):
            raise UserError(f"The mask of {source} is empty or covers everything. Click on the leaf, or reject it.")
        with atomic(self._history(source) / f"{len(self._earlier(source)):06d}") as saved:
            write_record(saved / "record.json", asdict(old))
            _copy(self._files(old), _saved_files(saved))
        record = replace(old, status="accepted" if accept else "rejected")
        if leaves is None:
            self._restore(record, saved=self._earlier(source)[-1])
        else:
            self.write(record, leaves)

    def undo(self, source: str) -> None:
        """Bring back the mask and the status that the photo had before its last decision."""
        if not (earlier := self._earlier(source)):
            raise UserError(f"There is nothing to undo for {source}.")
        self._restore(MaskRecord(**read_record(earlier[-1] / "record.json")), earlier[-1])
        shutil.rmtree(earlier[-1])

    def _history(self, source: str) -> Path:
        record = self.records[source]
        return self.root / HISTORY / fingerprint([], [source, record.digest, record.boxes])

    def _earlier(self, source: str) -> list[Path]:
        return sorted(self._history(source).glob("[!.]*"))

    def _restore(self, record: MaskRecord, saved: Path) -> None:
        _copy(_saved_files(saved), self._files(record))
        self._add(record)

    def write_table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.records.values()).reindex(
            columns=["source", "mask", "confidence", "status", "reason"]
        )
        table["mask"] = [self.file(x).relative_to(self.root).as_posix() for x in self.records.values()]
        table.loc[table["status"] == "unreadable", "mask"] = None
        write_csv(self.root / "masks.csv", table)
        return table


def _saved_files(folder: Path) -> tuple[Path, Path]:
    return folder / "mask.png", folder / "leaves.json"


def _copy(sources: Sequence[Path], targets: Sequence[Path]) -> None:
    """Make each target the same as its source, which may not exist."""
    for source, target in zip(sources, targets, strict=True):
        if source.exists():
            with atomic(target) as temporary:
                shutil.copyfile(source, temporary)
        else:
            target.unlink(missing_ok=True)
