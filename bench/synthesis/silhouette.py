"""The geometry of a leaf's mask, worked out on a small copy. Points are complex numbers x + iy."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from bench.data.files.images import fit

OUTLINE_POINTS = 64
WORKING_SIDE = 256


@dataclass(frozen=True)
class Silhouette:
    mask: np.ndarray  # the small copy
    outline: np.ndarray
    cut: np.ndarray  # which points of the outline lie on the photo's frame
    area: int

    @classmethod
    def of(cls, mask: np.ndarray) -> "Silhouette":
        small = working_copy(mask)
        points = outline(small)
        return cls(small, points, ~in_frame(points, small.shape, 1.5), int(np.count_nonzero(small)))

    def likeness(self, host: "Silhouette") -> float:
        """Score this donor higher the less bending and enlarging it needs to fill the host's outline."""
        enlarging = np.log(host.area / host.mask.size / (self.area / self.mask.size))
        return match_outlines(host.outline, self.outline)[1] - 0.03 * max(0.0, enlarging)


def working_copy(mask: np.ndarray, side: int = WORKING_SIDE) -> np.ndarray:
    stride = max(1, max(mask.shape) // (2 * side))
    small = fit(np.ascontiguousarray(mask[::stride, ::stride]), side)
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


def mirror_inside(field: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Reflect the positions (..., 2) that fall outside the mask back in. Clamping them to its edge would smear it."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    inside = cv2.findNonZero(mask.view(np.uint8)).reshape(-1, 2).astype(np.float32)
    flat, last = field.reshape(-1, 2), np.array(mask.shape[::-1], np.float32) - 1
    astray = np.arange(len(flat))
    for reach in 2, 2, 1:  # mirror twice, then clamp what a thin region still has not caught
        pixel = np.rint(flat[astray])
        x, y = pixel.clip(0, last).astype(int).T
        nearest = inside[labels[y, x] - 1]
        outside = (nearest[:, 0] != pixel[:, 0]) | (nearest[:, 1] != pixel[:, 1])
        astray = astray[outside]
        flat[astray] += reach * (nearest[outside] - flat[astray])
    return field
