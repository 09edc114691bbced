"""Parameters, FLOPs, latency and memory of what inference needs, in float32, at batch 1."""

import json
import os
import subprocess
import sys
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from bench.data.sample import draw_photo
from bench.device import hardware, keep_freed_memory, place
from bench.metrics.timing import median_seconds, peak_bytes
from bench.registry import method_class
from bench.seeds import stream
from models.method import Method, Scale


def example(size: int, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    mask = torch.zeros(1, 1, size, size, device=device)
    mask[..., size // 4 : -size // 4, size // 4 : -size // 4] = 1
    image = torch.rand(1, 3, size, size, device=device) - 0.5
    return image.contiguous(memory_format=torch.channels_last), mask


def size_of(kind: type[Method], scale: Scale | None = None) -> dict[str, float]:
    """`params`, and `gflops` at two FLOPs a multiply-add. By default, of the full network at 256×256."""
    with torch.device("meta") as meta, FlopCounterMode(display=False) as counter:
        method = kind(scale or Scale()).eval()
        if params := sum(p.numel() for p in method.parameters()):
            method(*example(method.scale.size, meta))
    return {"params": params, "gflops": counter.get_total_flops() / 1e9}


def latency_ms(method: Method, device: torch.device) -> float:
    """At the size that the method was built for."""
    keep_freed_memory()  # or page faults decide the result
    inputs = example(method.scale.size, device)
    place(method, device).eval()
    with torch.inference_mode():
        return 1000 * median_seconds(lambda: method(*inputs), device)


def measure(name: str, device: torch.device) -> dict[str, Any]:
    """The efficiency table's row, from a fresh process in which nothing else holds memory."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    command = [sys.executable, "-P", "-m", __name__, name, str(device)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"its process ended with {done.returncode}")
    return size_of(method_class(name)) | json.loads(done.stdout.splitlines()[-1])


def _measure_here(name: str, device: torch.device) -> dict[str, Any]:
    kind, built = method_class(name), []

    def load_and_run() -> None:
        built.append(method := place(kind(Scale()), device).eval())
        method.study(draw_photo(stream(number), rice=False, diseased=True) for number in range(3))
        with torch.inference_mode():
            method(*example(method.scale.size, device))

    on_host = peak_bytes(load_and_run)
    peak = torch.cuda.max_memory_allocated(device) if device.type == "cuda" else on_host
    timing = {"latency_ms": latency_ms(built[0], device), "memory_mb": peak / 2**20}
    return timing | {"device": device.type, "hardware": hardware(device)}


if __name__ == "__main__":
    print(json.dumps(_measure_here(sys.argv[1], torch.device(sys.argv[2]))))
