"""One training step: the schedule, the augmentation and the method's update, eager or as a CUDA graph."""

import os

import torch
from torch import Tensor
from torch.optim import Optimizer

from bench.console import say
from bench.device import in_layout_of, layout_of, mixed_precision
from bench.models.method import Batch, Method, Recipe


def recipe_of(method_class: type[Method]) -> Recipe:
    if method_class.recipe is None:
        raise TypeError(f"{method_class.name} declares no recipe, so it cannot be trained")
    return method_class.recipe


class Step:
    warm_up = 2  # calls before it runs at its steady speed

    def __init__(self, method: Method, optimizers: list[Optimizer], device: torch.device) -> None:
        self.method, self.device, self.schedule = method, device, recipe_of(type(method)).schedule
        self.optimizers, self.loss_names = optimizers, list[str]()
        self.rates = [group["lr"] for group in self.groups]

    @property
    def groups(self) -> list[dict]:
        """Looked up each time, since loading an optimiser's state replaces them."""
        return [group for optimizer in self.optimizers for group in optimizer.param_groups]

    def __call__(self, batch: Batch, spent: float) -> Tensor:
        """Take a step at the share `spent` of the budget. Returns the losses, still on the device."""
        for group, rate in zip(self.groups, self.rates, strict=True):
            if isinstance(group["lr"], Tensor):
                group["lr"].fill_(rate * self.schedule(spent))
            else:
                group["lr"] = rate * self.schedule(spent)
        return self.update(self._augmented(batch, spent))

    def _augmented(self, batch: Batch, spent: float) -> Batch:
        """Augment, into the network's layout, with the same strides every time: compiled code is specific to them."""
        if self.device.type == "mps":  # which lacks some ways of resampling
            batch = Batch(*(part.cpu() for part in batch))
        batch = self.method.augment(Batch(*(in_layout_of(self.method, part) for part in batch)), spent)
        layout = layout_of(self.method, self.device)
        return Batch(*(part.to(self.device, memory_format=layout, copy=True) for part in batch))

    def update(self, batch: Batch) -> Tensor:
        with mixed_precision(self.device):
            losses = self.method.step(batch)
        self.loss_names = list(losses)
        return torch.stack(
            [torch.as_tensor(loss, device=self.device).detach().float().mean() for loss in losses.values()]
        )


class GraphedStep(Step):
    """At batch 1 to 4 a GPU waits on launches. So the whole update is recorded once, and then replayed.

    The first calls are real, eager steps, and recording costs about one more, so a short run loses nothing.
    """

    warm_up = 4

    def __init__(self, method: Method, optimizers: list[Optimizer], device: torch.device) -> None:
        super().__init__(method, optimizers, device)
        self.calls, self.stream = 0, torch.cuda.current_stream(device)
        if self.stream == torch.cuda.default_stream(device):  # on which nothing can be recorded
            self.stream = torch.cuda.Stream(device)
        self.recording: tuple[torch.cuda.CUDAGraph, Batch, Tensor] | None = None
        for group in self.groups:  # a replay reads the rate and the step count from the device
            group.update(capturable=True, lr=torch.tensor(group["lr"], device=device))

    def update(self, batch: Batch) -> Tensor:
        self.calls += 1
        with torch.cuda.device(self.device):
            if self.calls == self.warm_up:
                self._record(batch)
            if self.recording is None:
                self.stream.wait_stream(torch.cuda.current_stream())
                with torch.cuda.stream(self.stream):
                    losses = super().update(batch)
                torch.cuda.current_stream().wait_stream(self.stream)
                return losses
            graph, inputs, losses = self.recording
            for fixed, new in zip(inputs, batch, strict=True):
                fixed.copy_(new)
            graph.replay()
            return losses.clone()

    def _record(self, batch: Batch) -> None:
        graph, inputs = torch.cuda.CUDAGraph(), Batch(*(part.clone() for part in batch))
        for optimizer in self.optimizers:
            optimizer.zero_grad()
        try:
            with torch.cuda.graph(graph, stream=self.stream, capture_error_mode="relaxed"):
                losses = super().update(inputs)
        except RuntimeError as error:
            say(f"{self.method.name} trains without a CUDA graph: {str(error).splitlines()[0]}", "yellow")
        else:
            self.recording = graph, inputs, losses


def stepper(method: Method, optimizers: list[Optimizer], device: torch.device) -> Step:
    graphed = device.type == "cuda" and recipe_of(type(method)).replayable
    wanted = os.environ.get("LEAFBENCH_CUDA_GRAPHS") != "0"
    return (GraphedStep if graphed and wanted else Step)(method, optimizers, device)
