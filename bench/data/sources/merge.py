"""What the readers found, merged into one list of photos."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from bench.data.files.images import upright_shape
from bench.data.files.marks import Annotation
from bench.data.sources.labels import Labels, choose_labels
from bench.data.sources.layout import FOLDER_NAMES, SourceFile
from bench.data.sources.photo import Box, Photo, Source
from bench.data.sources.readers.choice import FOLDERS, TABLE, TITLES, read_layouts
from bench.data.sources.readers.folders import read_mask_pictures, read_split_lists
from bench.data.sources.readers.reading import Folder, Reading, a_few, best, by_folder
from bench.errors import UserError
from bench.names import normalise_name


def merge_readings(root: Path, folders: list[Folder], layout: str | None) -> Source:
    """Read each folder of annotations. An earlier one counts first, and the last is the photos' own."""
    ranked, fitting = list[Reading](), dict[str, Reading]()
    for folder in folders:
        readings = read_layouts(folder, layout)
        if layout and folder is not folders[-1] and not any(readings.values()):  # it was meant for the photos' own
            readings = read_layouts(folder, None)
        ranked += [*readings.values(), *_read_the_rest(folder, readings, report=layout is None)]
        fitting |= {name: reading for name, reading in readings.items() if reading and name not in fitting}
    notes = [note for reading in ranked for note in reading.notes]
    notes += by_folder((file for reading in ranked for file in reading.unmatched), "No photo was found for")
    if layout not in (None, FOLDERS, *fitting):
        problem = f"The photos in {root} do not have the layout {layout}. Leave --layout out."
        raise UserError("\n  ".join([problem, *notes]))

    files = folders[0].index.photos
    found = {file.name: [x.annotations[file.name] for x in ranked if file.name in x.annotations] for file in files}
    annotations = {name: best(candidates) for name, candidates in found.items() if candidates}
    if mixed := [name for name, x in annotations.items() if x.rasterise and x.boxes]:
        notes.append(f"Passed over the boxes on photos whose other leaves are outlined: {a_few(mixed)}.")
    labels = choose_labels(files, fitting, annotations, layout)
    if TABLE in fitting and labels.origin == FOLDER_NAMES and not fitting[TABLE].annotations:
        notes.append(f"The folders give the classes, not {a_few(sorted(fitting.pop(TABLE).classes_from))}.")
    title = " and ".join(TITLES[name] for name in fitting) or (TITLES[FOLDERS] if labels.origin else "no class folders")
    splits = [FOLDER_NAMES] * any(file.split for file in files) + sorted(x for r in ranked for x in r.split_from)
    photos = _photos(files, ranked, annotations, labels)
    return Source(root, photos, {}, notes, title, labels.origin, a_few(splits), annotations)


def _read_the_rest(folder: Folder, readings: dict[str, Reading], *, report: bool) -> list[Reading]:
    """Read the mask pictures and lists that go with any layout, and `report` the annotations that nothing read."""
    used = {file for reading in readings.values() for file in reading.used}
    unread = [
        x for x in folder.with_suffix(".json", ".xml") if report and x not in used and folder.looks_like_annotation(x)
    ]
    notes = by_folder(unread, "Passed over annotations in a format that is not read")
    return [read_mask_pictures(folder, used), read_split_lists(folder), Reading(notes=notes)]


def _photos(
    files: list[SourceFile], ranked: list[Reading], annotations: dict[str, Annotation], labels: Labels
) -> list[Photo]:
    photos, spellings = [], dict[str, str]()

    def spelt(label: str) -> str:
        """Unify spellings, so that `Bean Rust` and `bean_rust ` are one class."""
        label = normalise_name(re.sub(r"[\x00-\x1f]", " ", label))
        key = re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label).casefold())
        return spellings.setdefault(key.rstrip("."), label)

    def respelt(found: Annotation) -> Annotation:
        return replace(found, labels=tuple(map(spelt, found.labels)), diseases=tuple(map(spelt, found.diseases)))

    for file in files:
        split = file.split or next((x.splits[file.name] for x in ranked if file.name in x.splits), None)
        photo = Photo(file.path, file.name, spelt(labels.of_photos[file.name]), split)
        lesions = next((respelt(x.lesions[file.name]) for x in ranked if file.name in x.lesions), None)
        photo = replace(photo, lesions=lesions, set_aside=labels.set_aside.get(file.name, ""))
        photos.append(_with_annotation(photo, respelt(annotations[file.name])) if file.name in annotations else photo)
    return photos


def _with_annotation(photo: Photo, annotation: Annotation) -> Photo:
    if annotation.rasterise:
        return replace(photo, annotation=annotation)
    if not annotation.boxes:
        return photo if annotation.lesions else replace(photo, set_aside="its annotation has no shapes")
    with suppress(UserError):  # a photo that cannot be read is set aside later, with the reason
        shape = upright_shape(photo.path)
        if annotation.shape not in (None, shape):  # the error is raised with those of other masks
            return replace(photo, annotation=annotation)
        boxes = [Box(*edges, annotation.label(n)) for n, edges in enumerate(annotation.box_edges(shape))]
        inside = tuple(box for box in boxes if box.right > box.left)
        return (
            replace(photo, boxes=inside)
            if inside
            else replace(photo, set_aside="its boxes are empty, or lie outside it")
        )
    return photo
