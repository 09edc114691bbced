"""A folder of automatic masks. Only usable ones lie where the reader looks; the rest wait in `_review/`."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.data.annotations import to_rle
from bench.data.images import write_image
from bench.data.masks import read_mask
from bench.errors import UserError
from bench.files import read_record, write_text
from bench.journal import Journal
from bench.tables import write_csv

RECORD = "masks.json"
REVIEW = "_review"
USABLE = ("confident", "accepted")
_REVIEW_ORDER = ("doubtful", "confident", "accepted", "rejected")


class MaskStore:
    def __init__(self, root: Path) -> None:
        if not (root / RECORD).exists():
            raise UserError(
                f"{root} holds no automatic masks. Make some with: python -m bench segment PHOTOS --out DIR"
            )
        self.root = root
        self.photos = (root / read_record(root / RECORD)["photos"]).resolve()
        self.journal = Journal(root / "masks.jsonl", "source")

    @property
    def records(self) -> dict[str, dict[str, Any]]:
        """By photo: `mask` (its file's name), `confidence`, `status`, and the photo's `digest`."""
        return self.journal.items

    def in_review_order(self) -> list[str]:
        """Doubtful ones first, and the least sure first within each status."""
        records = [record for record in self.records.values() if record["status"] in _REVIEW_ORDER]
        records.sort(key=lambda record: (_REVIEW_ORDER.index(record["status"]), record["confidence"]))
        return [record["source"] for record in records]

    def _file(self, record: dict[str, Any]) -> Path:
        return self.root / ("" if record["status"] in USABLE else REVIEW) / record["mask"]

    def read(self, source: str) -> np.ndarray:
        return read_mask(self._file(self.records[source]))

    def write(self, record: dict[str, Any], leaves: list[np.ndarray]) -> None:
        """One picture of all the leaves and, where there are several, a COCO file that tells them apart."""
        file, old = self._file(record), self.records.get(record["source"])
        if leaves:
            write_image(file, np.any(leaves, 0))
        file.with_suffix(".json").unlink(missing_ok=True)
        if len(leaves) > 1:
            image = {"id": 1, "file_name": record["source"]}
            outlines = [{"image_id": 1, "segmentation": to_rle(leaf)} for leaf in leaves]
            write_text(file.with_suffix(".json"), json.dumps({"images": [image], "annotations": outlines}))
        self.journal.add(record)
        if old and self._file(old) != file:
            for suffix in ".png", ".json":
                self._file(old).with_suffix(suffix).unlink(missing_ok=True)

    def decide(self, source: str, mask: np.ndarray, *, accept: bool) -> None:
        if accept and (mask.all() or not mask.any()):
            raise UserError("This mask is empty or covers everything. Click on the leaf, or reject the photo.")
        record = self.records[source] | {"status": "accepted" if accept else "rejected"}
        if self._file(record) == self._file(self.records[source]) and np.array_equal(mask, self.read(source)):
            self.journal.add(record)
        else:
            self.write(record, [mask])
        self.write_table()

    def write_table(self) -> pd.DataFrame:
        table = pd.DataFrame(self.records.values(), columns=["source", "mask", "confidence", "status", "reason"])
        table["mask"] = [self._file(x).relative_to(self.root).as_posix() for x in self.records.values()]
        table.loc[table["status"] == "unreadable", "mask"] = None
        write_csv(self.root / "masks.csv", table)
        return table

    def reason_unusable(self, source: str) -> str | None:
        record = self.records[source]
        reasons = {
            "doubtful": f"its automatic mask is doubtful (confidence {record['confidence']:.2f})",
            "rejected": "its mask was rejected in review",
        }
        return record.get("reason") or reasons.get(record["status"])
