import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from distributed import Client

from bench import Method
from bench.runs.run import run
from bench.tables import read_csv
from bench.training.resume import saved_progress
from tests.helpers import ROOT, free_port, wait_for

SETTINGS = {"models": ["unet", "unet-se"], "profile": "quick", "steps": 150, "device": "cpu"}
QUALITY = ["model", "mse", "fmse", "psnr", "ssim", "lpips", "fid", "relit", "drift"]


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """A scheduler's address, and two worker processes by name."""
    monkeypatch.setenv("OMP_WAIT_POLICY", "passive")  # they share this machine's cores
    port, loopback = free_port(), ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, cwd=ROOT, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", str(port))
        address, options = f"tcp://127.0.0.1:{port}", ["--nthreads", "1", "--no-nanny", "--local-directory", tmp_path]
        yield address, {name: start("worker", address, "--name", name, *options) for name in "ab"}


@pytest.mark.usefixtures("no_efficiency")
def test_a_cluster_gives_a_serial_runs_scores_though_a_worker_is_killed(cluster, tiny_set, tmp_path):
    address, workers = cluster
    with Client(address, timeout=60) as client:
        client.wait_for_workers(2)
        client.run(exec, "from bench.training import loop; loop.CHECKPOINT_SECONDS, loop.CHECKPOINT_COST = 0, 0.3")
    folders = [tmp_path / "spread/models" / name / "seed-42" for name in SETTINGS["models"]]
    with ThreadPoolExecutor(1) as pool:
        spread = pool.submit(run, tiny_set.root, tmp_path / "spread", scheduler=address, **SETTINGS)
        wait_for(lambda: all(saved_progress(folder).steps > 10 for folder in folders))
        workers["a"].kill()
        saved = [saved_progress(folder).curve for folder in folders]
        table = spread.result().tables["ablation"]
    assert table[QUALITY].equals(run(tiny_set.root, tmp_path / "serial", **SETTINGS).tables["ablation"][QUALITY])
    for folder, curve in zip(folders, saved, strict=True):  # the same clock readings: those steps were not taken again
        assert read_csv(folder / "losses.csv")["seconds"][: len(curve)].tolist() == pytest.approx(
            [x["seconds"] for x in curve]
        )


@pytest.mark.usefixtures("no_efficiency")
def test_jobs_spread_over_a_process_for_each_local_device(tiny_set, tmp_path, monkeypatch):
    monkeypatch.setattr("bench.runs.schedule.slots", lambda _: 2)

    class Local(Method):
        name = "local"

        def forward(self, image, mask):
            return image / 2

    tables = run(tiny_set.root, tmp_path, **SETTINGS | {"steps": 2, "models": [*SETTINGS["models"], Local]}).tables
    assert tables["harmonization"].set_index("model").loc["local", "drift"] > 100
    table = tables["ablation"]
    assert table["images_seen"].tolist() == [8, 8]
    assert len(list(tmp_path.glob("models/*/*/losses.csv"))) == 2
