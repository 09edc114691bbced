"""Parameters, FLOPs, latency and memory of what inference needs, in float32, at batch 1."""

import itertools
import json
import multiprocessing
import os
import pickle
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from subprocess import DEVNULL, PIPE, Popen
from tempfile import TemporaryFile
from typing import Any

import psutil
import torch
from torch.utils.flop_counter import FlopCounterMode

from bench.data.files.images import resize
from bench.data.sources.sample import render_photo
from bench.data.specimen import Specimen
from bench.device import hardware, in_layout_of, preserved_rng, to_device
from bench.generation.choice import LoadedModel
from bench.metrics.timing import median_seconds, peak_bytes
from bench.models.method import Method, Scale
from bench.process import keep_freed_memory
from bench.registry import METHODS, get_method, portable
from bench.runs.failures import describe_failure
from bench.seeds import seeded_rng
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves
from bench.synthesis.synthesizer import Synthesizer
from bench.training.predict import Predictor

TIMED_SECONDS = 0.2  # of calls, for a latency
ROW = b"leafbench row: "  # tells a row from whatever a method prints


def example(size: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    mask = torch.zeros(1, 1, size, size, device=device)
    mask[..., size // 4 : -size // 4, size // 4 : -size // 4] = 1
    image = torch.rand(1, 3, size, size, device=device) - 0.5
    return image.contiguous(memory_format=torch.channels_last), mask


@preserved_rng()
def size_of(method_class: type[Method]) -> dict[str, float]:
    """Count the full network's `params`, and its `gflops` at 256×256, at two FLOPs a multiply-add."""

    def count(device: torch.device) -> dict[str, float]:
        with device, FlopCounterMode(display=False) as counter:
            method = method_class(Scale()).eval()
            if (params := sum(p.numel() for p in method.parameters())) and not isinstance(method, Synthesizer):
                image, mask = example(method.scale.size, device)
                method(image.contiguous(), mask)
        return {"params": params, "gflops": counter.get_total_flops() / 1e9}

    with suppress(Exception):  # the meta device costs nothing, but it has no values for a method that needs some
        return count(torch.device("meta"))
    return count(torch.device("cpu"))


def _inference(method: Method, device: torch.device) -> Callable[[], object]:
    """Return a function that makes one image, at the size that the method was built for."""
    size = method.scale.size
    if isinstance(method, Synthesizer):
        rendered = (render_photo(seeded_rng(number), rice=False, diseased=number > 2) for number in range(6))
        leaves = [LazyLeaf.of(Specimen(resize(photo, size), resize(mask, size))) for photo, mask in rendered]
        fitted, seeds = (
            LoadedModel(Predictor(method, device)).synthesizer(TrainingLeaves("", leaves[3:], leaves[:2], device)),
            itertools.count(),
        )
        return lambda: fitted.generate(leaves[:3], next(seeds), drop_failures=False)
    (image, mask), method = example(size, device), to_device(method, device).eval()
    return torch.inference_mode()(partial(method, in_layout_of(method, image), mask))


def latency_ms(method: Method, device: torch.device) -> float:
    return 1000 * median_seconds(_inference(method, device), device, TIMED_SECONDS)


def measure(methods: Sequence[type[Method]], device: torch.device) -> Iterator[tuple[type[Method], dict[str, Any]]]:
    """Yield each method's row of the efficiency table, or its `error`.

    One new process imports torch, and starts a fresh one for each method, in which nothing else holds memory.
    """
    groups = defaultdict(list)
    for method in methods:
        groups[_architecture(method)].append(method)
    for group, row in zip(groups.values(), _measure_apart([x[0] for x in groups.values()], device), strict=True):
        try:
            size: dict[str, Any] = {} if "error" in row else size_of(group[0])
        except Exception as error:
            size = {"error": describe_failure(error)}
        yield from ((method, size | row) for method in group)


def _architecture(method_class: type[Method]) -> object:
    """Return a key that built-in methods share if they differ only in their training, as CycleGAN and LeafGAN do."""
    if method_class not in METHODS.values() or not method_class.recipe:
        return method_class
    with preserved_rng(), torch.device("meta"):
        layers = repr(method_class(Scale()).net)
    return method_class.forward, method_class.channels_last, layers, *size_of(method_class).values()


def _measure_apart(methods: Sequence[type[Method]], device: torch.device) -> Iterator[dict[str, Any]]:
    if not methods:
        return
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command, pipes = [sys.executable, "-P", "-m", __name__, str(device)], dict[str, Any](stdout=PIPE, stderr=DEVNULL)
    with TemporaryFile() as specs:
        pickle.dump([pickle.dumps(portable(method)) for method in methods], specs)
        specs.seek(0)
        with Popen(command, stdin=specs, env=environment, **pipes) as process:
            rows = (json.loads(line.removeprefix(ROW)) for line in process.stdout or () if line.startswith(ROW))
            yield from (next(rows, {"error": "its process ended early"}) for _ in methods)


def _measure_here(spec: bytes, device: torch.device) -> dict[str, Any]:
    method_class, built = get_method(pickle.loads(spec)), []

    def load_and_run() -> None:
        built.append(_inference(method_class(Scale()), device))
        built[0]()

    on_host = peak_bytes(load_and_run)
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else on_host
    keep_freed_memory()  # or page faults decide the latency
    row = {"latency_ms": 1000 * median_seconds(built[0], device, TIMED_SECONDS, warm=True), "memory_mb": peak / 2**20}
    return row | {"device": device.type, "hardware": hardware(device)}


def _print_rows(specs: Sequence[bytes], device: torch.device) -> None:
    can_fork = psutil.LINUX and device.type == "cpu"  # neither macOS nor a GPU's driver is safe to fork
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    for spec in specs:
        try:
            with ProcessPoolExecutor(1, context) as pool:
                row = pool.submit(_measure_here, spec, device).result()
        except Exception as error:
            row = {"error": describe_failure(error)}
        print(f"\n{ROW.decode()}{json.dumps(row)}", flush=True)


if __name__ == "__main__":
    _print_rows(pickle.load(sys.stdin.buffer), torch.device(sys.argv[1]))
