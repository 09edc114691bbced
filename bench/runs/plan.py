"""Which jobs a run consists of, and how long they will take."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch
import torch.nn.functional as F

from bench.console import duration, say
from bench.data.classes import ClassPair, choose_pair
from bench.data.prepared import PreparedSet
from bench.device import hardware, mixed_precision
from bench.metrics.efficiency import size_of
from bench.metrics.timing import median_seconds
from bench.registry import method_class
from bench.runfolder import Run
from bench.runs.jobs import Job
from bench.runs.profiles import Profile
from bench.training.budget import Budget
from bench.training.checkpoint import saved_progress
from bench.training.feed import Feed
from bench.training.loop import seconds_per_step
from bench.training.step import recipe_of
from models.improved_dovenet import ImprovedDoveNet
from models.method import Scale

INCEPTION_GFLOPS = 11.4
VGG_GFLOPS = 40.1  # at 256 px
START_UP_SECONDS = 3  # of the process that measures a model's efficiency


def translation_pair(data: PreparedSet, source: str | None, target: str | None) -> tuple[ClassPair | None, list[str]]:
    """The class pair, or else a remark on what the translation track lacks."""
    pair, skipped = (choose_pair(data.labels, source, target), "The translation and diversity tracks did not run")
    if pair is None:
        return None, [
            f"{skipped}: they need a healthy and a diseased class of one crop, and the classes are "
            f"{', '.join(data.labels)}. Name two with --source-class and --target-class."
        ]
    for label in pair.source, pair.target:
        if len(data.photos("test", label)) < 2 or data.photos("train", label).empty:
            return None, [f"{skipped}: {label} has too few photos. It needs 2 to test on, so about 10 in all."]
    return pair, []


def ablation_budget(run: Run, profile: Profile, device: torch.device) -> Budget:
    """Equal steps. Of a budget in minutes, those that the full model takes here in that time."""
    if profile.budget.unit != "minutes":
        return profile.budget
    if "ablation_steps" in run.settings:
        return Budget(run.settings["ablation_steps"], "steps")
    scale = Scale(size=run.data.size, width=profile.width)
    step = seconds_per_step(ImprovedDoveNet, scale, Feed(run.data, device))
    return Budget(max(1, round(60 * profile.budget.amount / step)), "steps")


def leaderboard_jobs(
    run: Run, models: Sequence[str], seeds: Sequence[int], profile: Profile, weights: Mapping[str, Path]
) -> list[Job]:
    """Every job but the training of ablations."""
    scale, jobs = Scale(size=run.data.size, width=profile.width), []
    for kind in map(method_class, models):
        job = Job(root=run.root, model=kind.name, track=kind.track, scale=scale, weights=weights.get(kind.name))
        if kind.track == "translation" and not run.pair:
            continue
        if kind.recipe is None or job.weights:
            jobs.append(job)
        elif kind.track != "ablation":
            jobs += [replace(job, seed=seed, budget=profile.budget_of(kind.track)) for seed in dict.fromkeys(seeds)]
    return jobs


def ablation_jobs(
    run: Run, models: Sequence[str], seeds: Sequence[int], profile: Profile, budget: Budget, others: Sequence[Job]
) -> list[Job]:
    """The full model is one of them, unless one of the jobs `others` already trains it on this budget and seed."""
    scale = Scale(size=run.data.size, width=profile.width)
    loaded = {job.model for job in others if job.track == "ablation"}
    names = [x for x in models if x == ImprovedDoveNet.name or method_class(x).track == "ablation"]
    return [
        Job(root=run.root, model=name, track="ablation", scale=scale, seed=seed, budget=budget)
        for seed in dict.fromkeys(seeds)
        for name in names
        if name not in loaded and not any((x.model, x.seed, x.budget) == (name, seed, budget) for x in others)
    ]


def announce(run: Run, jobs: list[Job], profile: Profile, device: torch.device, at_once: int | None) -> None:
    """`at_once` is how many jobs run together: None for a cluster, whose workers may not have come yet."""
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
    total, feeds, step_times = 0.0, dict[bool, Feed](), dict[str, float]()
    for job in jobs:
        try:
            done = saved_progress(job.folder)
            if job.budget and job.budget.unit == "minutes":
                total += max(0.0, 60 * job.budget.amount - done.seconds)
            elif job.budget:
                if (unpaired := job.track == "translation") not in feeds:
                    feeds[unpaired] = job.feed(run, device)
                recipe, feed = recipe_of(job.kind), feeds[unpaired]
                if job.model not in step_times:
                    step_times[job.model] = seconds_per_step(job.kind, job.scale, feed, 0.2)
                total += (job.budget.steps(feed.epoch_size(recipe) / recipe.batch) - done.steps) * step_times[job.model]
        except Exception:  # the job will meet the same failure, and record it without stopping the others
            continue
    return total


def _scoring_seconds(run: Run, jobs: list[Job], device: torch.device) -> float:
    """From the FLOPs to be done. Whole networks reach about half the speed of one convolution."""
    x, weight = torch.zeros(4, 128, 32, 32, device=device), torch.zeros(128, 128, 3, 3, device=device)
    with mixed_precision(device):
        seconds_per_gflop = 2 * median_seconds(lambda: F.conv2d(x, weight, padding=1), device, 0.05) / 1.2
    area, photos, seconds = (run.data.size / 256) ** 2, len(run.data.leaves("test")), 0.0
    for job in jobs:
        outputs, scored = (photos / 3, photos / 3) if job.track == "translation" else (6 * photos, 4 * photos)
        gflops = size_of(job.kind)["gflops"]
        work = outputs * gflops * area * job.scale.width**2 + scored * (INCEPTION_GFLOPS + VGG_GFLOPS * area)
        seconds += (work + 5 * gflops) * seconds_per_gflop + START_UP_SECONDS + 0.002 * outputs
    return seconds
