"""Scores whatever in a run is not scored yet."""

from collections.abc import Iterable

import torch

from bench.console import track
from bench.device import preserved_rng
from bench.files import read_record, write_record
from bench.metrics.features import Inception
from bench.metrics.networks import FEATURE_SPACES
from bench.models.method import Method
from bench.runfolder import Entry, Run
from bench.runs import efficiency


@preserved_rng()
def score_entries(run: Run, inception: Inception) -> None:
    """Score the unscored entries. scikit-learn and the feature networks load only if there are any."""
    harmonizers = _unscored(run, "harmonization")
    translators = run.pair and _unscored(run, "translation")
    if not harmonizers and not translators:
        return
    from bench.metrics.perceptual import Lpips
    from bench.runs.score_harmonization import score_harmonizers
    from bench.runs.score_translation import add_references, score_translations

    lpips = Lpips(inception.device)
    if harmonizers:
        score_harmonizers(run, harmonizers, inception, lpips)
    if translators:
        add_references(run, inception.device)
        score_translations(run, _unscored(run, "translation"), inception, lpips)


def _unscored(run: Run, stage: str) -> list[Entry]:
    """List the entries that have outputs for this stage, and lack their scores in any feature space."""
    return [
        entry
        for entry in run.entries()
        if entry.output(stage, "").exists() and not entry.error and (stage, entry.track) != ("translation", "ablation")
        if not all(entry.scores_file(space.record(stage)).exists() for space in FEATURE_SPACES)
    ]


def measure_efficiency(run: Run, methods: Iterable[type[Method]], device: torch.device) -> None:
    files = {method: run.efficiency_file(method.name) for method in methods}
    pending = [method for method, file in files.items() if not file.exists() or "error" in read_record(file)]
    for method, row in track(efficiency.measure(pending, device), "Measuring efficiency", len(pending)):
        write_record(files[method], row)
