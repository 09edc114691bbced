"""The leaf paste: a donor leaf, warped into the outline of a host leaf."""

import cv2
import numpy as np
from scipy.interpolate import RBFInterpolator
from scipy.ndimage import gaussian_filter1d

from bench.data.files.images import fit
from bench.data.files.masks import bounds, depth_inside

OUTLINE_POINTS = 64
WORKING_SIDE = 256  # the geometry is worked out no larger than this
GRID = 24
STIFFNESS = 0.02  # of the thin-plate spline: a notch in either outline should not drag the texture


def edge_width(mask: np.ndarray) -> float:
    """Estimate how far, in pixels, a mask's edge is typically off."""
    return max(1.0, max(mask.shape) / 256)


def grown(mask: np.ndarray) -> np.ndarray:
    """Dilate the mask over the leaf's soft edge, so that no rim of the host shows around a paste."""
    return depth_inside(~mask) <= 1.5 * edge_width(mask)


def core(mask: np.ndarray) -> np.ndarray:
    """Erode the mask past its edge, where leaf and background mix."""
    depth = depth_inside(mask)
    return depth > min(2.5 * edge_width(mask), depth.max() / 3)


def feather(top: np.ndarray, host: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Blend `top` over `host`, fading out inside the mask's edge. Outside, the host is untouched."""
    width = edge_width(mask)
    box = bounds(mask, int(4 * width))
    inside = mask[box]
    blurred = cv2.GaussianBlur(inside.astype(np.float32), (0, 0), 0.9 * width)
    alpha = ((blurred - 0.5) * 2.2).clip(0, 1) * inside
    result = host.copy()
    result[box] = cv2.blendLinear(top[box], host[box], alpha, 1 - alpha)
    return result


def warp_leaf(
    donor: np.ndarray, donor_mask: np.ndarray, host: np.ndarray, mask: np.ndarray, mirror: bool | None = None
) -> np.ndarray:
    """Fill `mask` in the host from the donor's leaf, with a hard edge."""
    donor_box, box = bounds(donor_mask, 2), bounds(mask, 2)
    source, source_mask, target_mask = donor[donor_box], core(donor_mask)[donor_box], mask[box]
    shrink = np.sqrt(np.count_nonzero(target_mask) / np.count_nonzero(source_mask))
    if shrink < 0.75:  # sampling alone would alias
        source = fit(source, max(8, round(max(source_mask.shape) * shrink)))

    small_source, small_target = _working_copy(source_mask), _working_copy(target_mask)
    field = _mirror_inside(_spline(small_target, small_source, mirror), small_source)
    field = (field + 0.5) * np.float32(np.divide(source.shape[1::-1], small_source.shape[::-1])) - 0.5
    field = cv2.resize(field, target_mask.shape[::-1], interpolation=cv2.INTER_LINEAR)
    warped = cv2.remap(source, field, None, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    result = host.copy()
    np.copyto(result[box], warped, where=target_mask[..., None])
    return result


def _working_copy(mask: np.ndarray) -> np.ndarray:
    small = fit(mask, WORKING_SIDE)
    return small if small.any() else np.ones_like(small)


def outline(mask: np.ndarray) -> np.ndarray:
    """Return the largest piece's smoothed contour, as complex points x + iy at equal steps."""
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


def _spline(target: np.ndarray, source: np.ndarray, mirror: bool | None) -> np.ndarray:
    """Map each pixel of `target`'s frame to the (x, y) in `source`'s that it comes from."""
    here = outline(target)
    there, _ = match_outlines(here, outline(source), mirror)
    jitter = 0.25 * np.exp(2j * np.pi * np.arange(OUTLINE_POINTS) / OUTLINE_POINTS)  # a line has no spline
    unit = max(target.shape)
    spline = RBFInterpolator(_pairs(here + jitter) / unit, _pairs(there), smoothing=STIFFNESS)
    y, x = ((np.arange(GRID) + 0.5) * n / GRID - 0.5 for n in target.shape)
    coarse = spline(_pairs((x + 1j * y[:, None]).ravel()) / unit).reshape(GRID, GRID, 2).astype(np.float32)
    # Continued linearly past the border, where resizing would repeat the last value and smear.
    padded = np.pad(coarse, ((1, 1), (1, 1), (0, 0)), mode="reflect", reflect_type="odd")
    step_y, step_x = GRID / target.shape[0], GRID / target.shape[1]
    to_grid = np.array([[step_x, 0, step_x / 2 + 0.5], [0, step_y, step_y / 2 + 0.5]])
    return cv2.warpAffine(padded, to_grid, target.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def _pairs(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], 1)


def _mirror_inside(field: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """Reflect the positions that fall outside the leaf back in. Clamping them to its edge would smear it."""
    _, labels = cv2.distanceTransformWithLabels((~mask).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)
    inside = np.argwhere(mask)[:, ::-1].astype(np.float32)
    flat, last = field.reshape(-1, 2), np.array(mask.shape[::-1]) - 1
    astray = np.arange(len(flat))
    for reach in 2, 2, 1:  # mirror twice, then clamp what a thin leaf still has not caught
        pixel = np.rint(flat[astray])
        x, y = pixel.clip(0, last).astype(int).T
        nearest = inside[labels[y, x] - 1]
        outside = (nearest != pixel).any(1)
        astray = astray[outside]
        flat[astray] += reach * (nearest[outside] - flat[astray])
    return field


def suitability(donor_mask: np.ndarray, mask: np.ndarray) -> float:
    """Score a donor higher the less bending and enlarging it needs to fill `mask`."""
    _, likeness = match_outlines(outline(_working_copy(mask)), outline(_working_copy(donor_mask)))
    enlarging = np.log(np.count_nonzero(mask) / np.count_nonzero(donor_mask))
    return likeness - 0.03 * max(0.0, enlarging)
