"""Carries what a network did to a small copy over to the full-size photo."""

import cv2
import numpy as np

from bench.data.files.masks import bounds

STRIP_PIXELS = 2**17  # a strip's floats stay in the processor's cache
FLAT = 30.0  # variance, on the 0–255 scale, below which a neighbourhood says little about contrast


def upsample_colour_change(
    photo: np.ndarray, mask: np.ndarray, small: np.ndarray, small_mask: np.ndarray, output: np.ndarray
) -> np.ndarray:
    """Recolour the leaf by smooth gains and offsets that take `small` to `output`. Lesions stay as sharp as they were.

    This is a guided filter (He et al., 2010) that looks at leaf pixels alone.
    """
    before, change = small.astype(np.float32), output.astype(np.float32) - small
    core = cv2.erode(small_mask.view(np.uint8), np.ones((3, 3)))  # edge pixels are mixed with the background
    weight = (core + np.float32(0.01) * small_mask)[..., None] * np.ones(3, np.float32)
    sigma = max(small.shape) / 128
    total = cv2.GaussianBlur(weight, (0, 0), sigma) + np.float32(1e-6)

    def local_mean(x: np.ndarray) -> np.ndarray:
        overall = np.float32(cv2.mean(x, small_mask.view(np.uint8))[:3])  # for where the small mask misses the leaf
        return (cv2.GaussianBlur(x * weight, (0, 0), sigma) + np.float32(1e-6) * overall) / total

    mean, mean_change = local_mean(before), local_mean(change)
    variance = local_mean(before * before) - mean * mean
    gain = ((local_mean(before * change) - mean * mean_change) / (variance + FLAT)).clip(-0.75, 2)
    return _apply(photo, mask, 1 + local_mean(gain), local_mean(mean_change - gain * mean))


def upsample_residual(photo: np.ndarray, small: np.ndarray, output: np.ndarray) -> np.ndarray:
    """Add what a GAN painted, enlarged, to the whole photo."""
    change = output.astype(np.float32) - small
    return _apply(photo, np.ones(photo.shape[:2], bool), np.ones_like(change), change)


def _apply(photo: np.ndarray, mask: np.ndarray, gain: np.ndarray, offset: np.ndarray) -> np.ndarray:
    """Compute photo × gain + offset under the mask, in strips, enlarging the maps bilinearly."""
    (height, width), result = mask.shape, photo.copy()
    place = ((np.arange(height) + 0.5) * len(gain) / height - 0.5).clip(0, len(gain) - 1)
    above = np.minimum(place.astype(int), len(gain) - 2)
    shares = np.stack([1 - (place - above), place - above], 1).astype(np.float32)  # of the maps' rows above and below
    maps = [cv2.resize(x, (width, len(x))) for x in (gain, offset)]
    bottom = 0
    while (top := bottom) < height:
        row = above[top]
        bottom = min(np.searchsorted(above, row, "right"), top + max(1, STRIP_PIXELS // width))
        _, columns = bounds(mask[top:bottom])
        if columns.stop:
            strip = np.s_[top:bottom, columns]
            gains, offsets = (np.einsum("yk,kxc->yxc", shares[top:bottom], x[row : row + 2, columns]) for x in maps)
            gains *= photo[strip]
            cv2.copyTo(cv2.add(gains, offsets, dtype=cv2.CV_8U), mask[strip].view(np.uint8), result[strip])
    return result
