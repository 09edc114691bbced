"""Runs the timed jobs, and writes `speed.csv`."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import data_note
from bench.data.prepared.prepare import prepare
from bench.data.sources.sample import write_sample
from bench.device import hardware, pick_device
from bench.errors import UserError, suggestion
from bench.outputs import OutputFiles
from bench.runs.profiles import profile_named
from bench.speed.jobs import JOBS, Setup, Timing
from bench.tables import read_csv, write_csv

COLUMNS = ["job", "device", "baseline", "ours", "ratio", "target", "ratio_low", "ratio_high", "runs"]
COLUMNS += ["detail", "hardware", "data"]


def speed(
    data: str | Path | None,
    out: Path,
    *,
    jobs: Sequence[str] = (),
    runs: int = 3,
    size: int | None = None,
    device: str | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """Time each job `runs` times. Each row replaces the same job's in `out/speed.csv` as soon as it is measured."""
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
        for job in (job for name, job in JOBS.items() if name in (jobs or JOBS)):
            setups = (Setup(source, prepared, Path(mkdtemp(dir=folder)), torch_device) for _ in range(runs))
            for row in map(_summary, zip(*(list(job(setup)) for setup in setups), strict=True)):
                rows[row["job"], torch_device.type] = row | facts
                say("{job}: {ratio:.2f}×, from {ratio_low:.2f} to {ratio_high:.2f}".format(**row))
            write_csv(file, pd.DataFrame(rows.values(), columns=COLUMNS))
            outputs.record(file)
    return read_csv(file)


def _summary(runs: Sequence[Timing]) -> dict[str, Any]:
    """Take medians, and the ratio's range. Each ratio is of one run's two times, which share the machine's state."""
    ratios = [run.baseline / run.ours for run in runs]
    seconds = {"baseline": median(run.baseline for run in runs), "ours": median(run.ours for run in runs)}
    spread = {"ratio": median(ratios), "ratio_low": min(ratios), "ratio_high": max(ratios), "runs": len(runs)}
    return asdict(runs[0]) | seconds | spread
