"""Photos to a prepared set."""

import os
import shlex
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

import pandas as pd

from bench.console import say
from bench.data import iharmony
from bench.data.composites import given_styles, make_composites, own_styles
from bench.data.hub import local_folder
from bench.data.images import read_photo, write_image
from bench.data.intake import take_in
from bench.data.masks import read_mask
from bench.data.prepared import AUTO_MASKS, MANIFEST_COLUMNS, RECORD, PreparedSet
from bench.data.sample import SAMPLE_RECORD
from bench.data.segment import with_masks
from bench.data.sheets import contact_sheet, outlined
from bench.data.sources import Source, read_source
from bench.errors import UserError
from bench.files import claim, fingerprint, require_same, write_record, write_text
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
    composites: bool = True,
) -> PreparedSet:
    """Build the set in `out`, or open it if it was already built from the same photos.

    `limit` caps the photos of each class. `masks` is a further folder of masks, such as `segment` writes.
    Without `composites` the set has only its photos, masks and split.
    """
    if not 32 <= size <= MAX_SIZE or size % 8:
        raise UserError(f"The size must be a multiple of 8 from 32 to {MAX_SIZE}, not {size}.")
    folder, out, masks = local_folder(source), Path(out), Path(masks) if masks else None
    found: Source | pd.DataFrame
    if iharmony.has_composites(folder):
        found = iharmony.list_composites(folder, limit)
        names = sorted({name for column in ("composite", "mask", "real") for name in found[column]})
        contents = fingerprint([folder / name for name in names], [*names, *map(str, found["split"])])
    else:
        found = read_source(folder, [masks] if masks else []).limited(limit)
        contents = found.fingerprint()
    inputs = {"size": size, "limit": limit, "composites": composites, "hash_of_the_photos_and_masks": contents}

    with claim(out, "set"):
        if (out / RECORD).exists():
            require_same(out, PreparedSet.open(out).inputs, inputs)
            return PreparedSet.open(out)
        for name in "real_images", "masks", "composite_images":  # of an attempt that was stopped
            shutil.rmtree(out / name, ignore_errors=True)
        if isinstance(found, Source):
            leaves, manifest, summary = _from_photos(found, out, size, masks, composites)
        else:
            leaves, manifest, set_aside = iharmony.convert(found, folder, out, size)
            summary = {"masks": {"the given set": leaves["source"].nunique()}, "set_aside": set_aside}
            _require_both_sides(leaves, set_aside)
        _write_tables(out, leaves, manifest)
        pictures = [*leaves["real"].unique(), *leaves["mask"], *manifest["composite"]]
        record = {
            "size": size,
            "hash": fingerprint([out / name for name in ("manifest.csv", "leaves.csv", *pictures)]),
            "drawn": (folder / SAMPLE_RECORD).exists()
            or ((folder / RECORD).exists() and PreparedSet.open(folder).drawn),
            "origin": os.path.relpath(folder.resolve(), out.resolve()),
            "masks": os.path.relpath(masks.resolve(), out.resolve()) if masks else None,
        }
        write_record(out / RECORD, record | {"inputs": inputs, "summary": summary})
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
    composites: bool = True,
) -> PreparedSet:
    """A set that is already prepared is used as it is, unless another size or a limit is asked for."""
    if (Path(source) / RECORD).exists():
        given = PreparedSet.open(Path(source))
        if size in (None, given.size) and limit is None:
            return given
        default_size = given.size
    size, limit = size or default_size, limit or default_limit
    return prepare(source, out, size=size, limit=limit, masks=masks, composites=composites)


def _from_photos(
    source: Source, out: Path, size: int, masks: Path | None, composites: bool
) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Any]]:
    photos, set_aside = with_masks(source, masks, out / AUTO_MASKS)
    leaves, unusable = take_in(photos, out, size)
    set_aside |= unusable
    _require_both_sides(leaves, set_aside)
    kinds = Counter(photo.annotation.kind for photo in photos if photo.annotation and photo.name not in set_aside)
    summary = {"masks": kinds, "set_aside": set_aside}
    if not composites:
        return leaves, pd.DataFrame(columns=MANIFEST_COLUMNS), summary
    styles = given_styles(source.references, size) if source.references else own_styles(out, leaves)
    manifest, lost = make_composites(out, leaves, styles)
    if manifest.empty:
        raise UserError(f"No plausible composite could be made from these photos ({', '.join(lost)}). Add more.")
    return leaves, manifest, summary | {"lost": lost}


def _require_both_sides(leaves: pd.DataFrame, set_aside: dict[str, str]) -> None:
    if leaves.empty or not {"train", "test"} <= set(leaves["split"]):
        count = leaves["source"].nunique()
        reasons = [f"  {name}: {reason}" for name, reason in set_aside.items()]
        problem = f"Too few photos: {count} usable. Training and testing need two different photos of one class."
        raise UserError("\n".join([problem, *reasons]))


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


def describe(data: PreparedSet) -> None:
    """Print what was found, and each file that was set aside."""
    photos = data.all_leaves.drop_duplicates("source")
    say(f"{len(photos)} photos with {len(data.all_leaves)} leaves, at {data.size} px", "bold")
    for label, rows in photos.groupby("label"):
        sides = ", ".join(f"{(rows['split'] == split).sum()} {split}" for split in ("train", "val", "test"))
        say(f"  {label}: {len(rows)} ({sides})")
    say("  Masks: " + ", ".join(f"{count} from {kind}" for kind, count in data.summary["masks"].items()))
    twins = photos[photos.duplicated("group", keep=False)]
    say(f"  Twins: {len(twins)} photos in {twins['group'].nunique()} groups, each kept on one side of the split")
    if len(data.manifest):
        lost = ", ".join(f"{count} {flaw}" for flaw, count in data.summary.get("lost", {}).items())
        say(f"  Composites: {len(data.manifest)}" + (f"; rejected after every redraw: {lost}" if lost else ""))
    for name, reason in data.summary["set_aside"].items():
        say(f"  Set aside {name}: {reason}", "yellow")
    folder = shlex.quote(os.path.normpath(data.root / (data.masks or AUTO_MASKS)))
    if any("doubtful" in reason for reason in data.summary["set_aside"].values()):
        say(f"  Review doubtful masks with: python -m bench app --masks {folder}")
    if not data.masks and (data.root / AUTO_MASKS).exists():
        say(f"  Other commands reuse these masks, and your review of them, if you add: --masks {folder}")
