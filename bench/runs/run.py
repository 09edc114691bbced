"""`run`: prepare, train or load, predict, score, report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from bench.console import duration, say
from bench.data.prepared.prepare import open_or_prepare
from bench.data.prepared.summary import describe
from bench.data.sources.sample import write_sample
from bench.device import pick_device, preserved_rng
from bench.errors import UserError
from bench.metrics.features import Inception, network_name
from bench.models.method import Method
from bench.models.pretrained import DINO, INCEPTION, VGG, fetch
from bench.outputs import output_folder
from bench.registry import MethodSpec, all_methods, get_method
from bench.report.build import Report, report
from bench.runfolder import Entry, Run, RunSettings, is_run, require_same_photos, run_folder
from bench.runs import plan
from bench.runs.migration import migrate
from bench.runs.probes import make_probes
from bench.runs.profiles import Profile, profile_named
from bench.runs.schedule import run_jobs, slots
from bench.runs.scoring import measure_efficiency, score_entries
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
    size: int | None = None,
    limit: int | None = None,
    masks: str | Path | None = None,
    weights: Mapping[str, str | Path] | None = None,
    fid_network: str = INCEPTION,
    device: str | None = None,
    scheduler: str | None = None,
) -> Report:
    """Benchmark `models` on `data`, or on the synthetic sample. Calling it again continues where it stopped.

    A model that fails gets an error row, and is listed in the report's `failures`.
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

    with output_folder(out, "run"):
        prepared = open_or_prepare(
            data or write_sample(out / "sample"),
            out / "set",
            size=size,
            limit=limit,
            masks=masks,
            default_size=preset.size,
            default_limit=preset.limit,
            seen=[photo for checkpoint in checkpoints.values() for photo in checkpoint.training.photos or ()],
        )
        describe(prepared)
        if len(prepared.composites("test")) < 2 or not prepared.composites("train"):
            raise UserError(f"{prepared.root} has too few composites. Training needs 1, and FID needs 2 to test on.")
        pair, remarks = plan.translation_pair(prepared, source_class, target_class)
        if not pair and not any(method.harmonizes for method in methods):
            raise UserError(remarks[0])
        if not is_run(out):
            require_same_photos(out, prepared)
        settings = replace(settings, source_class=pair.source if pair else "", target_class=pair.target if pair else "")
        origins = {method.name: "this run's own" for method in methods}
        origins |= {name: f"a file with hash {checkpoint.hash}" for name, checkpoint in checkpoints.items()}
        current = migrate(Run.begin(out, prepared, settings, origins, remarks))

        loaded = {name: checkpoint.folder.resolve() for name, checkpoint in checkpoints.items()}
        jobs = plan.leaderboard_jobs(current, methods, seeds, preset, loaded)
        if any(method.track == "ablation" for method in methods):
            budget = (
                Budget(ablation_steps, "steps")
                if ablation_steps
                else plan.ablation_budget(current, preset, torch_device)
            )
            steps_or_epochs: dict[str, Any] = {f"ablation_{budget.unit}": budget.amount}
            current = Run.begin(out, prepared, RunSettings(**steps_or_epochs))
            jobs += plan.ablation_jobs(current, methods, ablation_seeds or seeds, preset, budget, jobs)
        jobs += plan.migrated_jobs(current, jobs)
        plan.announce(current, jobs, preset, torch_device, None if scheduler else slots(torch_device))

        inception = Inception(torch_device, fid_network)
        if pending := [job for job in jobs if not job.done]:
            _fetch_scorers(inception)
            make_probes(current)
        for entry in run_jobs(pending, torch_device, scheduler):
            _report_progress(entry)
        score_entries(current, inception)
        measure_efficiency(current, (job.method_class for job in jobs), torch_device)
        return report([out], only_if_changed=True)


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
