"""The training loop."""

import math
import statistics
import time
from pathlib import Path

import torch
from torch import Tensor
from torch.optim import Optimizer

from bench.console import progress_bar
from bench.device import hardware, preserved_rng, record_event, synchronize, to_device, tuned_convolutions
from bench.errors import DivergedError
from bench.models.method import Method, Recipe, Scale
from bench.seeds import derive_seed
from bench.training.budget import Budget
from bench.training.checkpoint import TrainingRecord
from bench.training.compiling import compile_networks, should_compile
from bench.training.data import TrainingData
from bench.training.resume import Progress, load_state, save_state
from bench.training.sharing import let_others_run
from bench.training.step import Step, recipe_of, stepper

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_COST = 0.03  # large checkpoints thin out to take at most this share of the time
CURVE_POINTS = 200
MAX_REPORT_SECONDS = 10.0


def start(method_class: type[Method], scale: Scale, device: torch.device, seed: int) -> tuple[Method, list[Optimizer]]:
    _seed(seed, device)
    method = method_class(scale)
    optimizers = method.start_training()
    return to_device(method, device).train(), optimizers


def build_step(method_class: type[Method], scale: Scale, data: TrainingData, seed: int, *, compiled: bool) -> Step:
    """Build an untrained method, and the quickest step for it on the data's device."""
    method, optimizers = start(method_class, scale, data.device, seed)
    if compiled:
        compile_networks(Step(method, optimizers, data.device), next(data.batches(recipe_of(method_class).batch, seed)))
    return stepper(method, optimizers, data.device)


@preserved_rng()
@tuned_convolutions()
def train(
    method_class: type[Method], scale: Scale, data: TrainingData, budget: Budget, seed: int, folder: Path | None = None
) -> tuple[Method, Progress]:
    """Train until the budget is spent, continuing from and saving to `folder` if one is given.

    The batch, the random numbers and the learning rate all follow from the step count, so a run that is
    stopped and resumed ends as an unbroken one does.
    """
    recipe = recipe_of(method_class)
    steps_per_epoch = data.epoch_size(recipe) / recipe.batch

    def eager_seconds() -> float:
        if budget.unit == "minutes":
            return 60 * budget.amount
        return budget.steps(steps_per_epoch) * seconds_per_step(method_class, scale, data, 0.1)

    step = build_step(
        method_class, scale, data, seed, compiled=should_compile(method_class, data.device, eager_seconds)
    )
    method, optimizers = step.method, step.optimizers
    progress = load_state(folder, method, optimizers) if folder else Progress()
    batches = data.batches(recipe.batch, seed, progress.steps)

    spent = reported = budget.spent(progress.steps, progress.seconds, steps_per_epoch)
    reported_at, checkpoint_at = progress.seconds, progress.seconds + CHECKPOINT_SECONDS
    recent: list[Tensor] = []
    last_step = record_event(data.device)
    with progress_bar(f"Training {method_class.name}") as advance:
        while spent < 1:
            began = time.perf_counter()
            _seed(derive_seed(seed, progress.steps), data.device)
            recent.append(step(next(batches), spent))
            progress.steps += 1
            # Waiting for the step before keeps a GPU busy, and keeps this clock within a step of the GPU's.
            step_before, last_step = last_step, record_event(data.device)
            held_up = let_others_run(step_before)
            progress.seconds += time.perf_counter() - began - held_up
            spent = budget.spent(progress.steps, progress.seconds, steps_per_epoch)
            advance(spent)
            if spent < min(1, reported + 1 / CURVE_POINTS) and progress.seconds < reported_at + MAX_REPORT_SECONDS:
                continue

            began = time.perf_counter()
            losses = torch.stack(recent).mean(0).tolist()  # waits for the device
            means = dict(zip(step.loss_names, losses, strict=True))
            progress.seconds += time.perf_counter() - began
            if bad := [name for name, value in means.items() if not math.isfinite(value)]:
                raise DivergedError(f"diverged: its {bad[0]} loss is not finite by step {progress.steps}")
            progress.curve.append({"step": progress.steps, "seconds": progress.seconds, **means})
            recent, reported, reported_at = [], spent, progress.seconds
            if folder and spent < 1 and progress.seconds >= checkpoint_at:
                began = time.perf_counter()
                save_state(folder, method, optimizers, progress)
                pause = time.perf_counter() - began
                checkpoint_at = progress.seconds + max(CHECKPOINT_SECONDS, pause / CHECKPOINT_COST)
    return method.eval(), progress


def training_record(
    recipe: Recipe, data: TrainingData, budget: Budget, seed: int, progress: Progress
) -> TrainingRecord:
    seen = progress.steps * recipe.batch
    return TrainingRecord(
        budget=str(budget),
        seed=seed,
        steps=progress.steps,
        images_seen=seen,
        recipe_share=seen / (recipe.steps * recipe.batch or recipe.epochs * data.epoch_size(recipe)),
        train_seconds=progress.seconds,
        device=data.device.type,
        hardware=hardware(data.device),
        data_hash=data.set.hash,
        source_class=data.pair.source if data.pair else None,
        target_class=data.pair.target if data.pair else None,
        photos=data.set.perceptual_hashes(data.photos),
    )


def _seed(seed: int, device: torch.device) -> None:
    """Seed only the generators in use: `torch.manual_seed` also queues work for every absent back end."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)
    elif device.type == "mps":
        torch.mps.manual_seed(seed)


@preserved_rng()
@tuned_convolutions()
def seconds_per_step(
    method_class: type[Method], scale: Scale, data: TrainingData, seconds: float = 1.0, *, compiled: bool = False
) -> float:
    """Time a step on a throwaway copy of the method, after a warm-up."""
    step = build_step(method_class, scale, data, 0, compiled=compiled)
    batches, times = data.batches(recipe_of(method_class).batch, 0), list[float]()
    while len(times) <= step.warm_up or sum(times[step.warm_up :]) < seconds:
        began = time.perf_counter()
        step(next(batches), 0.0)
        synchronize(data.device)
        times.append(time.perf_counter() - began)
    return statistics.mean(times[step.warm_up :])
