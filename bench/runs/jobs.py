"""One model and seed: train it or load it, then write its outputs. A job touches only its own folder."""

import traceback
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
import torch

from bench.data.sources.classes import ClassPair
from bench.device import hardware, memory_ceiling, preserved_rng
from bench.errors import UserError
from bench.files import remove_partial_files, write_text
from bench.generation.choice import LoadedModel
from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG
from bench.registry import MethodSpec, get_method
from bench.report.marks import TRAINED_ELSEWHERE, UNKNOWN_TRAINING
from bench.report.plots import loss_curves, save_figure
from bench.runfolder import Entry, Run, folder_name
from bench.runs.efficiency import latency_ms
from bench.runs.failures import describe_failure
from bench.runs.settings import software
from bench.runs.suites import write_predictions
from bench.runs.translations import PROVENANCE, write_translations
from bench.seeds import SEED
from bench.synthesis.synthesizer import Synthesizer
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
    pairs: tuple[ClassPair, ...] = ()  # a GAN trains a network for each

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
    def networks(self) -> dict[Path, ClassPair | None]:
        """Each checkpoint's folder, with the classes that it learns from. The first is the job's own folder."""
        others = {self.folder / "diseases" / folder_name(pair.target): pair for pair in self.pairs[1:]}
        return {self.folder: self.pairs[0] if self.pairs else None, **others}

    @property
    def untrained(self) -> dict[Path, ClassPair | None]:
        return {folder: x for folder, x in self.networks.items() if self.budget and not (folder / CONFIG).exists()}

    @property
    def trains(self) -> bool:
        return bool(self.untrained)

    def blank_entry(self) -> Entry:
        return Entry(folder=self.folder, model=self.model, track=self.track, seed=self.seed)

    def fail(self, error: Exception) -> Entry:
        return replace(self.blank_entry(), error=describe_failure(error)).save()


def execute(job: Job, device: torch.device) -> Entry:
    """Run the job. A failure becomes the entry's error, so that the other jobs go on."""
    try:
        with memory_ceiling(device), preserved_rng():
            entry = _produce(job, Run.open(job.root), device)
        (job.folder / "error.txt").unlink(missing_ok=True)
    except Exception as error:
        write_text(job.folder / "error.txt", traceback.format_exc())
        entry = job.fail(error)
    torch.cuda.empty_cache()
    return entry


def _produce(job: Job, run: Run, device: torch.device) -> Entry:
    checkpoints = [_checkpoint(job, run, folder, pair, device) for folder, pair in job.networks.items()]
    training = min((x.training for x in checkpoints), key=lambda x: x.recipe_share or 0)
    methods = [checkpoint.load(job.method_class) for checkpoint in checkpoints]
    method, predictors = methods[0], [Predictor(method, device) for method in methods]
    if method.harmonizes:
        write_predictions(run, predictors[0], job.folder, keep_raw=job.track == "ablation" or method.has_ablations)
    fits = {
        disease: LoadedModel(predictor).synthesizer
        for predictor, checkpoint in zip(predictors, checkpoints, strict=True)
        for disease in _diseases_made(job, run, checkpoint.training)
    }
    write_translations(run, fits, job.folder, device)
    if (entry := Entry.open(job.folder)) and not entry.error:  # only its diseased images were missing
        return entry
    converted = bool(training.converted_from)
    return replace(
        job.blank_entry(),
        budget=training.budget,
        images_seen=None if converted else training.images_seen,
        recipe_share=training.recipe_share,
        train_seconds=None if converted else training.train_seconds,
        width=method.scale.width,
        device=training.device or device.type,
        hardware=training.hardware or hardware(device),
        software=software(device),
        trained_latency_ms=latency_ms(method, device),
        notes=_notes(job, run, training),
    ).save()


def _checkpoint(job: Job, run: Run, folder: Path, pair: ClassPair | None, device: torch.device) -> Checkpoint:
    remove_partial_files(folder)
    if not (folder / CONFIG).exists():
        save_model(folder, *_obtain(job, run, folder, pair, device))
    (folder / STATE).unlink(missing_ok=True)
    return Checkpoint.open(folder)


def _obtain(
    job: Job, run: Run, folder: Path, pair: ClassPair | None, device: torch.device
) -> tuple[Method, TrainingRecord]:
    if job.weights:
        checkpoint = Checkpoint.open(job.weights)
        return checkpoint.load(job.method_class), checkpoint.training
    if job.budget is None:
        torch.default_generator.manual_seed(job.seed)
        return job.method_class(job.scale), TrainingRecord(photos=[])
    data = TrainingData(run.data, device, pair)
    method, progress = train(job.method_class, job.scale, data, job.budget, job.seed, folder)
    curve = pd.DataFrame(progress.curve)
    write_csv(folder / "losses.csv", curve)
    save_figure(loss_curves({job.model: curve}), folder / "losses.png")
    return method, training_record(recipe_of(job.method_class), data, job.budget, job.seed, progress)


def _diseases_made(job: Job, run: Run, training: TrainingRecord) -> list[str]:
    """List the diseases that a network is asked for: a GAN's one, or else all."""
    if job.method_class.harmonizes or issubclass(job.method_class, Synthesizer):
        return list(run.pastes["label"].unique())
    if len(run.diseases) == 1:
        return run.diseases
    if training.target_class not in run.diseases:
        raise UserError(f"it makes {training.target_class or 'an unknown disease'}, which is none of this run's")
    return [training.target_class]


def _notes(job: Job, run: Run, training: TrainingRecord) -> list[str]:
    recipe = job.method_class.recipe
    notes = ["trained on lighting changes like relit's"] if recipe and recipe.relights else []
    notes += ["a network for each disease, each with this training"] * (len(job.pairs) > 1)
    if job.weights:
        other_set = ", trained on another set" * (training.data_hash != run.settings.data_hash)
        notes.append(TRAINED_ELSEWHERE if training.converted_from else f"weights from elsewhere{other_set}")
        notes += [UNKNOWN_TRAINING] * (training.photos is None)
        if training.target_class not in (None, *run.diseases):
            notes.append(f"trained to make {training.target_class}")
    return notes
