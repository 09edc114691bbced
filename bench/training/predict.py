"""The one predictor: evaluation mode, 8-bit output, and a harmonizer's background pasted back."""

import cv2
import numpy as np
import torch

from bench.data.files.images import resize, subsample
from bench.data.specimen import Picture, photo_and_mask
from bench.device import freeze, in_layout_of, mixed_precision, to_input, to_photos
from bench.errors import DivergedError
from bench.models.method import Method
from bench.training.checkpoint import inference_copy
from bench.training.upscale import upsample_colour_change, upsample_residual

DIRECT_SIDE = 640  # up to here, a method that takes any size gets the photo itself
WORKING_SIDE = 256


class Predictor:
    """Runs a copy of `method`, so the caller's own stays as it is."""

    def __init__(self, method: Method, device: torch.device) -> None:
        self.method, self.device, self.mixed = inference_copy(method), device, not method.full_precision
        freeze(self.method, device, mixed=self.mixed)

    def __call__(self, photo: Picture, mask: Picture) -> np.ndarray:
        """Return the result, uint8 RGB, for one photo of any size and aspect, at that size."""
        photo, mask = photo_and_mask(photo, mask)
        if not self._takes(mask.shape):
            return self._through_small_copy(photo, mask)
        return self.paste_background(self._forward(photo[None], mask[None])[0], photo, mask)

    def raw(self, photos: np.ndarray, masks: np.ndarray) -> np.ndarray:
        """Predict a batch, (B, H, W, 3) with its masks, without pasting the background back."""
        if not self._takes(masks.shape[1:]):
            return np.stack(list(map(self._through_small_copy, photos, masks)))
        return self._forward(photos, masks)

    def paste_background(self, output: np.ndarray, photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        return cv2.copyTo(output, mask.view(np.uint8), photo.copy()) if self.method.harmonizes else output

    def _takes(self, shape: tuple[int, ...]) -> bool:
        return shape == (self.method.scale.size,) * 2 or (self.method.any_size and max(shape) <= DIRECT_SIDE)

    def _forward(self, photos: np.ndarray, masks: np.ndarray) -> np.ndarray:
        with torch.inference_mode(), mixed_precision(self.device, enabled=self.mixed):
            output = self.method(in_layout_of(self.method, to_input(photos, self.device)), to_input(masks, self.device))
        if not output.sum().isfinite():
            raise DivergedError("diverged: its output is not finite")
        return to_photos(output)

    def _through_small_copy(self, photo: np.ndarray, mask: np.ndarray) -> np.ndarray:
        size = WORKING_SIDE if self.method.any_size else self.method.scale.size
        stride = min(mask.shape) // (2 * size)  # four samples a pixel are plenty, and far cheaper than all
        small, small_mask = (resize(subsample(x, stride), size) for x in (photo, mask))
        if not small_mask.any():  # the leaf is thinner than a pixel here
            small_mask[tuple(np.argwhere(mask).T * size // np.array(mask.shape)[:, None])] = True
        output = self._forward(small[None], small_mask[None])[0]
        if self.method.harmonizes:
            return upsample_colour_change(photo, mask, small, small_mask, output)
        return upsample_residual(photo, small, output)
