"""The tables that describe an experiment, as the study's Tables 1 to 4 do: data, machine and hyperparameters."""

from collections.abc import Callable, Sequence, Sized

import pandas as pd

from bench.data.prepared.dataset import PreparedSet
from bench.data.sources.crops import known_crop
from bench.files import read_record
from bench.report.columns import CLASS, MODEL, Column, Layout
from bench.runfolder import HYPERPARAMETERS, Entry, Run

SPLITS = {"train": "Training", "val": "Validation", "test": "Test"}
_COUNTS = tuple(Column(key, heading, ",.0f") for key, heading in (SPLITS | {"total": "Total"}).items())

SETUP = {
    "classes": Layout(
        "Photos by class", "The photos of each class, by split.", (Column("crop", "Crop"), CLASS, *_COUNTS)
    ),
    "dataset": Layout(
        "The data set",
        "A photo's masks and composites are in the same split as the photo.",
        (Column("part", "Images"), *_COUNTS),
    ),
    "workstation": Layout(
        "Hardware and software",
        "The machines that the models ran on.",
        (Column("hardware", "Hardware"), Column("software", "Software")),
    ),
    "hyperparameters": Layout(
        "Hyperparameters",
        "The optimiser is the main network's, with the learning rate before its schedule. Times are for one seed.",
        (
            MODEL,
            Column("track", "Table"),
            Column("optimizer", "Optimiser"),
            Column("learning_rate", "Learning rate", "g"),
            Column("beta1", "β1", "g"),
            Column("batch", "Batch size", ".0f"),
            Column("size", "Image size", ".0f"),
            Column("steps", "Steps", ",.0f"),
            Column("epochs", "Epochs", ".3g"),
            Column("seed", "Seeds"),
            Column("train_seconds", "Training s", ",.0f"),
            Column("losses", "Losses"),
        ),
    ),
}


def setup_tables(runs: Sequence[Run], entries: Sequence[Entry], losses: pd.DataFrame) -> dict[str, pd.DataFrame]:
    data = next((run.data for run in runs if run.has_set), None)
    machines = pd.DataFrame([(x.hardware, x.software) for x in entries if x.hardware], columns=["hardware", "software"])
    return {
        "classes": _classes(data) if data else pd.DataFrame(),
        "dataset": _dataset(data) if data else pd.DataFrame(),
        "workstation": machines.sort_values("software").drop_duplicates("hardware", keep="last"),
        "hyperparameters": _hyperparameters(entries, losses).assign(size=runs[0].settings.size),
    }


def _with_total(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(total=table[list(SPLITS)].sum(axis=1))


def _classes(data: PreparedSet) -> pd.DataFrame:
    rows = [
        {"crop": known_crop(label) or "", "label": label} | {x: len(data.photos(x, label)) for x in SPLITS}
        for label in data.labels
    ]
    return _with_total(pd.DataFrame(rows))


def _dataset(data: PreparedSet) -> pd.DataFrame:
    parts: dict[str, Callable[[str], Sized]] = {
        "Real photos": data.photos,
        "Masks": data.leaves,
        "Composites": data.composites,
    }
    return _with_total(
        pd.DataFrame([{"part": name} | {x: len(rows(x)) for x in SPLITS} for name, rows in parts.items()])
    )


def _hyperparameters(entries: Sequence[Entry], losses: pd.DataFrame) -> pd.DataFrame:
    rows = [
        {"model": x.model, "track": x.track, "seed": x.seed, "train_seconds": x.train_seconds} | read_record(file)
        for x in entries
        if not x.error and (file := x.folder / HYPERPARAMETERS).exists()
    ]
    if not rows:
        return pd.DataFrame()
    groups = pd.DataFrame(rows).groupby(["model", "track"], sort=False)
    table = groups.first().assign(**groups[["steps", "epochs", "train_seconds"]].mean(numeric_only=True))
    table["seed"] = groups["seed"].agg(lambda seeds: " ".join(map(str, sorted(seeds))))
    names = losses.groupby("model")["loss"].unique().map(", ".join).rename("losses")
    return table.reset_index().join(names, on="model").sort_values("track", kind="stable", ascending=False)
