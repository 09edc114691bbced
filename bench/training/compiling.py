"""`torch.compile` for the networks of a method that is about to train."""

import os
from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import torch
from torch import nn

from bench.console import say
from bench.models.method import Batch, Method
from bench.models.penalty import tracing_penalties
from bench.training.step import Step

# In a trial on an H100, compiling took 1 to 4 minutes and saved two fifths of a step.
WORTH_SECONDS = 300.0
OPTIONS: dict[str, Any] = {"triton.mix_order_reduction": False}  # it fails on RainNet in torch 2.11
MAX_GRAPHS = 256  # for one function: each network and batch size needs its own, and many share `Sequential.forward`


def should_compile(method_class: type[Method], device: torch.device, eager_seconds: Callable[[], float]) -> bool:
    """Compile on a CUDA GPU, for a training that is long enough to repay it. LEAFBENCH_COMPILE=0 or 1 overrides."""
    setting = os.environ.get("LEAFBENCH_COMPILE")
    if not method_class.compiled or setting == "0":
        return False
    return setting == "1" or (device.type == "cuda" and eager_seconds() >= WORTH_SECONDS)


def compile_networks(step: Step, batch: Batch) -> None:
    """Compile the networks of an untrained method, by taking a step and undoing it.

    If that fails, the method is left to train eagerly. PyTorch caches the kernels on disk for the next process.
    """
    from torch._dynamo import config as dynamo
    from torch._functorch import config as functorch

    method, functions = step.method, []
    before = {key: tensor.clone() for key, tensor in method.state_dict().items()}
    say(f"Compiling {method.name}. This can take minutes, which do not count as training.")
    try:
        for owner, name in (functions := list(_functions(method))):
            setattr(owner, name, torch.compile(getattr(owner, name), dynamic=False, options=OPTIONS))
        with (
            dynamo.patch(recompile_limit=MAX_GRAPHS),
            tracing_penalties(),
            functorch.patch(backward_pass_autocast="off"),  # as in `descend`
        ):
            worked = bool(step(batch, 0.0).isfinite().all())
        cause = "its compiled losses are not finite"
    except Exception as error:  # the compiler has many ways to fail, and none need end a run
        worked, cause = False, str(error).strip().partition("\n")[0]
    if not worked:
        say(f"{method.name} trains without compiling: {cause}", "yellow")
        for owner, name in functions:
            vars(owner).pop(name, None)
    method.load_state_dict(before)
    for optimizer in step.optimizers:
        optimizer.zero_grad()
        optimizer.state.clear()


def _functions(method: Method) -> Iterator[tuple[nn.Module, str]]:
    """Yield the owner and the name of each function that `method.compiled` stands for."""
    for name in method.compiled:
        part = attrgetter(name)(method)
        if isinstance(part, nn.Module):
            yield from ((net, "forward") for net in (part if isinstance(part, nn.ModuleList) else [part]))
        else:
            yield method, name
