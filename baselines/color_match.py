"""Colour matching without training: the leaf takes the mean and spread of its background.

After Reinhard et al., "Color Transfer between Images", 2001. Departure: it matches each RGB channel.
"""

from torch import Tensor

from bench.models.method import Method
from bench.models.regions import match_moments


class ColorMatch(Method):
    name = "color-match"
    any_size = True
    channels_last = True

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        return match_moments(image, mask, image, 1 - mask).clamp(-1, 1)
