"""Doing nothing: the row that every harmonizer has to beat."""

from torch import Tensor

from bench.models.method import Method


class Composite(Method):
    name = "composite"
    any_size = True
    channels_last = True

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return image
