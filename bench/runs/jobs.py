"""One model and seed: train it or load it, then write its outputs. A job touches only its own folder."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from bench.device import hardware, memory_ceiling
from bench.files import sweep, write_text
from bench.metrics.efficiency import latency_ms
from bench.registry import method_class
from bench.report.plots import loss_curves, save_figure
from bench.runfolder import Entry, Run
from bench.runs.suites import cases_of, write_outputs
from bench.seeds import SEED
from bench.tables import write_csv
from bench.training.budget import Budget
from bench.training.checkpoint import STATE, load_model, save_model
from bench.training.feed import Feed
from bench.training.loop import train, training_record
from bench.training.predict import Predictor
from bench.training.step import recipe_of
from models.method import Method, Scale
from models.pretrained import CONFIG


@dataclass(frozen=True, kw_only=True)
class Job:
    root: Path  # of the run
    model: str
    track: str
    scale: Scale
    seed: int = SEED
    budget: Budget | None = None  # None: nothing to train
    weights: Path | None = None  # a finished model from elsewhere

    @property
    def kind(self) -> type[Method]:
        return method_class(self.model)

    @property
    def folder(self) -> Path:
        """The full model has a second folder when the ablations train it again on their own budget."""
        group = "models" if self.track == self.kind.track else "ablation"
        return self.root / group / self.model / f"seed-{self.seed}"

    @property
    def done(self) -> bool:
        entry = Entry.open(self.folder)
        return entry is not None and not entry.error

    @property
    def trains(self) -> bool:
        return self.budget is not None and not (self.folder / CONFIG).exists()

    def record(self, **outcome: Any) -> Entry:
        entry = Entry(folder=self.folder, model=self.model, track=self.track, seed=self.seed, **outcome)
        entry.save()
        return entry

    def feed(self, run: Run, device: torch.device) -> Feed:
        return Feed(run.data, device, run.pair if self.track == "translation" else None)


def execute(job: Job, device: torch.device) -> Entry:
    """A failure becomes the entry's error, so that the other jobs go on."""
    try:
        with memory_ceiling(device):
            outcome = _produce(job, Run.open(job.root), device)
        (job.folder / "error.txt").unlink(missing_ok=True)
    except Exception as error:
        write_text(job.folder / "error.txt", traceback.format_exc())
        outcome = {"error": describe_failure(error)}
    torch.cuda.empty_cache()
    return job.record(**outcome)


def describe_failure(error: Exception) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "ran out of memory"
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _produce(job: Job, run: Run, device: torch.device) -> dict[str, Any]:
    sweep(job.folder)
    if not (job.folder / CONFIG).exists():
        method, training = load_model(job.weights) if job.weights else _train(job, run, device)
        save_model(method, job.folder, training)
    (job.folder / STATE).unlink(missing_ok=True)

    method, training = load_model(job.folder)
    if run.pair:
        donors = run.data.leaves("train", run.pair.target).itertuples()
        method.study(map(run.data.read, donors))
    latency = latency_ms(method, device)
    write_outputs(Predictor(method, device), cases_of(run, job.kind), job.folder, run.data.size)
    notes = ["trained on lighting changes like relit's"] if method.recipe and method.recipe.relights else []
    if job.weights:
        same_set = training.get("data_hash") == run.data.hash
        notes.append("weights from elsewhere" + ("" if same_set else ", trained on another set or split"))
    stated = ("budget", "images_seen", "recipe_share", "train_seconds", "device", "hardware")
    facts = {"images_seen": 0, "train_seconds": 0.0, "device": device.type, "hardware": hardware(device)}
    facts |= {key: training[key] for key in stated if key in training}
    return facts | {"width": method.scale.width, "trained_latency_ms": latency, "notes": notes}


def _train(job: Job, run: Run, device: torch.device) -> tuple[Method, dict[str, Any]]:
    if job.budget is None:
        return job.kind(job.scale), {}
    feed = job.feed(run, device)
    method, progress = train(job.kind, job.scale, feed, job.budget, job.seed, job.folder)
    curve = pd.DataFrame(progress.curve)
    write_csv(job.folder / "losses.csv", curve)
    save_figure(loss_curves({job.model: curve}), job.folder / "losses.png")
    record = training_record(recipe_of(job.kind), feed, job.budget, job.seed, progress)
    classes = {key: run.settings[key] for key in ("source_class", "target_class") if job.track == "translation"}
    return method, record | classes | {"data_hash": run.data.hash}
