"""Which classes are healthy, and which pair the translation track uses."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from bench.errors import UserError, suggestion

_HEALTHY = {"healthy", "health", "normal", "健康"}


@dataclass(frozen=True)
class ClassPair:
    source: str
    target: str


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", label).casefold())


def is_healthy(label: str) -> bool:
    words = _words(label)
    return not _HEALTHY.isdisjoint(words) and {"not", "non", "un"}.isdisjoint(words)


def healthy_for(disease: str, labels: Collection[str]) -> str | None:
    """Find the healthy class of the same crop: `Soybean___healthy` for `Soybean___rust`, never `Corn___healthy`."""
    healthy = sorted(filter(is_healthy, labels))
    crop = {label: set(_words(label)) - _HEALTHY - {"leaf", "leaves"} for label in healthy}
    shared = {label: len(crop[label].intersection(_words(disease))) for label in healthy}
    fitting = [label for label in healthy if shared[label] or not crop[label]]
    if fitting:
        return max(fitting, key=shared.__getitem__)
    names_crops = any("/" in label or "___" in label for label in labels)
    return healthy[0] if len(healthy) == 1 and not names_crops else None


def find_class(name: str, labels: Collection[str]) -> str:
    """Find the class that the user means, whatever the letter case and spacing."""
    matches = [label for label in labels if label == name] or [x for x in labels if _words(x) == _words(name)]
    if not matches:
        raise UserError(f"There is no class named {name!r}. {suggestion(name, sorted(labels))}")
    return matches[0]


def choose_pair(labels: Collection[str], source: str | None, target: str | None) -> ClassPair | None:
    """Fill in what the user left open: septoria if there is any, else the first disease by name."""
    source = find_class(source, labels) if source else None
    targets = [find_class(target, labels)] if target else [x for x in sorted(labels) if not is_healthy(x)]
    targets.sort(key=lambda label: not re.search("(?i)s[ep]{2}c?toria", label))
    if source and target and source == targets[0]:
        raise UserError(f"The source and target class are both {source!r}. Name two different classes.")
    if source and not target:
        targets.sort(key=lambda label: healthy_for(label, labels) != source)
    for label in targets:
        host = source or healthy_for(label, labels)
        if host and host != label:
            return ClassPair(host, label)
    return None
