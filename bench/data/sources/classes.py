"""Which classes are healthy, which of them hosts each disease, and which pair the translation track uses."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

from bench.console import say
from bench.data.sources.crops import (
    is_only_a_crop,
    known_crop,
    may_be_a_crops_leaf,
    other_words,
    says_healthy,
    starts_with_a_symptom,
)
from bench.errors import UserError, suggestion
from bench.names import words_of

_PREFIX = re.compile(r"(.+)(___|/).")  # as in `Corn___rust` and `corn/rust`
_NAMED_AFTER_OTHERS = "(?i)virus|mosaic|mottle|orange.rust"  # tobacco mosaic is found on tomatoes too


@dataclass(frozen=True)
class ClassPair:
    source: str
    target: str


@dataclass(frozen=True)
class Hosts:
    """The healthy classes, and for each disease the healthy class whose leaves it is put on."""

    healthy: tuple[str, ...]
    diseases: dict[str, str | None]  # every other class, by name -> its host, if its crop has a healthy class

    @classmethod
    def find(cls, labels: Collection[str], healthy: Sequence[str] | None = None) -> Self:
        """Read the classes' names. Each item of `healthy` names one more healthy class, or is DISEASE=CLASS."""
        labels = sorted(labels)
        items = [_parse(item, labels) for item in ([healthy] if isinstance(healthy, str) else healthy or ())]
        given, named = {disease: host for disease, host in items if disease}, [host for _, host in items]
        if both := sorted(given.keys() & named):
            raise UserError(f"--healthy names {both[0]!r} both as a disease and as a healthy class.")
        found = [x for x in labels if x in named or (x not in given and _looks_healthy(x, labels))]
        diseases = [label for label in labels if label not in found]
        preferred = [host for disease, host in items if not disease]
        return cls(tuple(found), {x: given.get(x) or _host(x, found, diseases, preferred) for x in diseases})

    def describe(self) -> None:
        """Print which class hosts each disease."""
        if not self.healthy:
            say(f"Found no healthy class among {', '.join(self.diseases)}. Name one with --healthy CLASS.", "yellow")
            return
        hosted = defaultdict(list)
        for disease, host in self.diseases.items():
            hosted[host].append(disease)
        say("Healthy classes (--healthy CLASS adds one, and --healthy DISEASE=CLASS sets a disease's host):")
        for host in self.healthy:
            say(f"  {host} hosts {', '.join(hosted[host]) or 'no disease'}")
        if hosted[None]:
            say(f"  No healthy class of the same crop was found for {', '.join(hosted[None])}", "yellow")


def _parse(item: str, labels: Collection[str]) -> tuple[str | None, str]:
    """Split an item of `--healthy` into its disease, if it has one, and its class. Either may hold an equals sign."""
    cuts = [(item[: x.start()], item[x.end() :]) for x in re.finditer("=", item)]
    if not cuts or item in labels:
        return None, find_class(item, labels)
    disease, host = max(cuts, key=lambda cut: sum(name.strip() in labels for name in cut))
    return find_class(disease, labels), find_class(host, labels)


def _looks_healthy(label: str, labels: Collection[str]) -> bool:
    if says_healthy(label):  # as in `healthy/tomato`, but not in `Plant Health/rust` beside `Plant Health/healthy`
        return says_healthy(label.rpartition("/")[2]) or not any(says_healthy(x.rpartition("/")[2]) for x in labels)
    if set(labels) == {"A", "B"}:  # CycleGAN's domains
        return label == "A"
    if any(says_healthy(x) and known_crop(x) in (None, known_crop(label)) for x in labels):
        return False
    words = other_words(label)
    starts_others = any(other_words(x)[: len(words)] == words != other_words(x) for x in labels)
    return is_only_a_crop(label) or (may_be_a_crops_leaf(label) and starts_others)  # `Teff leaf` beside `Teff rust`


def _crop(label: str, healthy: Sequence[str]) -> str | None:
    """Name a class's crop: a well-known one, what precedes `___` or `/`, or the rest of a healthy class's name."""
    if crop := known_crop(label):
        return crop
    if prefix := _PREFIX.match(label):
        return " ".join(words_of(prefix[1]))
    rests = [other_words(x) for x in healthy if set(other_words(x)) <= set(words_of(label))]
    return max(map(" ".join, rests), key=len, default="") or None


def _host(disease: str, healthy: list[str], diseases: list[str], preferred: list[str]) -> str | None:
    """Choose among the healthy classes of the disease's crop, or else those that cannot be of another crop."""
    crop = _crop(disease, healthy)
    fitting = [x for x in healthy if crop and _crop(x, healthy) == crop]
    if not fitting:
        named = {known_crop(x) for x in (*healthy, *diseases) if not re.search(_NAMED_AFTER_OTHERS, x)} - {None}
        crops = [_crop(x, healthy) for x in diseases]
        for label in healthy if len(named) <= 1 else ():
            its_crop = _crop(label, healthy)
            is_no_crop = not known_crop(label) and not _PREFIX.match(label) and its_crop not in crops  # `healthy 2023`
            is_implied = starts_with_a_symptom(disease) or crops.count(its_crop) < len(crops) / 2
            if (
                not its_crop
                or is_no_crop
                or (is_implied and not crop and len({_crop(x, healthy) for x in healthy}) == 1)
            ):
                fitting.append(label)
    return max(fitting, key=lambda x: (x in preferred, len({*words_of(x)} & {*words_of(disease)})), default=None)


def find_class(name: str, labels: Collection[str]) -> str:
    """Find the class that the user means, whatever the letter case and spacing."""
    matches = [label for label in labels if label == name] or [x for x in labels if words_of(x) == words_of(name)]
    if not matches:
        raise UserError(f"There is no class named {name!r}. {suggestion(name, sorted(labels))}")
    return matches[0]


def choose_pair(
    labels: Collection[str], source: str | None, target: str | None, healthy: Sequence[str] | None = None
) -> ClassPair | None:
    """Fill in what the user left open: septoria if there is any, else the first disease by name."""
    source, target = (find_class(name, labels) if name else None for name in (source, target))
    if source and source == target:
        raise UserError(f"The source and target class are both {source!r}. Name two different classes.")
    if source and target:
        return ClassPair(source, target)
    hosts = Hosts.find(labels, healthy).diseases
    targets = [target] if target else sorted(hosts, key=lambda label: not re.search("(?i)s[ep]{2}c?toria", label))
    if source:
        targets.sort(key=lambda label: hosts[label] != source)
    for label in targets:
        host = source or hosts.get(label)
        if host and host != label:
            return ClassPair(host, label)
    return None
