"""Parameters, FLOPs, latency and memory of what inference needs, in float32, at batch 1."""

import itertools
import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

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
from bench.registry import get_method, portable
from bench.seeds import seeded_rng
from bench.synthesis.leaves import LazyLeaf, TrainingLeaves
from bench.synthesis.synthesizer import Synthesizer
from bench.training.predict import Predictor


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
    return 1000 * median_seconds(_inference(method, device), device)


def measure(method_class: type[Method], device: torch.device) -> dict[str, Any]:
    """Measure the efficiency table's row, in a fresh process in which nothing else holds memory."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command, spec = [sys.executable, "-P", "-m", __name__, str(device)], pickle.dumps(portable(method_class))
    done = subprocess.run(command, input=spec, env=environment, capture_output=True, check=False)
    if done.returncode:
        last_line = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise RuntimeError(last_line or f"its process ended with {done.returncode}")
    return size_of(method_class) | json.loads(done.stdout.splitlines()[-1])


def _measure_here(method_class: type[Method], device: torch.device) -> dict[str, Any]:
    built = []

    def load_and_run() -> None:
        built.append(_inference(method_class(Scale()), device))
        built[0]()

    on_host = peak_bytes(load_and_run)
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else on_host
    keep_freed_memory()  # or page faults decide the latency
    timing = {"latency_ms": 1000 * median_seconds(built[0], device), "memory_mb": peak / 2**20}
    return timing | {"device": device.type, "hardware": hardware(device)}


if __name__ == "__main__":
    print("\n" + json.dumps(_measure_here(get_method(pickle.load(sys.stdin.buffer)), torch.device(sys.argv[1]))))
