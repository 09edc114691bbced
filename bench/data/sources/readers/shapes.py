"""The layouts whose annotations name their photos: COCO, Labelme, EISeg and CVAT."""

from bench.data.files.formats import coco, cvat, labelme
from bench.data.files.formats.voc import read_xml
from bench.data.files.marks import unusable
from bench.data.sources.layout import SourceFile
from bench.data.sources.readers.reading import Folder, Reading
from bench.errors import UserError


def read_coco(folder: Folder) -> Reading:
    reading = Reading()
    for file, content in folder.json.items():
        if coco.fits(content):
            reading.add_all(folder, file, coco.parse(file.path, content))
        elif isinstance(content, UserError) and _was_coco(folder, file):
            raise content
    return reading


def _was_coco(folder: Folder, file: SourceFile) -> bool:
    """Tell a damaged file about many photos from one photo's annotation, and from somebody's notes."""
    text = file.path.read_bytes()
    is_one_photos = folder.index.beside(file) or b'"shapes"' in text
    return not is_one_photos and (folder.looks_like_annotation(file) or b'"file_name"' in text)


def read_labelme(folder: Folder) -> Reading:
    reading, found = Reading(), {file: content for file, content in folder.json.items() if labelme.fits(content)}
    boxes = folder.rectangles_are_boxes and not any(map(labelme.has_outlines, found.values()))
    for file, content in found.items():
        annotation = labelme.parse(file.path, content, boxes=boxes)
        reading.add(folder.index.photo_of(file, annotation.photo_name), file, annotation)
    for file, content in folder.json.items():
        if isinstance(content, UserError) and (photo := folder.index.photo_of(file)):
            reading.add(photo, file, unusable(file.path, labelme.FORMAT, content))
    return reading


def read_eiseg(folder: Folder) -> Reading:
    reading = Reading()
    for file, content in folder.json.items():
        if labelme.fits_eiseg(content):
            reading.add(folder.index.photo_of(file), file, labelme.parse_eiseg(file.path, content))
    return reading


def read_cvat(folder: Folder) -> Reading:
    reading = Reading()
    for file in folder.with_suffix(".xml"):
        if starts_with(file, b"<annotations"):
            root = read_xml(file.path)
            reading.subsets |= {image.get("subset", "").casefold() for image in root.findall("image")}
            reading.add_all(folder, file, cvat.parse(file.path, root))
    return reading


def starts_with(file: SourceFile, tag: bytes) -> bool:
    """Look for a tag near the start of an XML file, without parsing it."""
    with file.path.open("rb") as stream:
        return tag in stream.read(1024)
