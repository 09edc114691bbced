"""A user's folder, in any layout, as a list of photos."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.data.files.images import SUFFIXES, upright_shape
from bench.data.files.marks import Annotation
from bench.data.sources.labels import choose_labels
from bench.data.sources.layout import FOLDER_NAMES, Listing, Role, SourceFile, list_files
from bench.data.sources.pairing import PhotoIndex, bare_stem
from bench.data.sources.photo import Box, Photo
from bench.data.sources.readers import parquet
from bench.data.sources.readers.choice import FOLDERS, PARQUET, TITLES, both_fit, find_layout, read_layouts
from bench.data.sources.readers.folders import read_mask_pictures, read_split_lists
from bench.data.sources.readers.reading import Folder, Reading, a_few, best, by_folder
from bench.data.sources.stored import with_stored_masks
from bench.errors import UserError
from bench.files import fingerprint
from bench.names import normalise_name
from bench.outputs import folder_kind
from bench.seeds import SEED, derive_seed

FEW_PICTURES = 20  # such as the figures of a README
_UNREAD_PICTURES = {".gif", ".avif", ".jxl", ".jp2", ".psd"}
_UNREAD_PICTURES |= {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}  # cameras' raw files


@dataclass(frozen=True)
class Source:
    root: Path
    photos: list[Photo]
    references: dict[str, list[Path]]  # style -> colour references
    notes: list[str]  # what was passed over
    layout: str = TITLES[FOLDERS]
    classes_from: str = ""  # the files or folders that give them, if any do
    split_from: str = ""
    annotations: dict[str, Annotation] = field(default_factory=dict)  # the user's own, boxes too, by photo

    def limited(self, limit: int | None) -> "Source":
        """Keep at most `limit` photos a class. A larger limit keeps the photos of a smaller one."""
        classes = defaultdict(list)
        for photo in sorted(self.photos, key=lambda photo: derive_seed(SEED, photo.name)):
            classes[photo.label()].append(photo.name)
        kept = {name for names in classes.values() for name in names[:limit]}
        return replace(self, photos=[photo for photo in self.photos if photo.name in kept])

    def fingerprint(self) -> str:
        """Hash every photo, annotation and reference."""
        files = {photo.path for photo in self.photos} | {p for ps in self.references.values() for p in ps}
        files |= {x.file for photo in self.photos for x in (photo.annotation, photo.lesions) if x}
        return fingerprint(sorted(files), [photo.name for photo in self.photos])

    def fingerprint_of_labels(self) -> str:
        """Hash what tables, lists and boxes say, which no photo or mask holds."""
        rows = ((x.photo_label, x.annotation and x.annotation.labels, x.split, x.boxes) for x in self.photos)
        return fingerprint([], list(map(str, rows)))


def read_source(
    root: Path, masks: Sequence[Path] = (), *, layout: str | None = None, annotated: bool = True, by_name: bool = False
) -> Source:
    """Find the photos below `root`, and pair them with annotations in the folders `masks`, or else beside them.

    `layout` settles which of several that fit is read. Unless `annotated`, photos get their boxes but no masks.
    An automatic mask goes with the contents of the photo that it was made for or, given `by_name`, with its name.
    """
    layout, listing = find_layout(layout), _listing(root, Role.PHOTOS)
    if layout in (None, PARQUET) and (shards := parquet.find_shards(listing.files)):
        if layout is None and sum(x.is_picture and bool(x.label) for x in listing.files) > FEW_PICTURES:
            raise both_fit(PARQUET, FOLDERS, f"{shards[0].file.name} holds photos, and so do the folders beside it")
        found = read_source(parquet.unpack(shards), masks, annotated=annotated, by_name=by_name)
        return _as_parquet(found, shards)
    given = {path: _listing(path, Role.MASKS) for path in masks if path != root}
    elsewhere = {file.path.resolve() for found in given.values() for file in found.files}
    files = [file for file in listing.files if not elsewhere or file.path.resolve() not in elsewhere]
    photos, references, others = _sort_out(files)
    if not photos:
        raise UserError(f"{root} holds no photos. These kinds are read: {', '.join(sorted(SUFFIXES))}.")
    if layout is None and "images" in map(folder_kind, (root, root.parent)) and (root / "annotations.json").exists():
        layout = "coco"  # `generate` writes several layouts, and this one is exact

    index = PhotoIndex(photos)
    folders = [Folder(index, x, not by_name) for x in (*(found.files for found in given.values()), others)]
    source = _read(root, folders, layout, annotated)
    notes = [f"Passed over {listing.own_pictures} pictures that LeafBench wrote."] * bool(listing.own_pictures)
    notes += [*_passed_over(files, photos), *source.notes]
    if annotated and (stores := [store for x in (*given.values(), listing) for store in x.mask_stores]):
        source = replace(source, photos=with_stored_masks(source.photos, stores, notes, by_name=by_name))
    used = {x.file for x in (*source.annotations.values(), *(photo.lesions for photo in source.photos)) if x}
    notes += [
        f"Nothing in {path} matches a photo."
        for path, x in given.items()
        if not x.mask_stores and used.isdisjoint(file.path for file in x.files)
    ]
    return replace(source, references=references, notes=notes)


def _listing(path: Path, role: Role) -> Listing:
    is_file = path.is_file() and (role == Role.MASKS or path.suffix == ".parquet")
    return Listing([SourceFile(path, path.name, role)]) if is_file else list_files(path)


def _sort_out(files: list[SourceFile]) -> tuple[list[SourceFile], dict[str, list[Path]], list[SourceFile]]:
    """Return the photos, the colour references by style, and the files that may describe the photos."""
    references, rest = defaultdict(list), []
    for file in (x for x in files if x.role != Role.COPIES):
        top, _, style = file.label.partition("/")
        if top.casefold() != "references":
            rest.append(file)
        elif file.is_picture and file.role == Role.PHOTOS:
            references[style].append(file.path)
    index = PhotoIndex([file for file in rest if file.is_picture and file.role == Role.PHOTOS])
    photos = [x for x in index.photos if bare_stem(x) == x.path.stem or not index.in_place(x, bare_stem(x))]
    taken = {photo.name for photo in photos}
    return photos, dict(references), [file for file in rest if file.name not in taken]


def _read(root: Path, folders: list[Folder], layout: str | None, annotated: bool) -> Source:
    """Run the readers on each folder of annotations. An earlier folder counts first, and mask pictures count last."""
    ranked, fitting, notes = list[Reading](), dict[str, Reading](), list[str]()
    for folder in folders:
        readings = read_layouts(folder, layout if layout != FOLDERS or folder is folders[-1] else None)
        used = {file for reading in readings.values() for file in reading.used}
        here = [*readings.values(), read_mask_pictures(folder, used), read_split_lists(folder)]
        notes += [note for reading in here for note in reading.notes]
        notes += by_folder((file for reading in here for file in reading.unmatched), "No photo was found for")
        unread = [x for x in folder.with_suffix(".json", ".xml") if x not in used and folder.looks_like_annotation(x)]
        notes += by_folder(unread if layout is None else [], "Passed over, as their format is not one that is read")
        ranked, fitting = (
            ranked + here,
            fitting | {name: x for name, x in readings.items() if x and name not in fitting},
        )
    if layout not in (None, FOLDERS, *fitting):
        raise UserError(
            "\n  ".join([f"The photos in {root} do not have the layout {layout}. Leave --layout out.", *notes])
        )

    files = folders[0].index.photos
    found = {x.name: [r.annotations[x.name] for r in ranked if x.name in r.annotations] for x in files}
    marks = {name: best(annotations) for name, annotations in found.items() if annotations}
    labels, spelt = choose_labels(files, fitting, marks, layout), _Spellings()
    marks = {
        x: replace(y, labels=tuple(map(spelt, y.labels)), diseases=tuple(map(spelt, y.diseases)))
        for x, y in sorted(marks.items())
    }
    photos = []
    for file in files:
        split = file.split or next((r.splits[file.name] for r in ranked if file.name in r.splits), None)
        lesions = next((r.lesions[file.name] for r in ranked if file.name in r.lesions), None)
        photo = Photo(file.path, file.name, spelt(labels.of_photos[file.name]), split, lesions=lesions)
        photo = _with_annotation(photo, marks[file.name]) if file.name in marks else photo
        photo = replace(photo, set_aside=photo.set_aside or labels.set_aside.get(file.name, ""))
        photos.append(photo if annotated else replace(photo, annotation=None, set_aside=""))
    if mixed := [name for name, x in marks.items() if x.rasterise and x.boxes]:
        notes.append(f"Passed over the boxes on photos whose other leaves are outlined: {a_few(mixed)}.")
    splits = [FOLDER_NAMES] * any(file.split for file in files) + sorted(x for r in ranked for x in r.split_from)
    plain = TITLES[FOLDERS] if labels.origin else "one folder"
    title = " and ".join(TITLES[name] for name in fitting) or plain
    return Source(root, photos, {}, notes, title, labels.origin, a_few(splits), marks)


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
        return replace(photo, boxes=inside, set_aside="" if inside else "its boxes are empty, or lie outside it")
    return photo


class _Spellings(dict[str, str]):
    """Unifies spellings, so that `Bean Rust` and `bean_rust ` are one class."""

    def __call__(self, label: str) -> str:
        label = normalise_name(re.sub(r"[\x00-\x1f]", " ", label))
        return self.setdefault(
            re.sub(r"[\s_-]+", " ", unicodedata.normalize("NFKC", label).casefold()).rstrip("."), label
        )


def _as_parquet(unpacked: Source, shards: list[parquet.Shard]) -> Source:
    first = shards[0]
    notes = [f"Passed over the column `{column}`: boxes are not read from Parquet." for column in first.unread]
    split_from = f"the column `{first.split}`" if first.split else "the files' names"
    return replace(
        unpacked,
        notes=notes + unpacked.notes,
        layout=TITLES[PARQUET],
        classes_from=unpacked.classes_from and f"the column `{first.label}`",
        split_from=unpacked.split_from and split_from,
    )


def _passed_over(files: list[SourceFile], photos: list[SourceFile]) -> list[str]:
    """Name the grey or augmented copies, and the folders whose only pictures are of a kind that is not read."""
    labels = {photo.label for photo in photos}
    unread = Counter(x.label for x in files if x.suffix in _UNREAD_PICTURES and x.label not in labels)
    copies = (file for file in files if file.is_picture and file.role == Role.COPIES)
    return [
        *by_folder(copies, "Passed over copies of the originals, which are read only if you name their own folder"),
        *(f"Passed over {x}: its {count} pictures are of a kind that is not read." for x, count in unread.items()),
    ]
