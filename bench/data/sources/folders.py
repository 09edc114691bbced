"""A user's folder, in any layout, as a list of photos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bench.data.files.images import SUFFIXES
from bench.data.sources.layout import Listing, Role, SourceFile, list_files
from bench.data.sources.merge import merge_readings
from bench.data.sources.pairing import PhotoIndex, bare_stem
from bench.data.sources.photo import Source
from bench.data.sources.readers import parquet
from bench.data.sources.readers.choice import FOLDERS, PARQUET, TITLES, both_fit, find_layout
from bench.data.sources.readers.reading import Folder, by_folder
from bench.data.sources.stored import with_stored_masks
from bench.errors import UserError
from bench.outputs import folder_kind

FEW_PICTURES = 20  # such as the figures of a README
_UNREAD_PICTURES = {".gif", ".avif", ".jxl", ".jp2", ".psd"}
_UNREAD_PICTURES |= {".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2"}  # cameras' raw files


def read_source(
    root: Path, masks: Sequence[Path] = (), *, layout: str | None = None, annotated: bool = True, by_name: bool = False
) -> Source:
    """Find the photos below `root`, and pair them with annotations in the folders `masks`, or else beside them.

    `layout` settles which of several that fit is read. Unless `annotated`, photos get their boxes but no masks.
    An automatic mask goes with the contents of the photo that it was made for or, given `by_name`, with its name.
    """
    layout, listing = find_layout(layout), _listing(root, Role.PHOTOS)
    if layout in (None, PARQUET) and (shards := parquet.find_shards(listing.files)):
        pictures = [file for file in listing.files if file.is_picture and layout is None]
        if len(pictures) > FEW_PICTURES:
            raise both_fit(PARQUET, FOLDERS, f"{shards[0].file.name} holds photos, and so do the folders beside it")
        found = read_source(parquet.unpack(shards), masks, annotated=annotated, by_name=by_name)
        return _as_parquet(found, shards, pictures)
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
    source = merge_readings(root, folders, layout)
    notes = [f"Passed over {listing.own_pictures} pictures that LeafBench wrote."] * bool(listing.own_pictures)
    notes += [*_passed_over(files, index), *source.notes]
    if not annotated:
        source = replace(source, photos=[replace(x, annotation=None, set_aside="") for x in source.photos])
    elif stores := [store for x in (*given.values(), listing) for store in x.mask_stores]:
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


def _as_parquet(unpacked: Source, shards: list[parquet.Shard], pictures: list[SourceFile]) -> Source:
    first = shards[0]
    notes = [f"Passed over the column `{column}`: boxes are read only from `objects`." for column in first.unread]
    notes += by_folder(pictures, "Passed over the pictures beside the Parquet files")
    split_from = f"the column `{first.split}`" if first.split else "the files' names"
    return replace(
        unpacked,
        notes=notes + unpacked.notes,
        layout=TITLES[PARQUET],
        classes_from=unpacked.classes_from and f"the column `{first.label or first.objects}`",
        split_from=unpacked.split_from and split_from,
    )


def _passed_over(files: list[SourceFile], index: PhotoIndex) -> list[str]:
    """Name the grey or augmented copies, and the photos that exist only in a kind of file that is not read."""
    copies = (file for file in files if file.is_picture and file.role == Role.COPIES)
    unread = (file for file in files if file.suffix in _UNREAD_PICTURES and not index.beside(file))
    return [
        *by_folder(copies, "Passed over copies of the originals, which are read only if you name their own folder"),
        *by_folder(unread, "Passed over pictures of a kind that is not read"),
    ]
