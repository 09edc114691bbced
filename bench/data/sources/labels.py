"""Whether a photo's class comes from its folder, from a table, or from the shapes drawn on it."""

from collections import Counter
from dataclasses import dataclass

from bench.data.files.marks import Annotation
from bench.data.sources.classes import Hosts
from bench.data.sources.layout import FOLDER_NAMES, SourceFile
from bench.data.sources.readers.choice import FOLDERS, TABLE, both_fit
from bench.data.sources.readers.columns import are_numbers
from bench.data.sources.readers.reading import Reading, a_few
from bench.names import words_of


@dataclass(frozen=True)
class Labels:
    of_photos: dict[str, str]  # empty for a photo whose leaves' own labels count
    origin: str
    set_aside: dict[str, str]


def choose_labels(
    photos: list[SourceFile], readings: dict[str, Reading], annotations: dict[str, Annotation], layout: str | None
) -> Labels:
    subsets = {subset for reading in readings.values() for subset in reading.subsets}
    folders = {photo.name: photo.label for photo in photos}
    for name, reading in readings.items():
        if reading.labels and not (name == TABLE and layout is None and _folders_outrank_table(folders, reading)):
            origin = a_few(sorted(reading.classes_from))
            missing = {x: f"it gets no class from {origin}" for x in folders if x not in reading.labels}
            return Labels(dict.fromkeys(folders, "") | reading.labels, origin, missing | reading.set_aside)

    drawn = {name: label for name, x in annotations.items() if (label := next(filter(None, x.labels), ""))}
    names = {label for x in annotations.values() for label in x.labels if label}
    if drawn and not _healthy(set(folders.values())):
        if len(names) > 1 and not _are_classes(folders, drawn, names):
            folders = dict.fromkeys(folders, "")
        elif len(set(folders.values())) == 1 or not _share_words(set(folders.values()), names):
            folders = {
                x: "/".join(y for y in label.split("/") if y.casefold() not in subsets) for x, label in folders.items()
            }
    named = {x for x in folders if folders[x] or (x in annotations and annotations[x].label(0))}
    files = sorted(name for reading in readings.values() if reading for name in reading.classes_from)
    origins = [FOLDER_NAMES] * any(folders.values())
    origins += [a_few(files) or "the annotations"] * any(not folders[name] for name in named)
    return Labels(folders, " and ".join(origins), _strays(photos, named, annotations))


def _strays(photos: list[SourceFile], named: set[str], annotations: dict[str, Annotation]) -> dict[str, str]:
    """Find the photos without a class or a mask among those with a class, such as a contest's test photos."""
    counts = Counter((photo.folder, photo.name in named) for photo in photos)
    return {
        photo.name: "no folder, table or annotation gives its class"
        for photo in photos
        if named and photo.name not in named and photo.name not in annotations
        if not 0 < counts[photo.folder, True] < counts[photo.folder, False]  # as in a folder that is partly annotated
    }


def _folders_outrank_table(folders: dict[str, str], table: Reading) -> bool:
    """Keep class folders if the table agrees with them, or holds something else, such as the weather."""
    names = set(table.labels.values())
    if not _are_classes(folders, table.labels, names):
        return False
    pairs = {(folders[photo], label) for photo, label in table.labels.items() if folders[photo]}
    are_classes = _healthy(names) or are_numbers(list(names)) or _share_words({x for x, _ in pairs}, names)
    if are_classes and len(pairs) > min(len({x for x, _ in pairs}), len({x for _, x in pairs})):
        evidence = f"{a_few(sorted(table.classes_from))} gives other classes than the folders do"
        raise both_fit(FOLDERS, TABLE, evidence)
    return True


def _are_classes(folders: dict[str, str], labels: dict[str, str], names: set[str]) -> bool:
    """Tell class folders from batches, given the `labels` that another source gives the photos, and all its `names`."""
    found = set(folders.values()) - {""}
    if len(found) < 2:
        return False
    if _healthy(found) or _share_words(found, names):
        return True
    pairs = {(folders[photo], label) for photo, label in labels.items()}
    return not _healthy(names) and len(pairs) == len({folder for folder, _ in pairs})


def _healthy(names: set[str]) -> bool:
    return bool(Hosts.find(names - {""}).healthy)


def _share_words(folders: set[str], names: set[str]) -> bool:
    """Tell whether several folders are each named after another class."""
    words = {name: set(filter(str.isalpha, words_of(name))) for name in (*folders, *names)}
    pairs = [(x, y) for x in folders for y in names if words[y] and words[y] <= words[x]]
    return len({x for x, _ in pairs}) > 1 and len({y for _, y in pairs}) > 1
