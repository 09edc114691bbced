"""Photos to a prepared set."""

import shutil
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import pandas as pd

from bench.data.composites.recolour import given_styles, make_composites, own_styles
from bench.data.files.images import read_photo, write_image
from bench.data.files.masks import read_mask
from bench.data.files.sheets import contact_sheet, outlined
from bench.data.prepared import iharmony
from bench.data.prepared.dataset import (
    AUTO_MASKS,
    CONTENTS,
    LESIONS,
    MANIFEST_COLUMNS,
    RECORD,
    PreparedSet,
    is_prepared,
)
from bench.data.prepared.duplicates import is_among
from bench.data.prepared.earlier import is_earlier, is_from_parquet, was_made_from
from bench.data.prepared.intake import read_photos
from bench.data.prepared.reviews import require_no_later_review, reviews_in
from bench.data.prepared.summary import set_aside_lines
from bench.data.segmentation.segment import with_masks
from bench.data.sources.folders import read_source
from bench.data.sources.hub import local_folder
from bench.data.sources.photo import Source
from bench.data.sources.readers.choice import IHARMONY, TITLES, find_layout
from bench.data.sources.sample import SAMPLE_RECORD
from bench.errors import UserError, listing
from bench.files import fingerprint, read_record, require_same, write_record, write_text
from bench.names import relative_path
from bench.outputs import output_folder
from bench.seeds import SEED
from bench.tables import write_csv

MAX_SIZE = 1024


def prepare(
    source: str | Path,
    out: str | Path,
    *,
    size: int = 256,
    limit: int | None = None,
    masks: str | Path | None = None,
    layout: str | None = None,
    composites: bool = True,
    seen: Sequence[str] = (),
) -> PreparedSet:
    """Build the set in `out`, or open it if it was already built from the same photos.

    `limit` caps the photos of each class. `masks` is a further folder of masks, such as `segment` writes.
    `layout` says how to read the photos, where more than one way fits.
    Without `composites` the set has only its photos, masks and split. `seen` holds the perceptual hashes of photos
    that a model was trained on, none of which is held out.
    """
    if not 32 <= size <= MAX_SIZE or size % 8:
        raise UserError(f"The size must be a multiple of 8 from 32 to {MAX_SIZE}, not {size}.")
    folder, out, masks, layout = local_folder(source), Path(out), Path(masks) if masks else None, find_layout(layout)
    inputs: dict[str, Any] = {"size": size, "limit": limit, "composites": composites}
    origin = {key: path and relative_path(path, out) for key, path in {"origin": folder, "masks": masks}.items()}
    found: Source | pd.DataFrame | None = None
    if iharmony.is_iharmony(folder, layout):
        _refuse_masks(folder, masks)
        found = table = iharmony.list_composites(folder, limit)
        names = sorted({name for column in ("composite", "mask", "real") for name in table[column]})
        inputs[CONTENTS] = fingerprint([folder / name for name in names], [*names, *map(str, table["split"])])
    elif is_prepared(out) and is_earlier(stored := PreparedSet.open(out)) and was_made_from(stored, folder, masks):
        origin["origin"] = stored.origin if is_from_parquet(stored, folder) else origin["origin"]
    else:
        found = read_source(folder, [masks] if masks else [], layout=layout).limited(limit)
        inputs |= {CONTENTS: found.fingerprint(), "hash_of_the_classes_and_split": found.fingerprint_of_labels()}

    with output_folder(out, "set"):
        if found is None or (out / RECORD).exists():
            require_same(out, (stored := PreparedSet.open(out)).inputs, inputs)
            require_no_later_review(stored)
            if leaked := _seen_test_photos(stored, seen):
                heading = f"The given weights were trained on these test photos of {out}. Name another --out."
                raise UserError(listing(heading, leaked))
            if (record := read_record(out / RECORD)) != record | origin:  # the photos have moved
                write_record(out / RECORD, record | origin)
            return PreparedSet.open(out)
        for name in "real_images", "masks", LESIONS, "composite_images":  # of an attempt that was stopped
            shutil.rmtree(out / name, ignore_errors=True)
        if isinstance(found, Source):
            leaves, manifest, summary = _from_photos(found, out, size, composites, seen)
        else:
            leaves, manifest, set_aside = iharmony.convert(found, folder, out, size, seen)
            summary = {"masks": {"the given set": leaves["source"].nunique()}, "set_aside": set_aside}
            summary |= {"layout": TITLES[IHARMONY], **iharmony.origins(folder, found)}
            _require_train_and_test(leaves, set_aside)
        summary["layout_option"] = layout
        _write_tables(out, leaves, manifest)
        summary["reviews"] = [*reviews_in(masks), *reviews_in(out / AUTO_MASKS)]
        synthetic = (folder / SAMPLE_RECORD).exists() or (is_prepared(folder) and PreparedSet.open(folder).synthetic)
        digest = PreparedSet(root=out, size=size, inputs=inputs, summary=summary).hash
        record = {"size": size, "hash": digest, "drawn": synthetic, **origin, "inputs": inputs, "summary": summary}
        write_record(out / RECORD, record)
    return PreparedSet.open(out)


def open_or_prepare(
    source: str | Path,
    out: Path,
    *,
    size: int | None,
    limit: int | None,
    masks: str | Path | None,
    default_size: int,
    default_limit: int | None = None,
    layout: str | None = None,
    composites: bool = True,
    seen: Sequence[str] = (),
) -> PreparedSet:
    """Use a prepared set as it is, unless another size, a limit, or photos that a model has seen rule that out."""
    if is_prepared(Path(source)):
        given = PreparedSet.open(Path(source))
        _refuse_masks(given.root, masks)
        require_no_later_review(given)
        if size in (None, given.size) and limit is None and not _seen_test_photos(given, seen):
            return given
        default_size, default_limit = given.size, None
    size, limit = size or default_size, limit or default_limit
    return prepare(source, out, size=size, limit=limit, masks=masks, layout=layout, composites=composites, seen=seen)


def _refuse_masks(folder: Path, masks: str | Path | None) -> None:
    if masks:
        raise UserError(
            f"{folder} is already prepared, with its own masks, so --masks {masks} cannot apply to it. "
            "Leave --masks out, or give the folder of photos as the data."
        )


def _seen_test_photos(data: PreparedSet, seen: Sequence[str]) -> list[str]:
    test = {x.real: x.source for x in data.leaves("test")} | {x.real: x.source for x in data.composites("test")}
    return list(compress(test.values(), is_among(data.perceptual_hashes(test), seen))) if seen else []


def _from_photos(
    source: Source, out: Path, size: int, composites: bool, seen: Sequence[str]
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    photos, set_aside = with_masks(source, out / AUTO_MASKS)
    leaves, unusable = read_photos(photos, out, size, seen)
    set_aside |= unusable
    _require_train_and_test(leaves, set_aside, source.notes)
    formats = Counter(photo.annotation.format for photo in photos if photo.annotation and photo.name not in set_aside)
    summary = {"masks": formats, "set_aside": set_aside, "notes": source.notes, "layout": source.layout}
    summary |= {"classes_from": source.classes_from, "split_from": source.split_from}
    summary["from_boxes"] = sum(bool(photo.boxes) and photo.name not in set_aside for photo in photos)
    summary["val_is_given"] = any(photo.split == "val" for photo in photos)
    if not composites:
        return leaves, pd.DataFrame(columns=MANIFEST_COLUMNS), summary
    styles = given_styles(source.references, size) if source.references else own_styles(out, leaves)
    manifest, lost = make_composites(out, leaves, styles)
    if manifest.empty:
        raise UserError(f"No plausible composite could be made from these photos ({', '.join(lost)}). Add more.")
    return leaves, manifest, summary | {"lost": lost}


def _require_train_and_test(leaves: pd.DataFrame, set_aside: dict[str, str], notes: Sequence[str] = ()) -> None:
    if leaves.empty or not {"train", "test"} <= set(leaves["split"]):
        count = leaves["source"].nunique()
        problem = f"Too few photos: {count} usable. Training and testing need two different photos of one class, "
        problem += "and a photo that given weights were trained on is never tested on."
        raise UserError("\n  ".join([problem, *notes, *set_aside_lines(set_aside)]))


def _write_tables(out: Path, leaves: pd.DataFrame, manifest: pd.DataFrame) -> None:
    write_csv(out / "leaves.csv", leaves)
    write_csv(out / "manifest.csv", manifest)
    for split, rows in manifest.groupby("split"):
        write_text(out / f"IHD_{split}.txt", "".join(f"{name}\n" for name in rows["composite"]))
    tiles = []
    for row in leaves.sample(min(24, len(leaves)), random_state=SEED).sort_values("label").itertuples():
        made = [read_photo(out / name) for name in manifest["composite"][manifest["mask"] == row.mask]]
        tiles += [outlined(read_photo(out / row.real), read_mask(out / row.mask)), *[*made, None, None, None][:3]]
    write_image(out / "contact-sheet.jpg", contact_sheet(tiles, columns=12))
