"""`run`: prepare, train or load, predict, score, report."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from bench.console import duration, say
from bench.data.prepared.prepare import open_or_prepare
from bench.data.prepared.summary import describe
from bench.data.sources.sample import write_sample
from bench.device import pick_device, preserved_rng
from bench.errors import UserError
from bench.files import require_same
from bench.metrics.features import Inception, network_name
from bench.models.method import Method
from bench.models.pretrained import DINO, INCEPTION, VGG, fetch
from bench.outputs import output_folder
from bench.registry import MethodSpec, all_methods, get_method
from bench.report.build import Report, update_report
from bench.runfolder import Entry, Run, RunSettings, is_run, require_same_photos, run_folder
from bench.runs.classes import choose_classes
from bench.runs.estimate import announce, announce_memory
from bench.runs.jobs import Job
from bench.runs.migration import migrate
from bench.runs.plan import ablation_budget, ablation_jobs, leaderboard_jobs, migrated_jobs
from bench.runs.probes import make_probes
from bench.runs.profiles import Profile, profile_named
from bench.runs.schedule import run_jobs, slots
from bench.runs.scoring import measure_efficiency, score_entries
from bench.runs.settings import write_hyperparameters
from bench.seeds import SEED
from bench.training.budget import Budget
from bench.training.checkpoint import Checkpoint


@preserved_rng()
def run(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    models: Sequence[MethodSpec] | None = None,
    profile: str | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    epochs: float | None = None,
    ablation_steps: int | None = None,
    seeds: Sequence[int] = (SEED,),
    ablation_seeds: Sequence[int] = (),
    source_class: str | None = None,
    target_class: str | None = None,
    healthy: Sequence[str] | None = None,
    size: int | None = None,
    limit: int | None = None,
    masks: str | Path | None = None,
    layout: str | None = None,
    weights: Mapping[str, str | Path] | None = None,
    fid_network: str = INCEPTION,
    device: str | None = None,
    scheduler: str | None = None,
    plan: bool = False,
) -> Report:
    """Benchmark `models` on `data`, or on the synthetic sample. Calling it again continues where it stopped.

    A model that fails gets an error row, and is listed in the report's `failures`. With `plan`, it only prints the
    plan and writes nothing, and the report is empty.
    """
    torch_device = pick_device(device)
    preset = profile_named(profile or ("standard" if data else "quick"), gpu=torch_device.type == "cuda")
    preset = _with_budget(preset, minutes=minutes, steps=steps, epochs=epochs)
    methods, checkpoints = _methods(models, weights or {})
    if not methods or not seeds or min(*seeds, *ablation_seeds, 0) < 0:
        raise UserError("Name at least one model, and seeds that are whole numbers from 0 up.")
    settings = RunSettings(fid_network=network_name(fid_network), profile=preset.name, budget=str(preset.budget))
    if preset.budget.unit == "minutes":  # equal time means nothing across devices
        settings = replace(settings, device=torch_device.type)
    out = run_folder(out, data)

    with _scratch_copy(out) if plan else _locked(out) as folder:
        prepared = open_or_prepare(
            data or write_sample(folder / "sample"),
            folder / "set",
            size=size,
            limit=limit,
            masks=masks,
            layout=layout,
            default_size=preset.size,
            default_limit=preset.limit,
            seen=[photo for checkpoint in checkpoints.values() for photo in checkpoint.training.photos or ()],
        )
        describe(prepared, temporary=plan)
        if len(prepared.composites("test")) < 2 or not prepared.composites("train"):
            raise UserError(f"{prepared.root} has too few composites. Training needs 1, and FID needs 2 to test on.")
        if not is_run(out):
            require_same_photos(out, prepared)
        classes, remarks = choose_classes(prepared, out, source_class, target_class, healthy)
        origins = {method.name: "this run's own" for method in methods}
        origins |= {name: f"a file with hash {checkpoint.hash}" for name, checkpoint in checkpoints.items()}
        current = Run.proposed(out, prepared, replace(settings, **classes.given()), origins, remarks)
        if not current.pair and not any(method.harmonizes for method in methods):
            raise UserError(remarks[0])

        loaded = {name: checkpoint.folder.resolve() for name, checkpoint in checkpoints.items()}
        jobs = leaderboard_jobs(current, methods, seeds, preset, loaded)
        if any(method.track == "ablation" for method in methods):
            budget = (
                Budget(ablation_steps, "steps") if ablation_steps else ablation_budget(current, preset, torch_device)
            )
            steps_or_epochs: dict[str, Any] = {f"ablation_{budget.unit}": budget.amount}
            require_same(out, current.settings.given(), steps_or_epochs)
            current = replace(current, settings=replace(current.settings, **steps_or_epochs))
            jobs += ablation_jobs(current, methods, ablation_seeds or seeds, preset, budget, jobs)
        if not plan:
            current = migrate(current.save())
        jobs += migrated_jobs(current, jobs)
        announce(current, jobs, preset, torch_device, None if scheduler else slots(torch_device))
        if plan:
            announce_memory(current, jobs, torch_device)
            return Report(out, {})
        say()
        return _carry_out(current, jobs, Inception(torch_device, fid_network), scheduler)


def _carry_out(current: Run, jobs: list[Job], inception: Inception, scheduler: str | None) -> Report:
    if pending := [job for job in jobs if not job.done]:
        _fetch_scorers(inception)
        make_probes(current)
    for entry in run_jobs(pending, inception.device, scheduler):
        _report_progress(entry)
    write_hyperparameters((job.method_class, job.folder) for job in jobs if job.budget and job.done)
    score_entries(current, inception)
    measure_efficiency(current, (job.method_class for job in jobs), inception.device)
    return update_report(current)


@contextmanager
def _locked(out: Path) -> Iterator[Path]:
    with output_folder(out, "run"):
        yield out


@contextmanager
def _scratch_copy(out: Path) -> Iterator[Path]:
    """Yield a temporary folder to prepare the set in. It starts with the run's own set, if there is one."""
    with TemporaryDirectory(prefix="leafbench-") as scratch:
        for name in "sample", "set":
            if is_run(out) and (out / name).exists():
                shutil.copytree(out / name, Path(scratch, name))
        yield Path(scratch)


def _methods(
    models: Sequence[MethodSpec] | None, weights: Mapping[str, str | Path]
) -> tuple[list[type[Method]], dict[str, Checkpoint]]:
    """Resolve the models, and check the weights that some are given."""
    methods = list(all_methods().values() if models is None else map(get_method, models))
    known, checkpoints = all_methods(methods), {}
    for name, place in weights.items():
        methods.append(method := known.get(name) or get_method(name))
        checkpoints[method.name] = checkpoint = Checkpoint.open(place)
        checkpoint.load(method)
        say(f"Weights of {method.name}: {checkpoint.hash}, from {checkpoint.folder}")
    return list(dict.fromkeys(methods)), checkpoints


def _report_progress(entry: Entry) -> None:
    name = entry.model + (" as an ablation" if entry.folder.parents[1].name == "ablation" else "")
    if entry.error:
        say(f"✗ {name}: {entry.error}", "red")
    elif seen := entry.images_seen:
        say(f"✓ {name}, seed {entry.seed}: {seen:,} image{'s' * (seen > 1)} in {duration(entry.train_seconds or 0)}")
    else:
        say(f"✓ {name}")


def _with_budget(preset: Profile, **amounts: float | None) -> Profile:
    given = [Budget(amount, unit) for unit, amount in amounts.items() if amount is not None]  # type: ignore[arg-type]
    if len(given) > 1:
        raise UserError("Give one budget: --minutes, --steps or --epochs.")
    return replace(preset, budget=given[0], translation_budget=None) if given else preset


def _fetch_scorers(inception: Inception) -> None:
    """Fetch before training, so that missing weights do not end a run hours later."""
    fetch(VGG)
    fetch(DINO)
    _ = inception.net
