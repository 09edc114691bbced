"""Pixel metrics of one image: uint8 photos (H, W, 3) and a bool mask (H, W), on the 0–255 scale."""

import math

import cv2
import numpy as np

from bench.data.files.images import to_lab

IDENTICAL_DB = 100.0


def mse(a: np.ndarray, b: np.ndarray, mask: np.ndarray | None = None) -> float:
    """Compute the mean squared error or, over a mask, fMSE."""
    if mask is None:
        return cv2.norm(a, b, cv2.NORM_L2SQR) / a.size
    return cv2.norm(a, b, cv2.NORM_L2SQR, mask.view(np.uint8)) / (3 * max(1, int(np.count_nonzero(mask))))


def psnr(error: float) -> float:
    """Convert an MSE to PSNR, at peak 255."""
    return min(IDENTICAL_DB, 10 * math.log10(255**2 / error)) if error else IDENTICAL_DB


def ssim(a: np.ndarray, b: np.ndarray) -> float:
    """Compute SSIM (Wang et al., 2004): Gaussian 11×11, σ 1.5, mean over RGB, without the 5 px border."""
    c1, c2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
    x, y = a - np.float32(128), b - np.float32(128)  # centred, so that float32 keeps the variances exact
    mean_x, mean_y, squares, product = (
        cv2.GaussianBlur(z, (11, 11), 1.5)[5:-5, 5:-5] for z in (x, y, x * x + y * y, x * y)
    )
    structure = (2 * (product - mean_x * mean_y) + c2) / (squares - mean_x**2 - mean_y**2 + c2)
    mean_x, mean_y = mean_x + 128, mean_y + 128
    return float(np.mean(structure * (2 * mean_x * mean_y + c1) / (mean_x**2 + mean_y**2 + c1), dtype=np.float64))


def symptoms_kept(before: np.ndarray, after: np.ndarray, mask: np.ndarray) -> tuple[float, float]:
    """Measure the share of the leaf's colour contrast that survives, and the turn of its mean hue in degrees.

    The share is the slope of output on input, for each leaf pixel's Lab a and b less the leaf's mean.
    """
    old, new = (to_lab(photo[mask])[:, 1:].astype(np.float64) @ np.array([1, 1j]) for photo in (before, after))
    turn = abs(np.angle(new.mean() * old.mean().conjugate(), deg=True))
    old, new = old - old.mean(), new - new.mean()
    contrast = np.vdot(old, old).real
    return float(np.vdot(old, new).real / contrast) if contrast > 1e-6 else 1.0, float(turn)
