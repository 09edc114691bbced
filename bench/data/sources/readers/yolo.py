"""YOLO, as Ultralytics, Darknet, Roboflow and CVAT lay it out: a text file for each photo."""

from pathlib import PureWindowsPath
from typing import Any

from bench.data.files.formats import yolo
from bench.data.sources.layout import SourceFile
from bench.data.sources.readers.class_names import ClassNames, is_name_list
from bench.data.sources.readers.reading import Folder, Reading


def read_yolo(folder: Folder) -> Reading:
    reading = Reading()
    files = [file for file in folder.with_suffix(".txt") if not is_name_list(file)]
    files = [x for x in files if yolo.fits(x.path) or (x.among_masks and folder.index.beside(x))]
    if not any(file.among_masks or file.path.stat().st_size for file in files):
        return reading
    names = ClassNames(folder, reading)
    keypoints = any("kpt_shape" in config for config in names.configs.values())
    for file in files:
        reading.add(folder.index.photo_of(file), file, yolo.parse(file.path, names.of(file), keypoints=keypoints))
    for file, config in names.configs.items():
        _add_splits(reading, folder, file, config)
    return reading


def _add_splits(reading: Reading, folder: Folder, file: SourceFile, config: dict[str, Any]) -> None:
    """Read the folders that the YAML file gives to each split, whatever they are called."""
    for key in "test", "val", "train":  # `val` often repeats `train`
        for path in config[key] if isinstance(config.get(key), list) else [config.get(key)]:
            parts = [x for x in PureWindowsPath(path).parts if x != ".."] if isinstance(path, str) else []
            if photos := [x for x in folder.index.photos if parts and f"/{x.name}".count(f"/{'/'.join(parts)}/")]:
                reading.subsets |= {part.casefold() for part in parts}
                for photo in photos:
                    reading.set_split(photo, key, file)
