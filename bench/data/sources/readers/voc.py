"""Pascal VOC, as the challenge, LabelImg, CVAT and Labelme's converter lay it out, and Roboflow's masks."""

import re
from collections import defaultdict
from dataclasses import replace

from bench.data.files.formats import voc
from bench.data.files.marks import Annotation, unusable
from bench.data.sources.layout import SourceFile
from bench.data.sources.readers.class_names import ClassNames, is_mask_legend, read_text
from bench.data.sources.readers.reading import Folder, Reading
from bench.data.sources.readers.shapes import starts_with
from bench.errors import UserError
from bench.parallel import parallel_map

_PICTURES = re.compile(r"(?i)(?:^|/)segmentation_?(class|object)([^/]*)/")


def read_voc(folder: Folder) -> Reading:
    reading, names = Reading(), dict[str, str]()
    _add_pictures(reading, folder)
    for file in folder.with_suffix(".xml"):
        if starts_with(file, b"<annotation") and not starts_with(file, b"<annotations"):
            try:
                annotation = voc.parse(file.path, voc.read_xml(file.path))
            except UserError as error:
                annotation = unusable(file.path, voc.FORMAT, error)
            photo = folder.index.photo_of(file, annotation.photo_name)
            painted = reading.annotations.get(photo.name, annotation).labels if photo else ()
            if len(set(painted)) == len(set(annotation.labels)) == 1 and painted[0].startswith("class "):
                names[painted[0]] = annotation.labels[0]  # without a label map, only the boxes name the classes
            reading.add(photo, file, annotation)
    for name, annotation in reading.annotations.items():
        reading.annotations[name] = replace(annotation, labels=tuple(names.get(x, x) for x in annotation.labels))
    return reading


def _add_pictures(reading: Reading, folder: Folder) -> None:
    pictures = defaultdict[SourceFile, dict[str, SourceFile]](dict)  # photo -> `class` or `object` -> its picture
    tables = {file.folder: file for file in filter(is_mask_legend, folder.files)}
    for file in folder.files:
        kind = _PICTURES.search(file.name)
        if file.is_picture and (kind or file.folder in tables):
            reading.used.add(file)
            if kind and "vis" in kind[2].lower():  # a preview
                continue
            if photo := folder.index.photo_of(file):
                pictures[photo].setdefault(kind[1].lower() if kind else "class", file)
            else:
                reading.unmatched.append(file)
    if not pictures:
        return
    names, (numbers, colours) = ClassNames(folder, reading), _label_map(reading, folder, list(tables.values()))
    named = {photo: numbers or names.of(photo) for photo in pictures}

    def parse(photo: SourceFile) -> Annotation:
        paths = {kind: file.path for kind, file in pictures[photo].items()}
        return voc.parse_pictures(paths.get("class"), paths.get("object"), named[photo], colours)

    for photo, annotation in zip(pictures, parallel_map(parse, pictures), strict=True):
        reading.add(photo, next(iter(pictures[photo].values())), annotation)


def _label_map(reading: Reading, folder: Folder, tables: list[SourceFile]) -> tuple[dict[int, str], dict[int, str]]:
    """Read the names of class numbers and of colours, from CVAT's `labelmap.txt` or Roboflow's `_classes.csv`."""
    maps = [x for x in folder.with_suffix(".txt") if re.fullmatch("(?i)label_?(map|colou?rs)", x.path.stem)]
    numbers, colours = dict[int, str](), dict[int, str]()
    for file in [*maps, *tables][:1]:
        reading.used |= {*maps, *tables}
        reading.classes_from.add(file.name)
        lines = [line.strip() for line in read_text(file).splitlines() if line.strip() and not line.startswith("#")]
        for number, line in enumerate(lines):
            if row := re.fullmatch(r"(\d+)\s*,\s*(.+)", line):
                numbers[int(row[1])] = row[2]
            elif maps:
                numbers[number] = line.partition(":")[0].strip()
                if colour := re.search(r":\s*(\d+)\s*,\s*(\d+)\s*,\s*(\d+)", line):
                    colours[int(colour[1]) << 16 | int(colour[2]) << 8 | int(colour[3])] = numbers[number]
    return numbers, colours
