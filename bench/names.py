"""Users' names for files, classes and people."""

import os
import re
import unicodedata
from pathlib import Path


def normalise_name(name: str) -> str:
    """Give names that look the same one spelling: macOS stores accents apart, and people leave spaces."""
    return unicodedata.normalize("NFC", name).strip()


def printable(name: str) -> str:
    """Spell the bytes of a file name that are not UTF-8 as a URL does, so that the name can be printed and stored."""
    return re.sub("[\udc80-\udcff]", lambda byte: f"%{ord(byte[0]) & 0xFF:02X}", name)


def find_file(folder: Path, name: str) -> Path:
    """Return the path of a file in `folder` from its `printable` name."""
    if (folder / name).exists():
        return folder / name
    return folder / re.sub("%([89A-F][0-9A-F])", lambda byte: chr(0xDC00 + int(byte[1], 16)), name)


def relative_path(path: Path, start: Path) -> str:
    """Return the way from the folder `start` to `path`. Between two Windows drives, that is the absolute path."""
    try:
        return os.path.relpath(path.resolve(), start.resolve())
    except ValueError:
        return str(path.resolve())


def words_of(name: str) -> list[str]:
    """Split a name into lower-case words without accents. A number, or a Chinese or Korean character, is a word."""
    plain = "".join(x for x in unicodedata.normalize("NFD", name) if not unicodedata.combining(x))
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)", " ", unicodedata.normalize("NFC", plain))
    return re.findall(r"[^\W_]+", re.sub(r"([\u4e00-\u9fff\uac00-\ud7af])", r" \1 ", spaced).casefold())


def slug(text: str) -> str:
    """Make a short file name without underscores, which iHarmony4's loaders split on. It may not be unique."""
    return re.sub(r"[\W_]+", "-", text).strip("-")[:40] or "x"
