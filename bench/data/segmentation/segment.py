"""`segment`: automatic leaf masks for a folder of photos."""

import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import say, track
from bench.data.files.images import read_photo, resize, upright_shape, write_image
from bench.data.files.maskstore import RECORD, SHEET, MaskRecord, MaskStore
from bench.data.files.sheets import contact_sheet, outlined
from bench.data.segmentation.ranking import CONFIDENT
from bench.data.sources.folders import read_source
from bench.data.sources.hub import local_folder
from bench.data.sources.photo import Photo, Source
from bench.data.sources.stored import with_stored_masks
from bench.errors import UserError, listing
from bench.files import fingerprint, read_record, require_same, write_record
from bench.names import find_file, relative_path
from bench.outputs import output_folder
from bench.parallel import parallel_map

SHEET_PHOTOS, SHEET_SIDE = 96, 160


def segment(
    photos: str | Path,
    out: str | Path,
    *,
    leaves: int = 1,
    layout: str | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Write a mask for each photo, with a leaf for each of its boxes or else up to `leaves` leaves.

    Calling it again continues. Returns each photo's `source`, `mask`, `confidence` and `status`.
    """
    source = read_source(local_folder(photos), annotated=False, layout=layout)
    for note in source.notes:
        say(note, "yellow")
    store = find_masks(source.root, source.photos, Path(out), leaves=leaves, device=device, overwrite=overwrite)
    table = store.write_table()
    say(", ".join(f"{count} {status}" for status, count in table["status"].value_counts().items()), "bold")
    for row in table[table["status"] == "unreadable"].itertuples():
        say(f"  Set aside {row.source}: {row.reason}", "yellow")
    sheet, folder = store.root / SHEET, shlex.quote(str(store.root))
    say(f"Look at {sheet}, or review them with: python -m bench app --masks {folder}")
    return table


def with_masks(source: Source, out: Path) -> tuple[list[Photo], dict[str, str]]:
    """Make the missing masks in `out`. Returns the photos that have a usable mask, and why the others have none."""
    photos = {photo.name: photo for photo in source.photos}
    if bare := [photo for photo in source.photos if not photo.annotation and not photo.set_aside]:
        say(f"Finding the leaf in {len(bare)} photos that have no mask")
        store = find_masks(source.root, bare, out, overwrite=True)
        photos |= {photo.name: photo for photo in with_stored_masks(bare, [store], [], by_name=True)}
    set_aside = {name: photo.set_aside for name, photo in photos.items() if photo.set_aside}
    return [photo for photo in photos.values() if not photo.set_aside], set_aside


def find_masks(
    root: Path, photos: list[Photo], out: Path, *, leaves: int = 1, device: str | None = None, overwrite: bool = False
) -> MaskStore:
    with output_folder(out, "masks"):
        digests = {photo.name: fingerprint([photo.path]) for photo in photos}
        if (out / RECORD).exists():
            require_same(out, read_record(out / RECORD), {"leaves": leaves})
            if not overwrite:
                _require_same_photos(MaskStore(out), root, digests)
        write_record(out / RECORD, {"photos": relative_path(root, out), "leaves": leaves})
        store = MaskStore(out)
        made_from = {source: (record.digest, record.boxes) for source, record in store.records.items()}
        if pending := [x for x in photos if made_from.get(x.name) != (digests[x.name], _hash_of_boxes(x))]:
            names = _mask_names(pending, store)
            records = {
                x.name: MaskRecord(source=x.name, digest=digests[x.name], boxes=_hash_of_boxes(x), mask=names[x.name])
                for x in pending
            }
            if new := _keep_reviews(store, records, pending):
                _segment_all(store, new, records, leaves, device)
            store.write_table()
            _write_sheet(store)
    return store


def _corners(photo: Photo) -> list[list[float]]:
    return [[box.left, box.top, box.right, box.bottom] for box in photo.boxes]


def _hash_of_boxes(photo: Photo) -> str:
    return fingerprint([], [f"{edge:.4f}" for box in _corners(photo) for edge in box]) if photo.boxes else ""


def _require_same_photos(store: MaskStore, root: Path, digests: dict[str, str]) -> None:
    """Refuse another folder's photos, and a photo that would displace a reviewed mask. A moved folder is the same."""
    present = set(digests.values())
    gone = [record for record in store.records.values() if record.digest not in present]
    moved = not store.photos.exists() and len(gone) <= len(store.records) / 2
    if store.photos == root.resolve() or moved:
        gone = [record for record in gone if record.status == "accepted" and record.source in digests]
    if gone:
        heading = f"{store.root} holds masks of other photos, in {store.photos}, which would be replaced:"
        advice = "Nothing was written. Name another --out, or add --overwrite."
        raise UserError(f"{listing(heading, [record.mask for record in gone])}\n{advice}")


def _mask_names(photos: list[Photo], store: MaskStore) -> dict[str, str]:
    """Name `x.jpg`'s mask `x.png`, unless another photo's mask has or wants that name: then `x.jpg.png`."""
    short = {photo.name: Path(photo.name).with_suffix(".png").as_posix() for photo in photos}
    taken = [record.mask for record in store.records.values() if record.source not in short]
    uses = Counter(name.casefold() for name in (*short.values(), *taken))
    return {name: mask if uses[mask.casefold()] == 1 else f"{name}.png" for name, mask in short.items()}


def _keep_reviews(store: MaskStore, records: dict[str, MaskRecord], photos: list[Photo]) -> list[Photo]:
    """Copy the reviewed masks of photos that were renamed, or whose boxes changed. Returns the other photos."""
    wanted = {record.digest for record in records.values()}
    reviews = {x.digest: (x, store.leaves(x)) for x in store.records.values() if x.reviewed and x.digest in wanted}
    for record in (record for record in records.values() if record.digest in reviews):
        old, leaves = reviews[record.digest]
        store.write(replace(record, confidence=old.confidence, status=old.status), leaves)
    return [photo for photo in photos if records[photo.name].digest not in reviews]


def _segment_all(
    store: MaskStore, photos: list[Photo], records: dict[str, MaskRecord], leaves: int, device: str | None
) -> None:
    from bench.data.segmentation.segmenter import SIDE, enlarge, segmenter
    from bench.device import pick_device

    def read(photo: Photo) -> np.ndarray | UserError:
        try:
            return resize(read_photo(photo.path, SIDE), SIDE)
        except UserError as error:
            return error

    model, lost = segmenter(pick_device(device)), []
    for photo, pixels in track(zip(photos, parallel_map(read, photos), strict=True), "Finding leaves", len(photos)):
        if isinstance(pixels, UserError):
            store.write(replace(records[photo.name], reason=photo.reason(pixels)), [])
            continue
        found = model.leaves_in(pixels, np.array(_corners(photo))) if photo.boxes else model.leaves(pixels, leaves)
        kept = [leaf for leaf in found if leaf.confidence >= CONFIDENT] or found[:1]
        confidence = kept[0].confidence if kept else 0.0
        status = "confident" if confidence >= CONFIDENT else "doubtful"
        record = replace(records[photo.name], confidence=round(confidence, 3), status=status)
        shape = upright_shape(photo.path)
        store.write(record, [enlarge(leaf.candidate.logits, shape) for leaf in kept] or [np.zeros(shape, bool)])
        if record.usable and len(kept) < len(photo.boxes):
            lost.append(f"{photo.name}: {len(photo.boxes) - len(kept)} of {len(photo.boxes)}")
    if lost:
        say(listing("These boxes hold no clear leaf, and are left out:", lost), "yellow")


def _write_sheet(store: MaskStore) -> None:
    """Show the least sure masks: doubtful ones outlined in red, usable ones in white."""
    tiles = []
    for source in store.in_review_order()[:SHEET_PHOTOS]:
        with suppress(UserError):  # the photo or its mask has been deleted
            pictures = read_photo(find_file(store.photos, source), SHEET_SIDE), store.read(source)
            colour = (255, 255, 255) if store.records[source].usable else (255, 0, 0)
            tiles.append(outlined(resize(pictures[0], SHEET_SIDE), resize(pictures[1], SHEET_SIDE), colour))
    write_image(store.root / SHEET, contact_sheet(tiles, 12, SHEET_SIDE))
