"""Scores whatever in a run is not scored yet."""

from collections.abc import Iterable

import torch

from bench.console import track
from bench.device import keep_freed_memory
from bench.files import read_record, write_record
from bench.metrics import efficiency
from bench.metrics.features import Inception
from bench.runfolder import Run
from bench.runs.jobs import describe_failure


def score_entries(run: Run, inception: Inception) -> None:
    """scikit-learn and the feature networks load only when there is work for them."""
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

    keep_freed_memory()
    lpips = Lpips(inception.device)
    if harmonizers:
        score_harmonizers(run, harmonizers, inception, lpips)
    if run.pair and translators:
        add_references(run)
        references = [e for e in run.entries() if e.track == "reference" and e not in translators]
        translators = [entry for entry in references if not entry.scores("translation")] + translators
        score_translations(run, run.pair, translators, inception, lpips)


def measure_efficiency(run: Run, models: Iterable[str], device: torch.device) -> None:
    files = {model: run.efficiency_file(model) for model in models}
    pending = [model for model, file in files.items() if not file.exists() or "error" in read_record(file)]
    for model in track(pending, "Measuring efficiency"):
        try:
            write_record(files[model], efficiency.measure(model, device))
        except RuntimeError as error:
            write_record(files[model], {"error": describe_failure(error)})
