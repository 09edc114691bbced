"""`segment`: automatic leaf masks for a folder of photos."""

import os
import shlex
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import say, track
from bench.data.candidates import CONFIDENT
from bench.data.hub import local_folder
from bench.data.images import read_photo, resize, upright_shape, write_image
from bench.data.maskstore import RECORD, USABLE, MaskStore
from bench.data.sheets import contact_sheet, outlined
from bench.data.sources import Photo, Source, read_source
from bench.errors import UserError
from bench.files import claim, fingerprint, read_record, require_same, write_record
from bench.parallel import ahead

SHEET_PHOTOS, SHEET_SIDE = 96, 160


def segment(photos: str | Path, out: str | Path, *, leaves: int = 1, device: str | None = None) -> pd.DataFrame:
    """Write a mask for each photo, with up to `leaves` leaves in it. Calling it again continues.

    Returns each photo's `source`, `mask`, `confidence` and `status`.
    """
    source = read_source(local_folder(photos), annotated=False)
    store = find_masks(source.root, source.photos, Path(out), leaves=leaves, device=device)
    table = store.write_table()
    say(", ".join(f"{count} {status}" for status, count in table["status"].value_counts().items()), "bold")
    for row in table[table["status"] == "unreadable"].itertuples():
        say(f"  Set aside {row.source}: {row.reason}", "yellow")
    sheet, folder = store.root / "contact-sheet.jpg", shlex.quote(str(store.root))
    say(f"Look at {sheet}, or review them with: python -m bench app --masks {folder}")
    return table


def with_masks(source: Source, given: Path | None, out: Path) -> tuple[list[Photo], dict[str, str]]:
    """The photos that have a usable mask, after making the missing ones in `out`; and why the others have none.

    A photo that the folder `given` already holds as doubtful or rejected is not tried again.
    """
    bare = [photo for photo in source.photos if not photo.annotation]
    judged = MaskStore(given) if given and (given / RECORD).exists() else None
    stores = {photo.name: judged for photo in bare if judged and photo.name in judged.records}
    made = {}
    if new := [photo for photo in bare if photo.name not in stores]:
        say(f"Finding the leaf in {len(new)} photos that have no mask")
        stores |= dict.fromkeys((photo.name for photo in new), find_masks(source.root, new, out))
        for photo in read_source(source.root, [out]).photos:
            if photo.name in stores and photo.annotation:
                made[photo.name] = replace(photo, annotation=replace(photo.annotation, kind="SAM 2.1"))
    set_aside = {
        name: store.reason_unusable(name) or "it has no mask" for name, store in stores.items() if name not in made
    }
    return [made.get(photo.name, photo) for photo in source.photos if photo.name not in set_aside], set_aside


def find_masks(root: Path, photos: list[Photo], out: Path, *, leaves: int = 1, device: str | None = None) -> MaskStore:
    with claim(out, "masks"):
        if (out / RECORD).exists():
            require_same(out, read_record(out / RECORD), {"leaves": leaves})
        write_record(out / RECORD, {"photos": os.path.relpath(root.resolve(), out.resolve()), "leaves": leaves})
        store = MaskStore(out)
        digests = {photo.name: fingerprint([photo.path]) for photo in photos}
        pending = [x for x in photos if store.records.get(x.name, {}).get("digest") != digests[x.name]]
        if pending:
            _segment_all(store, pending, _mask_names(photos), digests, leaves, device)
            store.write_table()
            _write_sheet(store)
    return store


def _mask_names(photos: list[Photo]) -> dict[str, str]:
    """`x.jpg` gets `x.png`, unless there is an `x.webp` as well: then each keeps its whole name."""
    short = {photo.name: Path(photo.name).with_suffix(".png").as_posix() for photo in photos}
    uses = Counter(name.casefold() for name in short.values())
    return {name: mask if uses[mask.casefold()] == 1 else f"{name}.png" for name, mask in short.items()}


def _segment_all(
    store: MaskStore,
    photos: list[Photo],
    names: dict[str, str],
    digests: dict[str, str],
    leaves: int,
    device: str | None,
) -> None:
    from bench.data.segmenter import SIDE, enlarge, segmenter
    from bench.device import pick_device

    def read(photo: Photo) -> np.ndarray | UserError:
        try:
            return resize(read_photo(photo.path, SIDE), SIDE)
        except UserError as error:
            return error

    model = segmenter(pick_device(device))
    for photo, pixels in track(zip(photos, ahead(read, photos), strict=True), "Finding leaves", len(photos)):
        record: dict[str, object] = {"source": photo.name, "mask": names[photo.name], "digest": digests[photo.name]}
        if isinstance(pixels, UserError):
            store.write(record | {"confidence": 0.0, "status": "unreadable", "reason": photo.reason(pixels)}, [])
            continue
        found, shape = model.leaves(pixels, leaves), upright_shape(photo.path)
        kept = [leaf for leaf in found if leaf.confidence >= CONFIDENT] or found[:1]
        confidence = kept[0].confidence if kept else 0.0
        record |= {"confidence": round(confidence, 3), "status": "confident" if confidence >= CONFIDENT else "doubtful"}
        store.write(record, [enlarge(leaf.logits, shape) for leaf in kept] or [np.zeros(shape, bool)])


def _write_sheet(store: MaskStore) -> None:
    """The least sure masks: doubtful ones outlined in red, usable ones in white."""
    tiles = []
    for source in store.in_review_order()[:SHEET_PHOTOS]:
        if (store.photos / source).exists():
            pictures = read_photo(store.photos / source, SHEET_SIDE), store.read(source)
            colour = (255, 255, 255) if store.records[source]["status"] in USABLE else (255, 0, 0)
            tiles.append(outlined(resize(pictures[0], SHEET_SIDE), resize(pictures[1], SHEET_SIDE), colour))
    write_image(store.root / "contact-sheet.jpg", contact_sheet(tiles, 12, SHEET_SIDE))
