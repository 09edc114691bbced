"""Work spread over threads."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing

from bench.console import track

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
WORKERS = min(8, CORES)


def parallel_map[T, R](work: Callable[[T], R], items: Iterable[T], workers: int = WORKERS) -> Generator[R, None, None]:
    """Map on threads, in order. Only a few results are prefetched, so memory stays bounded."""
    pending: deque[Future[R]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def in_parallel[T, R](work: Callable[[T], R], items: Sequence[T], description: str) -> list[R]:
    """Map on threads, with progress. Even if it is interrupted, no work goes on once it has returned."""
    with closing(parallel_map(work, items)) as results:
        return list(track(results, description, len(items)))


def chunked[T](items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
