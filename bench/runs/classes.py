"""Which diseases a run's translation track makes, and on which healthy class."""

from collections.abc import Sequence
from pathlib import Path

from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.classes import ClassPair, Hosts, choose_pair, find_class
from bench.runfolder import EVERY_DISEASE, Run, RunSettings, is_run

SKIPPED = "The translation and diversity tracks did not run"


def choose_classes(
    data: PreparedSet, out: Path, source: str | None, target: str | None, healthy: Sequence[str] | None
) -> tuple[RunSettings, list[str]]:
    """Print the hosts, and return the settings with remarks on what the track lacks.

    A run that is continued without any of these options keeps the classes that it has.
    """
    stored = Run.open(out) if is_run(out) and not (source or target or healthy) else None
    if stored and stored.settings.target_class is not None:
        hosts = Hosts.find(data.labels).diseases | {pair.target: pair.source for pair in stored.pairs}
        settings, remarks = RunSettings(hosts=stored.settings.hosts or hosts), stored.remarks
    else:
        settings, remarks = _choose(data, source, target, healthy)
    hosts = settings.hosts or {}
    Hosts(tuple(x for x in data.labels if x not in hosts or x in hosts.values()), hosts).describe()
    return settings, remarks


def _choose(
    data: PreparedSet, source: str | None, target: str | None, healthy: Sequence[str] | None
) -> tuple[RunSettings, list[str]]:
    every = target not in data.labels and (target or "").strip().lower() == EVERY_DISEASE
    source = source and find_class(source, data.labels)
    hosts = Hosts.find(data.labels, [*(healthy or ()), *([source] if source and every else [])]).diseases
    if every:
        found = {disease: source or host for disease, host in hosts.items()}
    else:
        pair = choose_pair(data.labels, source, target, healthy)
        found = {pair.target: pair.source} if pair else {}

    obstacles = {disease: _obstacle(data, host, disease) for disease, host in found.items()}
    pairs = [ClassPair(host, disease) for disease, host in found.items() if host and not obstacles[disease]]
    hosts = {x: host for x, host in hosts.items() if x != source} | {pair.target: pair.source for pair in pairs}
    if not pairs:
        reason = next(iter(obstacles.values()), None) or (
            f"they need a healthy and a diseased class of one crop, and the classes are {', '.join(data.labels)}. "
            "Name the healthy one with --healthy, or both with --source-class and --target-class."
        )
        return RunSettings(source_class="", target_class="", hosts=hosts), [f"{SKIPPED}: {reason}"]
    if not every:
        return RunSettings(source_class=pairs[0].source, target_class=pairs[0].target, hosts=hosts), []
    remarks = [f"The translation track leaves out {x}: {reason}" for x, reason in obstacles.items() if reason]
    diseases = [pair.target for pair in pairs]
    return RunSettings(source_class="", target_class=EVERY_DISEASE, diseases=diseases, hosts=hosts), remarks


def _obstacle(data: PreparedSet, host: str | None, disease: str) -> str | None:
    if host is None:
        return f"no healthy class is of the crop of {disease}. Name one with --healthy."
    for label in host, disease:
        if len(data.photos("test", label)) < 2 or not data.photos("train", label):
            return f"{label} has too few photos. It needs 2 to test on, so about 10 in all."
    return None
