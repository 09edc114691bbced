"""The gradient penalty of DoveNet, RainNet and DualGAN."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.overrides import TorchFunctionMode


def random_mix(real: Tensor, fake: Tensor) -> Tensor:
    """Mix each real image with its fake, in a random proportion."""
    return torch.lerp(real, fake.detach(), torch.rand_like(real[:, :1, :1, :1])).requires_grad_()


def gradient_penalty(critic: Callable[[Tensor], Tensor], mix: Tensor) -> Tensor:
    """Compute (‖∇‖₂ − 1)² at a `random_mix` (Gulrajani et al., NeurIPS 2017).

    Compiled code has no second derivative. So if the critic is compiled, this call must be compiled as a whole,
    within `tracing_penalties`.
    """
    with _TransposedGradients():
        score = critic(mix).sum()
    (gradient,) = torch.autograd.grad(score, mix, create_graph=True)
    return (torch.linalg.vector_norm(gradient, dim=(1, 2, 3)) - 1).square().mean()


def tracing_penalties() -> AbstractContextManager[object]:
    """Let the compiler trace a gradient penalty, with its inner gradient, within the block."""
    torch.compiler.allow_in_graph(_InputGradient)  # or its backward pass is traced as a constant
    return torch._dynamo.config.patch(trace_autograd_ops=True)


class _TransposedGradients(TorchFunctionMode):
    """Computes the gradient of each `conv2d(x, weight, bias, stride, padding)` for `x` as a transposed convolution.

    Differentiating that is an ordinary backward pass. PyTorch's own second derivative swaps batch and channels, and
    convolves with a dilated kernel the size of the image, which is slow and leaves the channels-last layout.
    """

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func is not F.conv2d or kwargs or len(args) != 5 or args[1].is_contiguous():
            return func(*args, **kwargs or {})
        x, weight, bias, stride, padding = args
        out = F.conv2d(x.detach(), weight, bias, stride, padding)
        return _InputGradient.apply(out, x, weight.to(out.dtype), stride, padding)


class _InputGradient(torch.autograd.Function):
    """Passes on `out`, a convolution of the detached `x`, and gives `x` its gradient."""

    @staticmethod
    def forward(ctx: Any, out: Tensor, x: Tensor, weight: Tensor, stride: int, padding: int) -> Tensor:
        ctx.save_for_backward(weight)
        unread = [(n + 2 * padding - kernel) % stride for n, kernel in zip(x.shape[2:], weight.shape[2:], strict=True)]
        ctx.geometry = stride, padding, unread
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        return d_out, F.conv_transpose2d(d_out, ctx.saved_tensors[0], None, *ctx.geometry), None, None, None
