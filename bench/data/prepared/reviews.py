"""Notices masks that were accepted or rejected after a set was made from them."""

import os
import shlex
from collections import defaultdict
from pathlib import Path

import numpy as np

from bench.data.files.images import resize
from bench.data.files.masks import read_mask
from bench.data.files.maskstore import RECORD, MaskRecord, MaskStore
from bench.data.prepared.dataset import AUTO_MASKS, PreparedSet
from bench.errors import UserError, listing
from bench.files import fingerprint
from bench.outputs import folder_kind

SAME_MASK = 0.002  # share of the pixels that resizing leaves one by one may change


def reviews_in(folder: Path | None) -> dict[str, MaskRecord]:
    """Return the reviewed masks in a folder, each under a hash of the decision and the mask."""
    if folder is None or folder_kind(folder) != "masks" or not (folder / RECORD).exists():
        return {}
    store = MaskStore(folder)
    return {fingerprint([store.file(x)], [x.source, x.status]): x for x in store.records.values() if x.reviewed}


def later_reviews(data: PreparedSet) -> dict[Path, list[str]]:
    """List, by folder of masks, the photos whose review the set contradicts."""
    masks, changed, known = defaultdict(list), defaultdict(list), set(data.summary.get("reviews", ()))
    for leaf in data.leaves():
        masks[leaf.source].append(data.root / leaf.mask)
    for folder in (Path(os.path.normpath(data.root / name)) for name in (data.masks, AUTO_MASKS) if name):
        later = [record for key, record in reviews_in(folder).items() if key not in known]
        for record in later:
            if record.source in masks and record.usable:
                used = np.any(list(map(read_mask, masks[record.source])), 0)
                outdated = np.mean(used != resize(read_mask(folder / record.mask), data.size)) > SAME_MASK
            else:
                outdated = record.source in (data.summary["set_aside"] if record.usable else masks)
            if outdated:
                changed[folder].append(record.source)
    return changed


def require_no_later_review(data: PreparedSet) -> None:
    for folder, sources in later_reviews(data).items():
        advice = f"To use your review, give the photos with --masks {shlex.quote(str(folder))} and another --out."
        raise UserError(f"{listing(f'These masks were reviewed after {data.root} was made:', sources)}\n{advice}")
