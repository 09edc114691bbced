"""The soft edge of a leaf's mask. For a large photo it is worked out on a small copy."""

from collections.abc import Callable

import cv2
import numpy as np

from bench.data.files.images import to_bytes
from bench.data.files.masks import bounds, depth_inside
from bench.synthesis.silhouette import working_copy

EDGE_SIDE = 640


def edge_width(mask: np.ndarray) -> float:
    """Estimate how far, in pixels, a mask's edge is typically off."""
    return max(1.0, max(mask.shape) / 256)


def _levels(mask: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Compute uint8 levels from a small copy of the mask, and enlarge them to its size."""
    levels = compute(mask if max(mask.shape) <= EDGE_SIDE else working_copy(mask, EDGE_SIDE))
    return levels if levels.shape == mask.shape else cv2.resize(levels, mask.shape[::-1])


def enlarged(mask: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    return cv2.resize(mask.view(np.uint8) * np.uint8(255), shape[1::-1]) > 127


def grown(mask: np.ndarray, widths: float = 1.5) -> np.ndarray:
    """Dilate the mask over the leaf's soft edge, so that no rim of the host shows around a paste."""
    return _levels(mask, lambda x: (depth_inside(~x) <= widths * edge_width(x)).view(np.uint8) * np.uint8(255)) > 127


def core(mask: np.ndarray, widths: float = 2.5) -> np.ndarray:
    """Erode the mask past its edge, where leaf and background mix."""

    def erode(small: np.ndarray) -> np.ndarray:
        depth = depth_inside(small)
        return (depth > min(widths * edge_width(small), depth.max() / 3)).view(np.uint8) * np.uint8(255)

    return _levels(mask, erode) > 127


def feather(top: np.ndarray, background: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Blend `top` into `background`, in place, fading out inside the mask's edge. Outside, nothing changes."""

    def fade(small: np.ndarray) -> np.ndarray:
        return to_bytes((cv2.GaussianBlur(small.astype(np.float32), (0, 0), 0.9 * edge_width(small)) - 0.5) * 2.2 * 255)

    box = bounds(mask)
    alpha, over, under = _levels(mask, fade)[box] * mask[box], top[box], background[box]
    if (points := cv2.findNonZero(cv2.inRange(alpha, 1, 254))) is not None:
        x, y = points.reshape(-1, 2).T
        under[y, x] = to_bytes(
            under[y, x] + alpha[y, x, None] / np.float32(255) * (over[y, x] - under[y, x].astype(np.float32))
        )
    cv2.copyTo(over, (alpha == 255).view(np.uint8), under)
    return background
