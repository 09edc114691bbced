"""The device, its fast number format, and pictures on their way to and from it."""

import platform
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import psutil
import torch
from torch import Tensor, nn

from bench.errors import UserError


def pick_device(name: str | None = None) -> torch.device:
    """Return the named device, or CUDA when there is one."""
    name = (name or "auto").strip().lower()
    if name == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    if not re.fullmatch(r"cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"There is no device {name!r}. Use cpu, cuda, cuda:N or mps.")
    if name == "mps" and not torch.backends.mps.is_available():
        raise UserError("There is no device 'mps': PyTorch finds no Apple GPU here.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise UserError(f"There is no device {name!r}: PyTorch finds {torch.cuda.device_count()} CUDA GPUs here.")
    return device


def hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    if device.type == "mps":
        return "Apple GPU"
    info = Path("/proc/cpuinfo")
    found = re.search(r"model name\s*: (.+)", info.read_text()) if info.exists() else None
    name, threads = found[1] if found else platform.processor() or platform.machine(), torch.get_num_threads()
    return f"{name}, {threads} thread{'s' * (threads > 1)}"


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Tell whether the hardware has bfloat16. Emulated, it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def mixed_precision(device: torch.device, *, enabled: bool = True) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=enabled and has_bfloat16(device))


def synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
    elif device.type == "mps":
        torch.mps.synchronize()


def record_event(device: torch.device) -> Callable[[], object]:
    """Return a function that waits until the device has done the work that is queued now."""
    if device.type != "cuda":
        return lambda: synchronize(device)
    return torch.cuda.current_stream(device).record_event().synchronize


@contextmanager
def preserved_rng() -> Iterator[None]:
    """Restore torch's random generators after the block. As a decorator, it leaves a caller's seeds alone."""
    with torch.random.fork_rng(range(torch.cuda.device_count()) if torch.cuda.is_initialized() else []):
        yield


@contextmanager
def tuned_convolutions() -> Iterator[None]:
    """Let cuDNN time its algorithms within the block."""
    before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = before


def free_memory(device: torch.device) -> int:
    return torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else psutil.virtual_memory().available


@contextmanager
def memory_ceiling(device: torch.device) -> Iterator[None]:
    """Make an allocation fail when memory runs out. Otherwise Linux grants it, and later kills the process."""
    if device.type != "cpu" or not psutil.LINUX:
        yield
        return
    process = psutil.Process()
    soft, hard = process.rlimit(psutil.RLIMIT_DATA)
    ceiling = process.memory_info().data + free_memory(device) + psutil.swap_memory().free
    process.rlimit(psutil.RLIMIT_DATA, (ceiling if soft == psutil.RLIM_INFINITY else min(soft, ceiling), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft, hard))


@contextmanager
def threads_as_workers() -> Iterator[None]:
    """Limit torch and OpenCV to one thread each, for a block in which every core has work of its own."""
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


def layout_of(net: nn.Module, device: torch.device) -> torch.memory_format:
    """Choose channels-last, unless the network declares that it cannot work in that, or is on an Apple GPU."""
    channels_last = getattr(net, "channels_last", True) and device.type != "mps"
    return torch.channels_last if channels_last else torch.contiguous_format


def to_device[Net: nn.Module](net: Net, device: torch.device) -> Net:
    layout = torch.channels_last if layout_of(net, device) == torch.channels_last else torch.preserve_format
    return net.to(device, memory_format=layout)  # type: ignore[call-overload]


def in_layout_of(net: nn.Module, x: Tensor) -> Tensor:
    return x if layout_of(net, x.device) == torch.channels_last else x.contiguous()


def freeze[Net: nn.Module](net: Net, device: torch.device, *, mixed: bool = True) -> Net:
    """Prepare for inference. For `mixed_precision`, convolution weights are cast once, not on every call."""
    to_device(net, device).eval().requires_grad_(False)
    if mixed and has_bfloat16(device):
        for layer in net.modules():
            if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d):
                layer.bfloat16()
    return net


def to_input(pixels: np.ndarray | Tensor, device: torch.device) -> Tensor:
    """Convert photos, uint8 (B, H, W, 3), to channels-last images in [-1, 1], or bool masks to (B, 1, H, W)."""
    x = torch.as_tensor(pixels).to(device, non_blocking=device.type == "cuda")
    return x[:, None].float() if x.dtype == torch.bool else x.permute(0, 3, 1, 2).float().div_(127.5).sub_(1)


def to_photos(images: Tensor) -> np.ndarray:
    """Reverse `to_input`, rounding to 8 bits."""
    rounded = (images.float() + 1).mul_(127.5).round_().clamp_(0, 255).byte()
    return rounded.permute(0, 2, 3, 1).contiguous().cpu().numpy()
