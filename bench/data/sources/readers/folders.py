"""What folders alone say: mask pictures, CycleGAN's domains, and lists of each split's photos."""

import re

from bench.data.files import annotations
from bench.data.sources.layout import FOLDER_NAMES, Role, SourceFile, split_in
from bench.data.sources.pairing import bare_stem
from bench.data.sources.readers.class_names import read_text
from bench.data.sources.readers.reading import Folder, Reading


def read_mask_pictures(folder: Folder, used: set[SourceFile]) -> Reading:
    """Pair every picture that is no photo, but for those that another reader has `used`."""
    reading = Reading()
    pictures = [file for file in folder.files if file.is_picture and file not in used]
    for file in sorted(pictures, key=lambda file: bare_stem(file) != file.path.stem):
        if file.role == Role.LESIONS:
            read = annotations.from_lesion_picture
        else:
            read = annotations.from_eiseg_labels if file.path.parent.name == "label" else annotations.from_picture
        reading.add(folder.index.photo_of(file), file, read(file.path))
    return reading


def read_cyclegan(folder: Folder) -> Reading:
    """Read `trainA/` as class A of the split `train`. A folder above it counts only if there are several."""
    reading, pattern = Reading(), re.compile(r"(?i)(.*/)?(train|val|valid|test)[ _-]?([AB])")
    found = {photo.name: match for photo in folder.index.photos if (match := pattern.fullmatch(photo.label))}
    several = len({match[1] for match in found.values()}) > 1
    for name, match in found.items():
        reading.labels[name] = (match[1] or "") * several + match[3].upper()
        reading.splits[name] = split_in(match[2].lower()) or "train"
        reading.classes_from = reading.split_from = {FOLDER_NAMES}
    return reading


def read_split_lists(folder: Folder) -> Reading:
    """Read files such as `ImageSets/Main/val.txt`, which name a photo a line, perhaps with more after it."""
    reading = Reading()
    for file in folder.with_suffix(".txt"):
        if re.fullmatch(r"(?i)(train|val|valid|validation|test)(_?list)?", file.path.stem):
            for line in filter(str.strip, read_text(file).splitlines()):
                photos = folder.index.named(line.strip(), file) or folder.index.named(line.split()[0], file)
                if len(photos) == 1:
                    reading.set_split(photos[0], split_in(file.path.stem.lower().removesuffix("list")), file)
    return reading
