"""The one predictor: evaluation mode, 8-bit output, and a harmonizer's background pasted back."""

import cv2
import numpy as np
import torch

from bench.data.images import resize
from bench.device import freeze, mixed_precision, to_input, to_photos
from bench.errors import DivergedError
from bench.training.upscale import carry_colour, carry_detail
from models.method import Method

DIRECT_SIDE = 640  # up to here, a method that takes any size gets the photo itself
WORKING_SIDE = 256


class Predictor:
    """Takes over `method` for inference."""

    def __init__(self, method: Method, device: torch.device) -> None:
        self.method, self.device = freeze(method, device), device
        self.harmonizes = method.track != "translation"

    def __call__(self, photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        """The result for one photo of any size and aspect, at that size."""
        if not self._takes(mask.shape):
            return self._through_small_copy(photo, mask)
        return self.finish(self._forward(photo[None], mask[None])[0], photo, mask)

    def raw(self, photos: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """For a batch, (B, H, W, 3) with its masks: the outputs, which `finish` has yet to see."""
        if not self._takes(masks.shape[1:]):
            return np.stack(list(map(self._through_small_copy, photos, masks)))
        return self._forward(photos, masks)

    def finish(self, output: np.ndarray, photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return cv2.copyTo(output, mask.view(np.uint8), photo.copy()) if self.harmonizes else output

    def _takes(self, shape: tuple[int, ...]) -> bool:
        return shape == (self.method.scale.size,) * 2 or (self.method.any_size and max(shape) <= DIRECT_SIDE)

    def _forward(self, photos: np.ndarray, masks: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(self.device):
            output = self.method(to_input(photos, self.device), to_input(masks, self.device))
        if not output.sum().isfinite():
            raise DivergedError("diverged: its output is not finite")
        return to_photos(output)

    def _through_small_copy(self, photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        size = WORKING_SIDE if self.method.any_size else self.method.scale.size
        stride = max(1, min(mask.shape) // (2 * size))  # four samples a pixel are plenty, and far cheaper than all
        small, small_mask = (resize(np.ascontiguousarray(x[::stride, ::stride]), size) for x in (photo, mask))
        if not small_mask.any():  # the leaf is thinner than a pixel here
            small_mask[tuple(np.argwhere(mask).T * size // np.array(mask.shape)[:, None])] = True
        output = self._forward(small[None], small_mask[None])[0]
        if self.harmonizes:
            return carry_colour(photo, mask, small, small_mask, output)
        return carry_detail(photo, small, output)
