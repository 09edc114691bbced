"""Reads every photo and mask once, writes them at the set's size, and splits them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.files.images import read_photo, resize, write_image
from bench.data.files.masks import WrongMaskError
from bench.data.prepared.dataset import LEAF_COLUMNS, LESIONS
from bench.data.prepared.duplicates import thumbnail
from bench.data.prepared.split import split_leaves
from bench.data.sources.photo import Photo
from bench.errors import UserError, listing
from bench.names import printable, slug
from bench.parallel import in_parallel

MIN_PIXELS = 4  # of a leaf, and of its background, at the set's size


@dataclass
class _Read:
    photo: Photo
    rows: list[dict[str, object]] = field(default_factory=list)
    set_aside: str | None = None
    mask_error: WrongMaskError | None = None


def read_photos(photos: list[Photo], root: Path, size: int, seen: Sequence[str]) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the table of leaves, and the reason for each photo that was set aside."""
    reads = in_parallel(lambda item: _read(*item, root, size), list(enumerate(photos, 1)), "Reading photos")
    if errors := [read.mask_error for read in reads if read.mask_error]:
        raise UserError("\n".join([*_by_cause(errors), "Fix or remove these annotations, then run the command again."]))
    set_aside = {read.photo.name: read.set_aside for read in reads if read.set_aside}
    rows = pd.DataFrame([row for read in reads for row in read.rows])
    if rows.empty:
        return pd.DataFrame(columns=LEAF_COLUMNS), set_aside
    leaves, leaking = split_leaves(rows, seen)
    for row in rows[rows["source"].isin(leaking)].itertuples():
        (root / row.real).unlink(missing_ok=True)
        (root / row.mask).unlink()
    return leaves[LEAF_COLUMNS], set_aside | leaking


def _by_cause(errors: list[WrongMaskError]) -> list[str]:
    """Say each cause once, above the masks and photos that it concerns."""
    causes = defaultdict(list)
    for error in errors:
        causes[error.cause].append(error)
    lines = [
        listing(
            f"Each of these {len(found)} masks {cause}:",
            [f"{x.file}, of {x.photo}" + f" ({x.detail})" * bool(x.detail) for x in found],
        )
        if len(found) > 1
        else str(found[0])
        for cause, found in causes.items()
    ]
    return list(map(printable, lines))


def _read(number: int, photo: Photo, root: Path, size: int) -> _Read:
    try:
        pixels = read_photo(photo.path, at_least=2 * size)
        masks = [(resize(mask, size), photo.lesions_in(mask)) for mask in photo.leaves()]
    except WrongMaskError as error:
        return _Read(photo, mask_error=error)
    except UserError as error:
        return _Read(photo, set_aside=photo.reason(error))

    read = _Read(photo)
    name = f"{number:05d}-{slug(photo.path.stem)}"
    shared = {"source": photo.name, "given": photo.split, "thumbnail": thumbnail(pixels)}
    for leaf, (mask, lesions) in enumerate(masks):
        if MIN_PIXELS <= np.count_nonzero(mask) <= mask.size - MIN_PIXELS:
            paths = {"real": f"real_images/{name}.png", "mask": f"masks/{name}_{leaf + 1}.png"}
            write_image(root / paths["mask"], mask)
            if lesions is not None:
                write_image(root / LESIONS / Path(paths["mask"]).name, resize(lesions, size))
            read.rows.append({**paths, **shared, "leaf": leaf, "label": photo.label(leaf)})
    if read.rows:
        write_image(root / f"real_images/{name}.png", resize(pixels, size))
    else:
        read.set_aside = f"its leaf, or its background, vanishes at {size} px"
    return read
