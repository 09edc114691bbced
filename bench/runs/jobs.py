"""One model and seed: train it or load it, then write its outputs. A job touches only its own folder."""

import traceback
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import torch

from bench.device import hardware, memory_ceiling, preserved_rng
from bench.files import remove_partial_files, write_text
from bench.generation.choice import LoadedModel
from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG
from bench.registry import MethodSpec, get_method
from bench.report.plots import loss_curves, save_figure
from bench.runfolder import Entry, Run
from bench.runs.efficiency import latency_ms
from bench.runs.suites import write_predictions
from bench.runs.translations import PROVENANCE, write_translations
from bench.seeds import SEED
from bench.tables import write_csv
from bench.training.budget import Budget
from bench.training.checkpoint import Checkpoint, TrainingRecord, save_model
from bench.training.data import TrainingData
from bench.training.loop import train, training_record
from bench.training.predict import Predictor
from bench.training.resume import STATE
from bench.training.step import recipe_of


@dataclass(frozen=True, kw_only=True)
class Job:
    root: Path  # of the run
    method: MethodSpec
    track: str
    scale: Scale
    seed: int = SEED
    budget: Budget | None = None  # None: nothing to train
    weights: Path | None = None  # a finished model from elsewhere

    @property
    def method_class(self) -> type[Method]:
        return get_method(self.method)

    @property
    def model(self) -> str:
        return self.method_class.name

    @property
    def folder(self) -> Path:
        """The full model has a second folder when the ablations train it again on their own budget."""
        group = "models" if self.track == self.method_class.track else "ablation"
        return self.root / group / self.model / f"seed-{self.seed}"

    @property
    def done(self) -> bool:
        entry = Entry.open(self.folder)
        return entry is not None and not entry.error and (self.folder / PROVENANCE).exists()

    @property
    def trains(self) -> bool:
        return self.budget is not None and not (self.folder / CONFIG).exists()

    def blank_entry(self) -> Entry:
        return Entry(folder=self.folder, model=self.model, track=self.track, seed=self.seed)

    def fail(self, error: Exception) -> Entry:
        return replace(self.blank_entry(), error=describe_failure(error)).save()

    def training_data(self, run: Run, device: torch.device) -> TrainingData:
        return TrainingData(run.data, device, None if self.method_class.harmonizes else run.pair)


def execute(job: Job, device: torch.device) -> Entry:
    """Run the job. A failure becomes the entry's error, so that the other jobs go on."""
    try:
        with memory_ceiling(device), preserved_rng():
            entry = _produce(job, Run.open(job.root), device).save()
        (job.folder / "error.txt").unlink(missing_ok=True)
    except Exception as error:
        write_text(job.folder / "error.txt", traceback.format_exc())
        entry = job.fail(error)
    torch.cuda.empty_cache()
    return entry


def describe_failure(error: Exception) -> str:
    if isinstance(error, MemoryError | torch.OutOfMemoryError) or "allocate memory" in str(error):
        return "ran out of memory"
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _produce(job: Job, run: Run, device: torch.device) -> Entry:
    remove_partial_files(job.folder)
    if not (job.folder / CONFIG).exists():
        save_model(job.folder, *_obtain(job, run, device))
    (job.folder / STATE).unlink(missing_ok=True)

    checkpoint = Checkpoint.open(job.folder)
    method, training = checkpoint.load(job.method_class), checkpoint.training
    predictor = Predictor(method, device)
    if method.harmonizes:
        write_predictions(run, predictor, job.folder, keep_raw=job.track == "ablation" or method.has_ablations)
    write_translations(
        run, LoadedModel(predictor).synthesizer, job.folder, device, target_only=bool(training.target_class)
    )
    if (entry := Entry.open(job.folder)) and not entry.error:  # only its diseased images were missing
        return entry
    return replace(
        job.blank_entry(),
        budget=training.budget,
        images_seen=training.images_seen,
        recipe_share=training.recipe_share,
        train_seconds=training.train_seconds,
        width=method.scale.width,
        device=training.device or device.type,
        hardware=training.hardware or hardware(device),
        trained_latency_ms=latency_ms(method, device),
        notes=_notes(job, run, training),
    )


def _obtain(job: Job, run: Run, device: torch.device) -> tuple[Method, TrainingRecord]:
    if job.weights:
        checkpoint = Checkpoint.open(job.weights)
        return checkpoint.load(job.method_class), checkpoint.training
    if job.budget is None:
        torch.default_generator.manual_seed(job.seed)
        return job.method_class(job.scale), TrainingRecord(photos=[])
    data = job.training_data(run, device)
    method, progress = train(job.method_class, job.scale, data, job.budget, job.seed, job.folder)
    curve = pd.DataFrame(progress.curve)
    write_csv(job.folder / "losses.csv", curve)
    save_figure(loss_curves({job.model: curve}), job.folder / "losses.png")
    return method, training_record(recipe_of(job.method_class), data, job.budget, job.seed, progress)


def _notes(job: Job, run: Run, training: TrainingRecord) -> list[str]:
    recipe = job.method_class.recipe
    notes = ["trained on lighting changes like relit's"] if recipe and recipe.relights else []
    if job.weights:
        notes.append(
            "weights from elsewhere" + ", trained on another set" * (training.data_hash != run.settings.data_hash)
        )
        notes += ["it is unknown whether it saw the test photos"] * (training.photos is None)
        if training.target_class not in (None, run.settings.target_class):
            notes.append(f"trained to make {training.target_class}")
    return notes
