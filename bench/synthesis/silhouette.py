"""The geometry of a leaf's mask, worked out on a small copy. Points are complex numbers x + iy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bench.data.files.images import fit, subsample

OUTLINE_POINTS = 64
WORKING_SIDE = 256


@dataclass(frozen=True)
class Silhouette:
    mask: np.ndarray  # the small copy
    outline: np.ndarray
    cut: np.ndarray  # which points of the outline lie on the photo's frame
    area: int

    @classmethod
    def of(cls, mask: np.ndarray) -> Self:
        small = working_copy(mask)
        points = outline(small)
        return cls(small, points, ~in_frame(points, small.shape, 1.5), int(np.count_nonzero(small)))

    def likeness(self, host: "Silhouette") -> float:
        """Score this donor higher the less bending and enlarging it needs to fill the host's outline."""
        enlarging = np.log(host.area / host.mask.size / (self.area / self.mask.size))
        return match_outlines(host.outline, self.outline)[1] - 0.03 * max(0.0, enlarging)


def working_copy(mask: np.ndarray, side: int = WORKING_SIDE) -> np.ndarray:
    small = fit(subsample(mask, max(mask.shape) // (2 * side)), side)
    return small if small.any() else np.ones_like(small)


def in_frame(points: np.ndarray, shape: tuple[int, ...], margin: float = 0.0) -> np.ndarray:
    x, y = points.real, points.imag
    return (x >= margin) & (y >= margin) & (x <= shape[1] - 1 - margin) & (y <= shape[0] - 1 - margin)


def outline(mask: np.ndarray) -> np.ndarray:
    """Return the largest component's smoothed contour, as points at equal steps."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    points = max(contours, key=len)[:, 0] @ np.array([1, 1j])
    points = gaussian_filter1d(points, max(0.5, len(points) / 200), mode="wrap")
    closed = np.append(points, points[0])
    along = np.append(0, np.abs(np.diff(closed)).cumsum())
    return np.interp(np.linspace(0, along[-1], OUTLINE_POINTS, endpoint=False), along, closed)


def match_outlines(host: np.ndarray, donor: np.ndarray, mirror: bool | None = None) -> tuple[np.ndarray, float]:
    """Order the donor's points to fit the host's best. Also returns that fit, up to 1. None tries both mirrorings."""
    if mirror is None:
        return max((match_outlines(host, donor, x) for x in (False, True)), key=lambda match: match[1])
    points = donor[::-1] if mirror else donor
    own, shape = host - host.mean(), (points - points.mean()).conj() if mirror else points - points.mean()
    overlap = np.abs(np.fft.ifft(np.fft.fft(shape) * np.fft.fft(own).conj()))
    likeness = overlap.max() / (np.linalg.norm(shape) * np.linalg.norm(own) + 1e-9)
    return np.roll(points, -overlap.argmax()), float(likeness)


def nearest_inside(mask: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from pixels (n, 2), as x and y, to the mask's nearest ones."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    inside, (height, width) = cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2), mask.shape
    return lambda pixels: inside[labels[pixels[:, 1].clip(0, height - 1), pixels[:, 0].clip(0, width - 1)] - 1]
