"""Scores whatever in a run is not scored yet."""

from collections.abc import Iterable

import torch

from bench.console import track
from bench.device import preserved_rng
from bench.files import read_record, write_record
from bench.metrics.features import Inception
from bench.models.method import Method
from bench.runfolder import Run
from bench.runs import efficiency
from bench.runs.jobs import describe_failure


@preserved_rng()
def score_entries(run: Run, inception: Inception) -> None:
    """Score the unscored entries. scikit-learn and the feature networks load only if there are any."""
    harmonizers = [
        entry
        for entry in run.entries()
        if (entry.folder / "predictions").exists() and not entry.error and not entry.scores("harmonization")
    ]
    translators = [
        entry
        for entry in run.entries()
        if run.pair and entry.track != "ablation" and (entry.folder / "translations").exists()
        if not entry.error and not entry.scores("translation")
    ]
    if not harmonizers and not translators:
        return
    from bench.metrics.perceptual import Lpips
    from bench.runs.score_harmonization import score_harmonizers
    from bench.runs.score_translation import add_references, score_translations

    lpips = Lpips(inception.device)
    if harmonizers:
        score_harmonizers(run, harmonizers, inception, lpips)
    if run.pair and translators:
        add_references(run, inception.device)
        references = [e for e in run.entries() if e.track == "reference" and e not in translators]
        translators = [entry for entry in references if not entry.scores("translation")] + translators
        score_translations(run, run.pair, translators, inception, lpips)


def measure_efficiency(run: Run, methods: Iterable[type[Method]], device: torch.device) -> None:
    files = {method: run.efficiency_file(method.name) for method in methods}
    pending = [method for method, file in files.items() if not file.exists() or "error" in read_record(file)]
    for method in track(pending, "Measuring efficiency", len(pending)):
        try:
            write_record(files[method], efficiency.measure(method, device))
        except Exception as error:
            write_record(files[method], {"error": describe_failure(error)})
