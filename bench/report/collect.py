"""Gathers the entries of one or several runs into tables."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from bench.data.prepared.dataset import data_note
from bench.errors import UserError
from bench.files import read_record
from bench.report import rows
from bench.report.claims import FULL_MODEL, claims_table
from bench.report.columns import LAYOUTS
from bench.report.scores import ModelScores
from bench.report.setup import setup_tables
from bench.runfolder import Entry, Run, RunSettings

LOSSES, TSNE = "plots/losses", "plots/tsne"  # the tables behind two kinds of plot
_FACTS = ("budget", "images_seen", "recipe_share", "train_seconds", "size", "width", "device", "hardware", "seed")


@dataclass(frozen=True)
class Collection:
    models: dict[str, list[ModelScores]]  # by table
    tables: dict[str, pd.DataFrame]
    remarks: list[str]


def collect(runs: Sequence[Run]) -> Collection:
    require_comparable([(run.root, _settings(run)) for run in runs])
    settings = RunSettings(**{key: value for run in runs for key, value in run.settings.given().items()})
    diseases = next((run.diseases for run in runs if run.pair), [])
    unique: dict[tuple[str, str, int | None], Entry] = {}
    for entry in sorted((entry for run in runs for entry in run.entries()), key=lambda entry: bool(entry.error)):
        unique.setdefault((entry.track, entry.model, entry.seed), entry)
    entries = list(unique.values())

    ablations = [entry for entry in entries if entry.track == "ablation"]
    lacking = {(e.budget, e.seed) for e in ablations} - {(e.budget, e.seed) for e in ablations if e.model == FULL_MODEL}
    ablations += [e for e in entries if e.model == FULL_MODEL and (e.budget, e.seed) in lacking]  # it trains once
    translators = [
        e for e in entries if e.track != "ablation" and (e.scores("translation") or e.track == "translation")
    ]
    models = {
        "harmonization": _by_model((e for e in entries if e.track == "harmonization"), "harmonization"),
        "ablation": _by_model(ablations, "harmonization"),
        "translation": _by_model(translators, "translation", diseases),
    }
    _require_same_images(models["harmonization"] + models["ablation"])
    tables = {
        "harmonization": rows.harmonization_table(models["harmonization"]).filter(regex="^(?!mse_raw|kid)"),
        "ablation": rows.harmonization_table(models["ablation"]).filter(regex="^(?!kid)"),
        "translation": rows.translation_table(models["translation"]),
        "translation-classes": rows.by_disease_table(models["translation"], diseases),
        "claims": claims_table(models["ablation"], models["translation"]),
        "diversity": rows.diversity_table(models["translation"]),
        "efficiency": _efficiency(runs),
        "breakdown": rows.breakdown_table(models["harmonization"]),
    }
    stamp = {"protocol": settings.protocol, "data_hash": settings.data_hash, "data": data_note(runs[0].synthetic)}
    for name, table in tables.items():
        table = table.assign(size=256 if name == "efficiency" else settings.size, **stamp)
        tables[name] = _ordered(name, table.assign(fid_network=settings.fid_network) if "fid" in table else table)
    tables |= {LOSSES: rows.losses_table(models), TSNE: rows.tsne_table(models["translation"])}
    tables |= setup_tables(runs, entries, tables[LOSSES])
    return Collection(models, tables, list(dict.fromkeys(x for run in runs for x in run.remarks)))


def require_comparable(sources: Sequence[tuple[Path, Mapping[str, object]]]) -> None:
    """Refuse unless the folders agree in every setting that two of them have."""
    shared: dict[str, tuple[object, Path]] = {}
    for folder, settings in sources:
        for key, value in settings.items():
            first_value, first = shared.setdefault(key, (value, folder))
            if value != first_value:
                raise UserError(
                    f"{first} and {folder} cannot share a table, being from different sets or protocols: "
                    f"{key.replace('_', ' ')} is {first_value} in one and {value} in the other."
                )


def _settings(run: Run) -> dict[str, object]:
    """List what must agree between runs. Budgets may differ, since each row states its own; one model's may not."""
    settings = replace(run.settings, budget=None, profile=None).given()
    if run.settings.profile:
        settings["the networks' width"] = "narrow" if run.settings.profile == "quick" else "full"
    settings |= {f"weights of {model}": origin for model, origin in run.weights.items()}
    return settings | {f"the {x.track} budget of {x.model}": x.budget for x in run.entries() if x.budget}


def _require_same_images(models: list[ModelScores]) -> None:
    tested = {frozenset(rows["image"]): x.name for x in models if (rows := x.per_image(x.stage)) is not None}
    if len(tested) > 1:
        counts = " and ".join(f"{name} on {len(images)}" for images, name in tested.items())
        raise UserError(f"These rows were scored on different test images, so no table can rank them: {counts}.")


def _by_model(entries: Iterable[Entry], stage: str, diseases: Sequence[str] = ("",)) -> list[ModelScores]:
    groups = defaultdict(list)
    for entry in entries:
        if entry.error or entry.scores(stage):
            groups[entry.model].append(entry)
    return [ModelScores(name, sorted(x, key=lambda e: e.seed or 0), stage, diseases) for name, x in groups.items()]


def _efficiency(runs: Sequence[Run]) -> pd.DataFrame:
    files = {file.stem: file for run in reversed(runs) for file in sorted(run.root.glob("efficiency/[!.]*.json"))}
    table = pd.DataFrame([{"model": model, **read_record(file)} for model, file in files.items()])
    if "error" in table:
        table["note"] = "failed: " + table["error"]
    return table.sort_values("latency_ms", ignore_index=True) if "latency_ms" in table else table


def _ordered(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Order the columns: all the shown ones, then their intervals, then how the row was made."""
    shown = [column.key for column in LAYOUTS[name].columns]
    facts = [key for key in (*_FACTS, "protocol", "data_hash", "data") if key in table and key not in shown]
    return table.reindex(columns=[*shown, *(key for key in table if key not in (*shown, *facts)), *facts])
