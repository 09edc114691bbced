"""Runs the timed jobs, and writes `speed.csv`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import data_note
from bench.data.prepared.prepare import prepare
from bench.data.sources.sample import write_sample
from bench.device import hardware, pick_device
from bench.errors import UserError, suggestion
from bench.outputs import OutputFiles
from bench.runs.profiles import profile_named
from bench.speed.jobs import JOBS, Setup
from bench.tables import read_csv, write_csv

COLUMNS = ["job", "device", "baseline", "ours", "ratio", "target", "detail", "hardware", "data"]


def speed(
    data: str | Path | None,
    out: Path,
    *,
    jobs: Sequence[str] = (),
    size: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Time the jobs. Each row replaces the same job's in `out/speed.csv` as soon as it is measured."""
    if unknown := [name for name in jobs if name not in JOBS]:
        raise UserError(f"There is no job named {unknown[0]!r}. {suggestion(unknown[0], JOBS)}")
    torch_device, file = pick_device(device), out / "speed.csv"
    outputs = OutputFiles(out, overwrite=overwrite)
    outputs.check({file: ""})
    rows = {(x["job"], x["device"]): x for x in read_csv(file).to_dict("records")} if outputs.is_unedited(file) else {}
    with TemporaryDirectory(prefix="leafbench-") as folder:
        source = data or write_sample(Path(folder, "sample"))
        prepared = prepare(
            source, Path(folder, "set"), size=size or profile_named("standard", gpu=torch_device.type == "cuda").size
        )
        facts = {"device": torch_device.type, "hardware": hardware(torch_device), "data": data_note(prepared.synthetic)}
        setup = Setup(source, prepared, Path(folder), torch_device)
        for timing in (x for name, job in JOBS.items() if name in (jobs or JOBS) for x in job(setup)):
            rows[timing.job, torch_device.type] = asdict(timing) | facts | {"ratio": timing.baseline / timing.ours}
            write_csv(file, pd.DataFrame(rows.values(), columns=COLUMNS))
            outputs.record(file)
            say(f"{timing.job}: {timing.baseline / timing.ours:.2f}×")
    return read_csv(file)
