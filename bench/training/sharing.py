"""Several jobs on one GPU. Each has a thread and a CUDA stream, so their kernels overlap.

Their Python code never does: a thread holds a lock except while it waits for the GPU. So seeding, compiling and
recording a CUDA graph, all of which use state of the whole process, work as they do for a job that runs alone.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed

import torch

from bench.device import preserved_rng, synchronize, tuned_convolutions

_thread = threading.local()


def share_device[T, R](work: Callable[[T], R], items: Sequence[T], device: torch.device, at_once: int) -> Iterator[R]:
    """Work on several items at once, and yield each result as it is ready. An interruption stops them all."""
    lock, stopping = threading.Lock(), threading.Event()

    def set_up() -> None:
        _thread.lock, _thread.stopping = lock, stopping
        if device.type == "cuda":
            with lock:
                torch.cuda.set_stream(torch.cuda.Stream(device))

    def in_turn(item: T) -> R:
        with lock:
            if stopping.is_set():
                raise KeyboardInterrupt
            return work(item)

    synchronize(device)
    # Each job restores these two settings too, but jobs do not end in the order in which they began.
    with preserved_rng(), tuned_convolutions(), ThreadPoolExecutor(at_once, initializer=set_up) as pool:
        try:
            yield from (future.result() for future in as_completed([pool.submit(in_turn, item) for item in items]))
        finally:
            stopping.set()


def let_others_run(wait: Callable[[], object]) -> float:
    """Wait for the device, while any other jobs run. Return the seconds that they then held this one up."""
    if not hasattr(_thread, "lock"):
        wait()
        return 0.0
    _thread.lock.release()
    try:
        wait()
    finally:
        ready = time.perf_counter()
        _thread.lock.acquire()
    if _thread.stopping.is_set():
        raise KeyboardInterrupt
    return time.perf_counter() - ready
