"""The study's three colour transfers. Each returns the leaf's new pixels, (N, 3) on the 0–255 scale, unclipped."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from bench.seeds import SEED, seeded_rng

WELSH_SAMPLES = 200

_RGB_TO_LMS = np.array([[0.3811, 0.5783, 0.0402], [0.1967, 0.7244, 0.0782], [0.0241, 0.1288, 0.8444]])
_LMS_TO_LAB = np.array([[1, 1, 1], [1, 1, -2], [1, -1, 0]]) / np.sqrt([[3], [6], [2]])
_RGB_TO_YCBCR = np.array([[65.481, 128.553, 24.966], [-37.797, -74.203, 112], [112, -93.786, -18.214]]) / 255
_YCBCR_OFFSET = np.array([16, 128, 128], np.float32)


def _mix(pixels: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.transform(pixels.astype(np.float32).reshape(-1, 1, 3), matrix).reshape(pixels.shape)


def to_lalphabeta(rgb: np.ndarray) -> np.ndarray:
    """Convert to Ruderman's lαβ, as Reinhard et al. use it: no gamma removal, base-10 logarithms."""
    return _mix(np.log10(np.maximum(_mix(rgb, _RGB_TO_LMS / 255), 1e-4)), _LMS_TO_LAB)


def from_lalphabeta(lab: np.ndarray) -> np.ndarray:
    log_lms = _mix(lab, np.linalg.inv(_LMS_TO_LAB) * np.log(10)).clip(max=10)
    return _mix(np.exp(log_lms), np.linalg.inv(_RGB_TO_LMS) * 255)


def _to_ycbcr(rgb: np.ndarray) -> np.ndarray:
    return np.rint(_mix(rgb, _RGB_TO_YCBCR) + _YCBCR_OFFSET).astype(np.uint8)


def _cumulative(levels: np.ndarray) -> np.ndarray:
    """Turn (N, 3) levels to three cumulative histograms, (3, 256)."""
    return np.stack([np.bincount(channel, minlength=256).cumsum() for channel in levels.T]) / len(levels)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's mean and sample deviation. A flat channel gets a tiny deviation, not 0."""
    if len(values) < 2:
        return np.zeros(values.shape[1]), np.ones(values.shape[1])
    columns = np.ascontiguousarray(values.T, np.float64)
    return columns.mean(1), np.maximum(columns.std(1, ddof=1), 1e-4)


@dataclass
class MaskedPhoto:
    """A photo and its mask, with what the transfers need of it worked out once."""

    photo: np.ndarray
    mask: np.ndarray

    @cached_property
    def rgb(self) -> np.ndarray:
        return self.photo[self.mask]

    @cached_property
    def lab(self) -> np.ndarray:
        return to_lalphabeta(self.rgb)

    @cached_property
    def texture(self) -> np.ndarray:
        """Welsh's descriptors, (N, 2): l, and its deviation over 5×5 pixels."""
        lightness = to_lalphabeta(self.photo)[..., 0]
        variance = cv2.blur(lightness**2, (5, 5)) - cv2.blur(lightness, (5, 5)) ** 2
        return np.stack([lightness[self.mask], np.sqrt(variance[self.mask].clip(0))], 1)


class Reference:
    """The statistics of a reference photo: of all of it, and for Welsh's transfer of its leaf."""

    def __init__(self, photo: np.ndarray, mask: np.ndarray | None = None) -> None:
        pixels = photo.reshape(-1, 3)
        self.mean, self.deviation = _moments(to_lalphabeta(pixels)[pixels.any(1)])
        self.cumulative = _cumulative(_to_ycbcr(pixels))

        leaf = MaskedPhoto(photo, np.ones(photo.shape[:2], bool) if mask is None else mask)
        jittered = (np.arange(WELSH_SAMPLES) + seeded_rng(SEED).random(WELSH_SAMPLES)) / WELSH_SAMPLES
        samples = (jittered * len(leaf.rgb)).astype(int)
        mean, deviation = _moments(leaf.lab[:, :1])
        self.texture = (leaf.texture[samples] - [mean[0], 0]) / deviation  # of standardised l
        self.chroma = leaf.lab[samples, 1:]


def reinhard(leaf: MaskedPhoto, reference: Reference) -> np.ndarray:
    """Match each lαβ channel's mean and deviation (Reinhard et al., 2001). Pure black stays black."""
    lit = leaf.rgb.max(1) > 0
    mean, deviation = _moments(leaf.lab[lit])
    return from_lalphabeta((leaf.lab - mean) * (reference.deviation / deviation) + reference.mean) * lit[:, None]


def histogram(leaf: MaskedPhoto, reference: Reference) -> np.ndarray:
    """Match each YCbCr channel's cumulative histogram, within the levels it occupies (Fecker et al., 2008)."""
    levels = _to_ycbcr(leaf.rgb)
    mapped = []
    for channel, own, wanted in zip(levels.T, _cumulative(levels), reference.cumulative, strict=True):
        occupied = np.flatnonzero(np.diff(wanted, prepend=0))
        lookup = np.searchsorted(wanted, own + 1e-12, side="right") - 1
        mapped.append(lookup.clip(occupied[0], occupied[-1])[channel])
    return _mix(np.stack(mapped, 1) - _YCBCR_OFFSET, np.linalg.inv(_RGB_TO_YCBCR))


def welsh(leaf: MaskedPhoto, reference: Reference) -> np.ndarray:
    """Keep each pixel's l, and take α and β from the sample most like it (Welsh et al., 2002)."""
    mean, deviation = _moments(leaf.lab[:, :1])
    own = ((leaf.texture - [mean[0], 0]) / deviation).astype(np.float32)
    _, nearest = cv2.batchDistance(own, reference.texture.astype(np.float32), cv2.CV_32F, K=1)
    return from_lalphabeta(np.hstack([leaf.lab[:, :1], reference.chroma[nearest[:, 0]]]))


TRANSFERS: dict[str, Callable[[MaskedPhoto, Reference], np.ndarray]] = {
    "reinhard": reinhard,
    "histogram": histogram,
    "welsh": welsh,
}
