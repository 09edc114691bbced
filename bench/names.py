"""Users' names for files, classes and people."""

import re
import unicodedata


def normalise_name(name: str) -> str:
    """Give names that look the same one spelling: macOS stores accents apart, and people leave spaces."""
    return unicodedata.normalize("NFC", name).strip()


def slug(text: str) -> str:
    """Make a short file name without underscores, which iHarmony4's loaders split on. It may not be unique."""
    return re.sub(r"[\W_]+", "-", text).strip("-")[:40] or "x"
