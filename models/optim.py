"""Optimisers, the gradient step, and learning-rate schedules over the share of the budget spent."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adam, Optimizer

from bench.models.layers import full_precision


class _Adam(Adam):
    """On a CPU the fused kernel copies each channels-last gradient, a quarter of a U-Net's step. It works element
    by element, so here it gets views in memory order, which need no copy. Adam has no public hook for this, so a
    test pins the private one."""

    def _init_group(self, group: dict[str, Any], *lists: list[Tensor]) -> Any:
        result = super()._init_group(group, *lists)
        for tensors in lists[:4]:  # the parameters, their gradients, and both moments
            tensors[:] = [
                x.permute(0, 2, 3, 1) if x.is_cpu and x.dim() == 4 and not x.is_contiguous() else x for x in tensors
            ]
        return result


def adam(*modules: nn.Module, lr: float, beta1: float = 0.5, weight_decay: float = 0.0) -> Adam:
    parameters = [p for module in modules for p in module.parameters()]
    return _Adam(parameters, lr=lr, betas=(beta1, 0.999), weight_decay=weight_decay, fused=True)


def descend(optimizer: Optimizer, loss: Tensor) -> None:
    """Take one step down `loss`. Only this optimiser's parameters get gradients, so nothing needs freezing."""
    optimizer.zero_grad()
    with full_precision(loss):
        loss.backward(inputs=[p for group in optimizer.param_groups for p in group["params"] if p.requires_grad])
        optimizer.step()
    torch.clear_autocast_cache()  # it holds low-precision copies of the weights from before the step


@contextmanager
def frozen(net: nn.Module) -> Iterator[None]:
    """Spare a compiled network its weights' gradients, which it computes even if `descend` does not ask for them."""
    net.requires_grad_(False)
    try:
        yield
    finally:
        net.requires_grad_(True)


def constant(progress: float) -> float:
    return 1.0


def hold_then_decay(progress: float) -> float:
    """Hold the rate for the first half, then decay it linearly to zero."""
    return min(1.0, 2 * (1 - progress))


def warm_cosine(progress: float) -> float:
    """Warm up briefly, then follow half a cosine to zero."""
    return min(1.0, 0.1 + 30 * progress) * (1 + math.cos(math.pi * progress)) / 2
