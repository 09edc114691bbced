"""Which jobs a run consists of."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from bench.models.method import Method, Scale
from bench.models.pretrained import CONFIG
from bench.registry import METHODS, all_methods
from bench.runfolder import Run
from bench.runs.jobs import Job
from bench.runs.profiles import Profile
from bench.training.budget import Budget
from bench.training.data import TrainingData
from bench.training.loop import seconds_per_step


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
            job = replace(job, pairs=() if method.harmonizes else tuple(run.pairs))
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
