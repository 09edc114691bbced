"""Runs the timed jobs, and writes `speed.csv`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bench.console import say
from bench.data.prepare import prepare
from bench.data.prepared import data_note
from bench.data.sample import draw_sample
from bench.device import hardware, pick_device
from bench.errors import UserError, suggestion
from bench.runs.profiles import profile_named
from bench.speed.jobs import JOBS, Bench
from bench.tables import read_csv, write_csv

COLUMNS = ["job", "device", "baseline", "ours", "ratio", "target", "detail", "hardware", "data"]


def speed(
    data: str | Path | None, out: Path, *, jobs: Sequence[str] = (), size: int | None = None, device: str | None = None
) -> pd.DataFrame:
    """Each row replaces the same job's in `out/speed.csv` as soon as it is measured."""
    if unknown := [name for name in jobs if name not in JOBS]:
        raise UserError(f"There is no job named {unknown[0]!r}. {suggestion(unknown[0], JOBS)}")
    on, file = pick_device(device), out / "speed.csv"
    rows = {(x["job"], x["device"]): x for x in read_csv(file).to_dict("records")} if file.exists() else {}
    with TemporaryDirectory(prefix="leafbench-") as folder:
        source = data or draw_sample(Path(folder, "sample"))
        prepared = prepare(
            source, Path(folder, "set"), size=size or profile_named("standard", gpu=on.type == "cuda").size
        )
        facts = {"device": on.type, "hardware": hardware(on), "data": data_note(prepared.drawn)}
        bench = Bench(source, prepared, Path(folder), on)
        for timing in (x for name, job in JOBS.items() if name in (jobs or JOBS) for x in job(bench)):
            rows[timing.job, on.type] = asdict(timing) | facts | {"ratio": timing.baseline / timing.ours}
            write_csv(file, pd.DataFrame(rows.values(), columns=COLUMNS))
            say(f"{timing.job}: {timing.baseline / timing.ours:.2f}×")
    return read_csv(file)
