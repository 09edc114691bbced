"""`run`: prepare, train or load, predict, score, report."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from bench.console import duration, say
from bench.data.prepare import describe, open_or_prepare
from bench.data.sample import draw_sample
from bench.device import pick_device
from bench.errors import UserError
from bench.files import claim, fingerprint
from bench.metrics.features import Inception, network_name
from bench.registry import METHODS, method_class
from bench.report.build import Report, report
from bench.runfolder import Entry, Run, run_folder
from bench.runs import plan
from bench.runs.probes import make_probes
from bench.runs.profiles import Profile, profile_named
from bench.runs.schedule import run_jobs, slots
from bench.runs.scoring import measure_efficiency, score_entries
from bench.seeds import SEED
from bench.training.budget import Budget
from bench.training.checkpoint import load_model, locate
from models.pretrained import INCEPTION, VGG, WEIGHTS, fetch


def run(
    data: str | Path | None = None,
    out: str | Path | None = None,
    *,
    models: Sequence[str] | None = None,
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
    """Benchmark `models` on `data`, or on the drawn sample. Calling it again continues where it stopped.

    A model that fails gets an error row, and is listed in the report's `failures`.
    """
    on = pick_device(device)
    preset = profile_named(profile or ("standard" if data else "quick"), gpu=on.type == "cuda")
    preset = _with_budget(preset, minutes=minutes, steps=steps, epochs=epochs)
    loaded = {name: _checked_weights(name, place) for name, place in (weights or {}).items()}
    names = list(dict.fromkeys([*(METHODS if models is None else models), *loaded]))
    tracks = {method_class(name).track for name in names}
    if not names or not seeds or min(*seeds, *ablation_seeds, 0) < 0:
        raise UserError("Name at least one model, and seeds that are whole numbers from 0 up.")
    settings = {"fid_network": network_name(fid_network), "profile": preset.name, "budget": str(preset.budget)}
    if preset.budget.unit == "minutes":  # equal time means nothing across devices
        settings["device"] = on.type
    out = run_folder(out, data)

    with claim(out, "run"):
        prepared = open_or_prepare(
            data or draw_sample(out / "sample"),
            out / "set",
            size=size,
            limit=limit,
            masks=masks,
            default_size=preset.size,
            default_limit=preset.limit,
        )
        describe(prepared)
        if len(prepared.composites("test")) < 2 or prepared.composites("train").empty:
            raise UserError(f"{prepared.root} has too few composites. Training needs 1, and FID needs 2 to test on.")
        pair, remarks = plan.translation_pair(prepared, source_class, target_class)
        if tracks == {"translation"} and not pair:
            raise UserError(remarks[0])
        classes = {"source_class": pair and pair.source, "target_class": pair and pair.target}
        origins = dict.fromkeys(names, "this run's own")
        origins |= {name: f"a file with hash {fingerprint([path / WEIGHTS])}" for name, path in loaded.items()}
        current = Run.begin(out, prepared, settings | classes, origins, remarks)

        jobs = plan.leaderboard_jobs(current, names, seeds, preset, loaded)
        if "ablation" in tracks:
            budget = Budget(ablation_steps, "steps") if ablation_steps else plan.ablation_budget(current, preset, on)
            current = Run.begin(out, prepared, {f"ablation_{budget.unit}": budget.amount})
            jobs += plan.ablation_jobs(current, names, ablation_seeds or seeds, preset, budget, jobs)
        plan.announce(current, jobs, preset, on, None if scheduler else slots(on))

        inception = Inception(on, fid_network)
        if pending := [job for job in jobs if not job.done]:
            _fetch_scorers(inception)
            make_probes(current)
        for entry in run_jobs(pending, on, scheduler):
            _report_progress(entry)
        score_entries(current, inception)
        measure_efficiency(current, (job.model for job in jobs), on)
        return report([out], only_if_changed=True)


def _report_progress(entry: Entry) -> None:
    name = entry.model + (" as an ablation" if entry.track != method_class(entry.model).track else "")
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


def _checked_weights(name: str, place: str | Path) -> Path:
    kind, folder = method_class(name), locate(place)
    method, _ = load_model(folder)
    if type(method) is not kind:
        raise UserError(f"The weights at {place} are of {method.name}, not of {name}.")
    return folder.resolve()


def _fetch_scorers(inception: Inception) -> None:
    """Before training, so that missing weights do not end a run hours later."""
    fetch(VGG)
    _ = inception.net
