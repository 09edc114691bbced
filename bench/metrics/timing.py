"""The time and the memory that a piece of work takes."""

import statistics
import threading
import time
from collections.abc import Callable

import psutil
import torch

from bench.device import synchronize


def median_seconds(
    work: Callable[[], object], device: torch.device, seconds: float = 0.5, *, warm: bool = False
) -> float:
    """Time at least three calls, after a warm-up unless the work is `warm` already, and return the median."""
    times = [0.0] * warm
    while len(times) < 4 or (sum(times[1:]) < seconds and len(times) < 200):
        began = time.perf_counter()
        work()
        synchronize(device)
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def peak_bytes(work: Callable[[], object]) -> int:
    """Measure how far the process's own memory rises during `work`."""
    process, finished = psutil.Process(), threading.Event()

    def own_bytes() -> int:
        memory = process.memory_info()
        return int(memory.rss - getattr(memory, "shared", 0))  # a fork has yet to map the libraries' code again

    resident = [own_bytes()]

    def watch() -> None:
        while not finished.wait(0.001):
            resident.append(own_bytes())

    threading.Thread(target=watch, daemon=True).start()
    try:
        work()
    finally:
        finished.set()
    return max(resident) - resident[0]
