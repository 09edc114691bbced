"""The training loop."""

import math
import statistics
import time
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.optim import Optimizer

from bench.console import progress_bar
from bench.device import hardware, keep_freed_memory, place, synchronize
from bench.errors import DivergedError
from bench.seeds import derive
from bench.training.budget import Budget
from bench.training.checkpoint import Progress, load_state, save_state
from bench.training.feed import Feed
from bench.training.step import recipe_of, stepper
from models.method import Method, Recipe, Scale

CHECKPOINT_SECONDS = 5.0
CHECKPOINT_COST = 0.03  # large checkpoints thin out to take at most this share of the time
CURVE_POINTS = 200
MAX_REPORT_SECONDS = 10.0


def start(kind: type[Method], scale: Scale, device: torch.device, seed: int) -> tuple[Method, list[Optimizer]]:
    keep_freed_memory()
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(seed)
    method = kind(scale)
    optimizers = method.start_training()
    return place(method, device).train(), optimizers


def train(
    kind: type[Method], scale: Scale, feed: Feed, budget: Budget, seed: int, folder: Path | None = None
) -> tuple[Method, Progress]:
    """Train until the budget is spent, continuing from and saving to `folder` if one is given.

    The batch, the random numbers and the learning rate all follow from the step count, so a run that is
    stopped and resumed ends as an unbroken one does.
    """
    recipe = recipe_of(kind)
    method, optimizers = start(kind, scale, feed.device, seed)
    step = stepper(method, optimizers, feed.device)
    progress = load_state(folder, method, optimizers) if folder else Progress()
    steps_per_epoch = feed.epoch_size(recipe) / recipe.batch
    batches = feed.batches(recipe.batch, seed, progress.steps)

    spent = reported = budget.spent(progress.steps, progress.seconds, steps_per_epoch)
    reported_at, checkpoint_at = progress.seconds, progress.seconds + CHECKPOINT_SECONDS
    recent: list[Tensor] = []
    with progress_bar() as bar:
        task = bar.add_task(f"Training {kind.name}", total=1)
        while spent < 1:
            began = time.perf_counter()
            _seed_step(derive(seed, progress.steps), feed.device)
            recent.append(step(next(batches), spent))
            progress.steps += 1
            progress.seconds += time.perf_counter() - began
            spent = budget.spent(progress.steps, progress.seconds, steps_per_epoch)
            bar.update(task, completed=spent)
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


def training_record(recipe: Recipe, feed: Feed, budget: Budget, seed: int, progress: Progress) -> dict[str, Any]:
    """How a model was trained, as its config and its table row state it."""
    seen = progress.steps * recipe.batch
    return {
        "budget": str(budget),
        "seed": seed,
        "steps": progress.steps,
        "images_seen": seen,
        "recipe_share": seen / (recipe.steps * recipe.batch or recipe.epochs * feed.epoch_size(recipe)),
        "train_seconds": progress.seconds,
        "device": feed.device.type,
        "hardware": hardware(feed.device),
    }


def _seed_step(seed: int, device: torch.device) -> None:
    """Only the generators in use: `torch.manual_seed` also queues work for every absent back end."""
    torch.default_generator.manual_seed(seed)
    if device.type == "cuda":
        torch.cuda.manual_seed_all(seed)


def seconds_per_step(kind: type[Method], scale: Scale, feed: Feed, seconds: float = 1.0) -> float:
    """Timed on a throwaway copy of the method, after a warm-up."""
    step = stepper(*start(kind, scale, feed.device, 0), feed.device)
    batches, times = feed.batches(recipe_of(kind).batch, 0), list[float]()
    while len(times) <= step.warm_up or sum(times[step.warm_up :]) < seconds:
        began = time.perf_counter()
        step(next(batches), 0.0)
        synchronize(feed.device)
        times.append(time.perf_counter() - began)
    return statistics.mean(times[step.warm_up :])
