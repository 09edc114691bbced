"""Where jobs run: in this process, on every local GPU, or on a Dask cluster."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from filelock import FileLock

from bench.console import console
from bench.device import free_memory, pick_device
from bench.errors import UserError
from bench.parallel import CORES
from bench.process import keep_freed_memory
from bench.registry import portable
from bench.runfolder import Entry
from bench.runs.jobs import Job, execute
from bench.training.sharing import share_device

WORKER_WAIT_SECONDS = 3600  # a batch queue may be slow to start the first one
SMALL_BATCH = 4  # up to here, a step leaves much of a GPU idle
JOBS_PER_GPU = 4
JOB_BYTES = 12 * 2**30  # of a GPU's memory, allowed for each job that shares it

type Submit = Callable[[Job], Future[Entry]]


def slots(device: torch.device) -> int:
    """Count the devices over which this machine spreads jobs."""
    return torch.cuda.device_count() if device.type == "cuda" and device.index is None else 1


def run_jobs(jobs: list[Job], device: torch.device, scheduler: str | None = None) -> Iterator[Entry]:
    """Run the jobs, and yield each one's entry as it ends."""
    if not jobs or not (scheduler or slots(device) > 1):
        yield from _on_one_device(jobs, device)
        return
    with _cluster(scheduler, device) if scheduler else _local_gpus(device) as submit:
        futures = {
            submit(replace(job, root=job.root.resolve(), method=portable(job.method_class))): job for job in jobs
        }
        for future in as_completed(futures):
            try:
                yield future.result()
            except Exception as error:  # its process died, so it could not record that itself
                yield futures[future].fail(error)


def _on_one_device(jobs: list[Job], device: torch.device) -> Iterator[Entry]:
    small, at_once = list(filter(_may_share, jobs)), jobs_per_device(device)
    shared = small if min(len(small), at_once) > 1 else []
    yield from (execute(job, device) for job in jobs if job not in shared)
    if shared:
        yield from share_device(partial(execute, device=device), shared, device, at_once)


def _may_share(job: Job) -> bool:
    """Tell whether the job is small, and gets the same training beside others, which a budget in minutes would not."""
    recipe = job.method_class.recipe
    if not (job.trains and job.budget and recipe):
        return False
    return job.budget.unit != "minutes" and recipe.replayable and recipe.batch <= SMALL_BATCH


def jobs_per_device(device: torch.device) -> int:
    """Count the small jobs that may share the device. LEAFBENCH_SHARE_GPU=0 gives each job the whole of it."""
    if device.type != "cuda" or os.environ.get("LEAFBENCH_SHARE_GPU") == "0":
        return 1
    return max(1, min(JOBS_PER_GPU, free_memory(device) // JOB_BYTES))


def _work(job: Job, device_name: str, threads: int) -> Entry:
    """Run a job in a worker's own process. One that is handed out again continues from the first attempt."""
    console.quiet = True
    keep_freed_memory()
    torch.set_num_threads(min(threads, CORES))  # Dask sets 1; and sums come out the same only at the same count
    job.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(job.folder / ".lock"):
        return (job.done and Entry.open(job.folder)) or execute(job, pick_device(device_name))


def _take_gpu(free: Any) -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = free.get()


@contextmanager
def _local_gpus(device: torch.device) -> Iterator[Submit]:
    context = multiprocessing.get_context("spawn")
    free, visible = context.Queue(), os.environ.get("CUDA_VISIBLE_DEVICES")
    for gpu in visible.split(",") if visible else range(slots(device)):
        free.put(str(gpu))
    with ProcessPoolExecutor(slots(device), context, _take_gpu, (free,)) as pool:
        yield lambda job: pool.submit(_work, job, device.type, max(1, CORES // slots(device)))


@contextmanager
def _cluster(address: str, device: torch.device) -> Iterator[Submit]:
    try:
        from distributed import Client
    except ImportError:
        raise UserError('--scheduler needs Dask. Install it with: pip install ".[cluster]"') from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UserError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        client.wait_for_workers(1, WORKER_WAIT_SECONDS)
        if any(threads > 1 for threads in client.nthreads().values()):
            raise UserError("Each job needs a device to itself. Start the Dask workers with --nthreads 1.")
        yield partial(
            client.get_executor(pure=False).submit, _work, device_name=device.type, threads=torch.get_num_threads()
        )
