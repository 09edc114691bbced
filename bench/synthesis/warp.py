"""Warps a donor leaf into the outline of a host leaf, by a thin-plate spline."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator

from bench.data.files.images import fit
from bench.data.files.masks import bounds
from bench.synthesis.edges import core
from bench.synthesis.silhouette import OUTLINE_POINTS, match_outlines, nearest_inside, outline, working_copy

GRID = 24
STIFFNESS = 0.02  # of the spline: a notch in either outline should not drag the texture


def warp_leaf(
    donor: np.ndarray,
    donor_mask: np.ndarray,
    mask: np.ndarray,
    mirror: bool | None = None,
    turn: float = 0.0,
    zoom: float = 1.0,
) -> np.ndarray:
    """Return a picture of `mask`'s size, in which every pixel of the mask comes from inside the donor's leaf.

    `turn` slides the donor along the outline, as a share of its length. A `zoom` above 1 leaves its margin out.
    """
    donor_box, box = bounds(donor_mask, 2), bounds(mask, 2)
    source, source_mask, target_mask = donor[donor_box], core(donor_mask)[donor_box], mask[box]
    small_source, small_target = working_copy(source_mask), working_copy(target_mask)
    shrink = np.sqrt(np.count_nonzero(target_mask) / (np.count_nonzero(source_mask) + 1))
    if shrink < 0.75:  # sampling alone would alias
        source = fit(source, max(8, round(max(source_mask.shape) * shrink)))

    here = outline(small_target)
    there, _ = match_outlines(here, outline(small_source), mirror)
    steps = np.arange(OUTLINE_POINTS)
    there = np.interp(steps + turn * OUTLINE_POINTS, steps, there, period=OUTLINE_POINTS)
    field = _mirror_inside(
        _spline(here, there.mean() + (there - there.mean()) / zoom, small_target.shape), small_source
    )
    field = (field + 0.5) * np.divide(source.shape[1::-1], small_source.shape[::-1], dtype=np.float32) - 0.5
    field = cv2.resize(field, target_mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    result = np.zeros((*mask.shape, donor.shape[2]), np.uint8)
    cv2.remap(source, field, None, interpolation(mask), result[box], cv2.BORDER_REFLECT)
    return result


def interpolation(mask: np.ndarray) -> int:
    """Choose bicubic, which keeps small lesions sharp, unless the photo is so large that it has no such detail."""
    return cv2.INTER_CUBIC if max(mask.shape) <= 1500 else cv2.INTER_LINEAR


def _spline(here: np.ndarray, there: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Map each pixel of a frame of `shape` to an (x, y), so that the points `here` go to `there`."""
    jitter = 0.25 * np.exp(2j * np.pi * np.arange(OUTLINE_POINTS) / OUTLINE_POINTS)  # a line has no spline
    unit = max(shape)
    spline = RBFInterpolator(_pairs(here + jitter) / unit, _pairs(there), smoothing=STIFFNESS)
    y, x = ((np.arange(GRID) + 0.5) * n / GRID - 0.5 for n in shape)
    coarse = spline(_pairs((x + 1j * y[:, None]).ravel()) / unit).reshape(GRID, GRID, 2).astype(np.float32)
    # Continued linearly past the border, where resizing would repeat the last value and smear.
    padded = np.pad(coarse, ((1, 1), (1, 1), (0, 0)), mode="reflect", reflect_type="odd")
    step_y, step_x = GRID / shape[0], GRID / shape[1]
    to_grid = np.array([[step_x, 0, step_x / 2 + 0.5], [0, step_y, step_y / 2 + 0.5]])
    return cv2.warpAffine(padded, to_grid, shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _mirror_inside(field: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Reflect the positions that fall outside the leaf back in. Clamping them to its edge would smear it."""
    flat, nearest_of = field.reshape(-1, 2), nearest_inside(mask)
    astray = np.arange(len(flat))
    for reach in 2, 2, 1:  # mirror twice, then clamp what a thin leaf still has not caught
        pixel = np.rint(flat[astray]).astype(np.int32)
        nearest = nearest_of(pixel)
        outside = (nearest[:, 0] != pixel[:, 0]) | (nearest[:, 1] != pixel[:, 1])
        astray = astray[outside]
        flat[astray] += reach * (nearest[outside] - flat[astray])
    return field


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], 1)
