"""A folder of automatic masks. Usable ones lie under their photo's name; the rest wait in `_review/`."""

import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.files.annotations import Annotation, from_file, to_rle
from bench.data.files.images import write_image
from bench.data.files.masks import read_mask
from bench.errors import UserError
from bench.files import read_record, write_text
from bench.journal import Journal
from bench.outputs import folder_kind
from bench.tables import write_csv

RECORD = "masks.json"
REVIEW = "_review"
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
        self.photos = (root / read_record(root / RECORD)["photos"]).resolve()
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
        pictures = set(map(self.file, self.records.values()))
        return {self.root / SHEET, *pictures, *(path.with_suffix(".json") for path in pictures)}

    def annotation(self, record: MaskRecord) -> Annotation | None:
        """Return the record's leaves, if its file exists."""
        file = next(filter(Path.exists, (self.file(record).with_suffix(".json"), self.file(record))), None)
        return replace(from_file(file, Path(record.source)), format=FORMAT_NAME) if file else None

    def read(self, source: str) -> np.ndarray:
        return read_mask(self.file(self.records[source]))

    def write(self, record: MaskRecord, leaves: list[np.ndarray]) -> None:
        """Write one picture of all the leaves and, where there are several, a COCO file that tells them apart."""
        file, old = self.file(record), self.records.get(record.source)
        if leaves:
            write_image(file, np.any(leaves, 0))
        file.with_suffix(".json").unlink(missing_ok=True)
        if len(leaves) > 1:
            image = {"id": 1, "file_name": record.source}
            outlines = [{"image_id": 1, "segmentation": to_rle(leaf)} for leaf in leaves]
            write_text(file.with_suffix(".json"), json.dumps({"images": [image], "annotations": outlines}))
        self._add(record)
        if old and self.file(old) != file:
            for suffix in ".png", ".json":
                self.file(old).with_suffix(suffix).unlink(missing_ok=True)

    def _add(self, record: MaskRecord) -> None:
        self.journal.add(asdict(record))
        self.records[record.source] = record

    def leaves(self, record: MaskRecord) -> list[np.ndarray]:
        annotation = self.annotation(record)
        return annotation.masks(self.read(record.source).shape[:2]) if annotation else []

    def decide(self, source: str, mask: np.ndarray, *, accept: bool) -> None:
        if accept and (mask.all() or not mask.any()):
            raise UserError("This mask is empty or covers everything. Click on the leaf, or reject the photo.")
        old = self.records[source]
        leaves = self.leaves(old) if np.array_equal(mask, self.read(source)) else [mask]
        self.write(replace(old, status="accepted" if accept else "rejected"), leaves)
        self.write_table()

    def write_table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.records.values()).reindex(
            columns=["source", "mask", "confidence", "status", "reason"]
        )
        table["mask"] = [self.file(x).relative_to(self.root).as_posix() for x in self.records.values()]
        table.loc[table["status"] == "unreadable", "mask"] = None
        write_csv(self.root / "masks.csv", table)
        return table
