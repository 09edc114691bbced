"""Prints a run's plan, with the time and the memory that it will take."""

from collections import Counter
from contextlib import suppress
from functools import cache, lru_cache, partial

import psutil
import torch
import torch.nn.functional as F

from bench.console import duration, say, track
from bench.data.sources.classes import ClassPair
from bench.device import free_memory, hardware, memory_ceiling, mixed_precision
from bench.metrics.timing import median_seconds, peak_bytes
from bench.runfolder import Run
from bench.runs.efficiency import size_of
from bench.runs.failures import describe_failure
from bench.runs.jobs import Job
from bench.runs.profiles import Profile
from bench.training.data import TrainingData
from bench.training.loop import seconds_per_step
from bench.training.resume import saved_progress
from bench.training.step import recipe_of

INCEPTION_GFLOPS = 11.4
VGG_AND_DINO_GFLOPS = 52.3  # at 256 px
START_UP_SECONDS = 1  # of the process that measures a model's efficiency
SCORING_BYTES = 2**30  # the feature networks with a batch; or the process that measures efficiency


def announce(run: Run, jobs: list[Job], profile: Profile, device: torch.device, at_once: int | None) -> None:
    """Print the plan. `at_once` jobs run together: None for a cluster, whose workers may not have come yet."""
    say(f"\nPlan: {profile.name} profile, {run.data.size} px, on {device} ({hardware(device)}), in {run.root}", "bold")
    if pairs := ", ".join(f"{pair.source} → {pair.target}" for pair in run.pairs):
        say(f"  Translation: {pairs}. Change it with --source-class and --target-class.")
    for remark in run.remarks:
        say(f"  {remark}", "yellow")
    groups: dict[str, Counter[str]] = {}
    for job in jobs:
        state = "Finished" if job.done else f"Train for {job.budget} each" if job.trains else "Nothing to train"
        groups.setdefault(state, Counter())[job.model] += len(job.untrained) or 1
    for state, counts in groups.items():
        say(f"  {state}: {', '.join(name + f' ×{count}' * (count > 1) for name, count in counts.items())}")
    if pending := [job for job in jobs if not job.done]:
        training = _training_seconds(run, pending, device) / min(at_once or 1, len(pending))
        total, shared = training + _scoring_seconds(run, pending, device), "" if at_once else ", on a single worker"
        say(f"  Expected time{shared}: about {duration(total)}, of which {duration(training)} is training.")


def announce_memory(run: Run, jobs: list[Job], device: torch.device) -> None:
    """Print the peak memory, which it measures on a training step of each model."""
    trained, free = {job.model: job for job in jobs if job.trains}, free_memory(device)
    data = lru_cache(1)(partial(TrainingData, run.data, device))
    peak = before = psutil.Process().memory_info().rss if device.type == "cpu" else 0
    for job in track(trained.values(), "Trying a step of each model", len(trained)):

        def step(job: Job = job) -> None:
            seconds_per_step(job.method_class, job.scale, data(job.networks[job.folder]), 1e-9)

        try:
            with memory_ceiling(device):
                on_host = psutil.Process().memory_info().rss + peak_bytes(step)
            peak = max(peak, torch.cuda.max_memory_reserved(device) if device.type == "cuda" else on_host)
        except Exception as error:
            say(f"  {job.model} would fail: {describe_failure(error)}", "red")
    needed, available = (peak + SCORING_BYTES) / 2**30, (free + before) / 2**30
    kind = "GPU memory" if device.type == "cuda" else "memory"
    say(f"  Expected {kind}: about {needed:.1f} GB, of {available:.1f} GB that are free.")


def _training_seconds(run: Run, jobs: list[Job], device: torch.device) -> float:
    total, step_times = 0.0, dict[str, float]()

    @cache
    def data(pair: ClassPair | None) -> TrainingData:
        return TrainingData(run.data, device, pair)

    for job, folder, pair in ((x, *item) for x in jobs for item in x.untrained.items()):
        with suppress(Exception):  # the job will meet the same failure, and record it without stopping the others
            done = saved_progress(folder)
            if job.budget and job.budget.unit == "minutes":
                total += max(0.0, 60 * job.budget.amount - done.seconds)
            elif job.budget:
                if job.model not in step_times:
                    step_times[job.model] = seconds_per_step(job.method_class, job.scale, data(pair), 0.2)
                recipe = recipe_of(job.method_class)
                steps = job.budget.steps(data(pair).epoch_size(recipe) / recipe.batch)
                total += (steps - done.steps) * step_times[job.model]
    return total


def _scoring_seconds(run: Run, jobs: list[Job], device: torch.device) -> float:
    """Estimate from the FLOPs to be done. Whole networks reach about half the speed of one convolution."""
    x, weight = torch.zeros(4, 128, 32, 32, device=device), torch.zeros(128, 128, 3, 3, device=device)
    with mixed_precision(device):
        seconds_per_gflop = 2 * median_seconds(lambda: F.conv2d(x, weight, padding=1), device, 0.05) / 1.2
    area, photos, seconds = (run.data.size / 256) ** 2, len(run.data.leaves("test")), 0.0
    hosts = sum(len(run.data.photos("test", pair.source)) for pair in run.pairs)
    for job in jobs:
        outputs, scored = (hosts + count * photos * job.method_class.harmonizes for count in (5, 3))
        gflops = size_of(job.method_class)["gflops"]
        work = outputs * gflops * area * job.scale.width**2 + scored * (INCEPTION_GFLOPS + VGG_AND_DINO_GFLOPS * area)
        seconds += (work + 4 * gflops) * seconds_per_gflop + START_UP_SECONDS + 0.002 * outputs
    return seconds
