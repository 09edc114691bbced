"""Automatic masks that were made earlier, given back to their photos."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from bench.data.files.marks import Annotation
from bench.data.files.masks import bounds
from bench.data.files.maskstore import MaskRecord, MaskStore
from bench.data.sources.photo import Box, Photo
from bench.files import fingerprint
from bench.parallel import parallel_map


def with_stored_masks(
    photos: list[Photo], stores: list[MaskStore], notes: list[str], *, by_name: bool = False
) -> list[Photo]:
    """Give each photo its automatic mask or its review's verdict. Only an accepted mask outranks the user's own."""
    stored, names = defaultdict(list), {name for store in stores for name in store.records}
    for store in stores:
        for record in store.records.values():
            stored[record.source if by_name else record.digest].append((store, record))
    keys = parallel_map(lambda photo: photo.name if by_name else fingerprint([photo.path]), photos)
    result, counts = [], Counter[str]()
    for photo, key in zip(photos, keys, strict=True):
        if key in stored and not photo.set_aside:
            store, record = min(stored[key], key=lambda x: (not x[1].reviewed, x[1].source != photo.name))
            automatic = _labelled(store, record, photo) if record.usable else None
            if photo.annotation and not (automatic and record.reviewed):
                counts["have masks of your own, which are used in place of the automatic ones"] += 1
            else:
                counts["use the mask that you accepted in review, in place of your own"] += bool(photo.annotation)
                label = photo.photo_label or (photo.label() if photo.annotation else "")
                reason = "" if automatic else record.reason_unusable
                photo = replace(photo, photo_label=label, annotation=automatic, set_aside=reason)
        elif photo.name in names and key not in stored and not photo.annotation:
            counts["have changed since their automatic masks were made, which are therefore not used"] += 1
        result.append(photo)
    notes += [f"{count} photos {text}." for text, count in counts.items() if count]
    return result


def _labelled(store: MaskStore, record: MaskRecord, photo: Photo) -> Annotation | None:
    """Give each stored leaf the label of the photo's box that fits it best."""
    annotation = store.annotation(record)
    if annotation is None or not photo.boxes:
        return annotation
    if len({box.label for box in photo.boxes}) == 1:
        return replace(annotation, labels=(photo.boxes[0].label,) * max(1, len(annotation.labels)))
    return replace(annotation, labels=tuple(max(photo.boxes, key=_box(x).overlap).label for x in store.leaves(record)))


def _box(mask: np.ndarray) -> Box:
    (rows, columns), (height, width) = bounds(mask), mask.shape
    return Box(columns.start / width, rows.start / height, columns.stop / width, rows.stop / height)
