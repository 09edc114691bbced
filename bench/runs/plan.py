"""Which jobs a run consists of, and how long they will take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from bench.console import duration, say
from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.classes import ClassPair, choose_pair
from bench.device import hardware, mixed_precision
from bench.metrics.timing import median_seconds
from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG
from bench.registry import METHODS, all_methods
from bench.runfolder import Run
from bench.runs.efficiency import size_of
from bench.runs.jobs import Job
from bench.runs.profiles import Profile
from bench.training.budget import Budget
from bench.training.data import TrainingData
from bench.training.loop import seconds_per_step
from bench.training.resume import saved_progress
from bench.training.step import recipe_of

INCEPTION_GFLOPS = 11.4
VGG_GFLOPS = 40.1  # at 256 px
START_UP_SECONDS = 3  # of the process that measures a model's efficiency


def translation_pair(data: PreparedSet, source: str | None, target: str | None) -> tuple[ClassPair | None, list[str]]:
    """Return the class pair, or else a remark on what the translation track lacks."""
    pair, skipped = (choose_pair(data.labels, source, target), "The translation and diversity tracks did not run")
    if pair is None:
        return None, [
            f"{skipped}: they need a healthy and a diseased class of one crop, and the classes are "
            f"{', '.join(data.labels)}. Name two with --source-class and --target-class."
        ]
    for label in pair.source, pair.target:
        if len(data.photos("test", label)) < 2 or not data.photos("train", label):
            return None, [f"{skipped}: {label} has too few photos. It needs 2 to test on, so about 10 in all."]
    return pair, []


def ablation_budget(run: Run, profile: Profile, device: torch.device) -> Budget:
    """Give ablations equal steps: for a budget in minutes, those that the full model takes here in that time."""
    if profile.budget.unit != "minutes":
        return profile.budget
    if run.settings.ablation_steps:
        return Budget(run.settings.ablation_steps, "steps")
    scale = Scale(size=run.data.size, width=profile.width)
    full_model = next(method for method in METHODS.values() if method.has_ablations)
    step = seconds_per_step(full_model, scale, TrainingData(run.data, device))
    return Budget(max(1, round(60 * profile.budget.amount / step)), "steps")


def leaderboard_jobs(
    run: Run, methods: Sequence[type[Method]], seeds: Sequence[int], profile: Profile, weights: Mapping[str, Path]
) -> list[Job]:
    """List every job but the training of ablations."""
    scale, jobs = Scale(size=run.data.size, width=profile.width), []
    for method in (method for method in methods if method.harmonizes or run.pair):
        job = Job(root=run.root, method=method, track=method.track, scale=scale, weights=weights.get(method.name))
        if method.recipe is None or job.weights:
            jobs.append(job)
        elif method.track != "ablation":
            jobs += [replace(job, seed=seed, budget=profile.budget_of(method)) for seed in dict.fromkeys(seeds)]
    return jobs


def ablation_jobs(
    run: Run,
    methods: Sequence[type[Method]],
    seeds: Sequence[int],
    profile: Profile,
    budget: Budget,
    others: Sequence[Job],
) -> list[Job]:
    """List the ablations and their full model, but for what the jobs `others` load, or train on this budget."""
    scale = Scale(size=run.data.size, width=profile.width)
    loaded = {job.model for job in others if job.track == "ablation"}
    return [
        Job(root=run.root, method=method, track="ablation", scale=scale, seed=seed, budget=budget)
        for seed in dict.fromkeys(seeds)
        for method in methods
        if (method.has_ablations or method.track == "ablation") and method.name not in loaded
        if not any((x.model, x.seed, x.budget) == (method.name, seed, budget) for x in others)
    ]


def migrated_jobs(run: Run, others: Sequence[Job]) -> list[Job]:
    """List the finished models, beyond `others`, whose diseased images a migration has moved aside."""
    known, planned = all_methods(), {job.folder for job in others}
    jobs = [
        Job(root=run.root, method=entry.model, track=entry.track, scale=Scale(), seed=entry.seed)
        for entry in run.entries()
        if entry.model in known and entry.seed is not None and not entry.error and entry.folder not in planned
    ]
    return [job for job in jobs if not job.done and (job.folder / CONFIG).exists()]


def announce(run: Run, jobs: list[Job], profile: Profile, device: torch.device, at_once: int | None) -> None:
    """Print the plan. `at_once` jobs run together: None for a cluster, whose workers may not have come yet."""
    say(f"\nPlan: {profile.name} profile, {run.data.size} px, on {device} ({hardware(device)}), in {run.root}", "bold")
    if run.pair:
        say(f"  Translation: {run.pair.source} → {run.pair.target}. Change it with --source-class and --target-class.")
    for remark in run.remarks:
        say(f"  {remark}", "yellow")
    groups: dict[str, list[str]] = {}
    for job in jobs:
        state = "Finished" if job.done else f"Train for {job.budget} each" if job.trains else "Nothing to train"
        groups.setdefault(state, []).append(job.model)
    for state, names in groups.items():
        listed = (f"{name} ×{names.count(name)}" if names.count(name) > 1 else name for name in dict.fromkeys(names))
        say(f"  {state}: {', '.join(listed)}")
    if pending := [job for job in jobs if not job.done]:
        training = _training_seconds(run, [job for job in pending if job.trains], device)
        training /= min(at_once or 1, len(pending))
        total, shared = training + _scoring_seconds(run, pending, device), "" if at_once else ", on a single worker"
        say(f"  Expected time{shared}: about {duration(total)}, of which {duration(training)} is training.\n")


def _training_seconds(run: Run, jobs: list[Job], device: torch.device) -> float:
    total, loaded, step_times = 0.0, dict[bool, TrainingData](), dict[str, float]()
    for job in jobs:
        try:
            done = saved_progress(job.folder)
            if job.budget and job.budget.unit == "minutes":
                total += max(0.0, 60 * job.budget.amount - done.seconds)
            elif job.budget:
                if (unpaired := not job.method_class.harmonizes) not in loaded:
                    loaded[unpaired] = job.training_data(run, device)
                recipe, data = recipe_of(job.method_class), loaded[unpaired]
                if job.model not in step_times:
                    step_times[job.model] = seconds_per_step(job.method_class, job.scale, data, 0.2)
                total += (job.budget.steps(data.epoch_size(recipe) / recipe.batch) - done.steps) * step_times[job.model]
        except Exception:  # the job will meet the same failure, and record it without stopping the others
            continue
    return total


def _scoring_seconds(run: Run, jobs: list[Job], device: torch.device) -> float:
    """Estimate from the FLOPs to be done. Whole networks reach about half the speed of one convolution."""
    x, weight = torch.zeros(4, 128, 32, 32, device=device), torch.zeros(128, 128, 3, 3, device=device)
    with mixed_precision(device):
        seconds_per_gflop = 2 * median_seconds(lambda: F.conv2d(x, weight, padding=1), device, 0.05) / 1.2
    area, photos, seconds = (run.data.size / 256) ** 2, len(run.data.leaves("test")), 0.0
    for job in jobs:
        outputs, scored = (photos / 3, photos / 3) if not job.method_class.harmonizes else (6 * photos, 4 * photos)
        gflops = size_of(job.method_class)["gflops"]
        work = outputs * gflops * area * job.scale.width**2 + scored * (INCEPTION_GFLOPS + VGG_GFLOPS * area)
        seconds += (work + 5 * gflops) * seconds_per_gflop + START_UP_SECONDS + 0.002 * outputs
    return seconds
