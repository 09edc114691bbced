"""Finishes a pasted leaf: harmonizes it, measures what that did to its symptoms, and blends it in."""

import cv2
import numpy as np

from bench.data.files.images import fit, subsample, to_bytes
from bench.data.files.masks import bounds
from bench.metrics.pixel import symptoms_kept
from bench.synthesis.edges import core, feather
from bench.synthesis.synthesizer import SyntheticImage
from bench.training.predict import Predictor

MIN_SYMPTOMS = 0.7
MAX_HUE_SHIFT = 15.0  # degrees
MEASURED_SIDE = 96  # of the leaf, while its symptoms are measured
EXPOSURE, WARMTH, GAMMA = 0.07, 0.025, 0.06  # standard deviations of the random light, as logs of factors on sRGB


def blend(
    leaf: np.ndarray,
    mask: np.ndarray,
    lesion_mask: np.ndarray,
    background: np.ndarray,
    harmonizer: Predictor | None,
    rng: np.random.Generator | None,
) -> SyntheticImage:
    """Put the pixels of `leaf` under `mask` into `background`, which is changed. `rng` varies the leaf's light."""
    box, pasted = bounds(mask), cv2.copyTo(leaf, mask.view(np.uint8), background.copy())
    harmonized = harmonizer(pasted, mask) if harmonizer else pasted
    stride = max(mask[box].shape) // (3 * MEASURED_SIDE)
    before, after, small = (fit(subsample(x[box], stride), MEASURED_SIDE) for x in (pasted, harmonized, mask))
    kept, turn = symptoms_kept(before, after, core(small) if small.any() else ~small)
    if rng:
        cv2.LUT(harmonized[box], _random_light(rng), harmonized[box])
    share = float(np.count_nonzero(lesion_mask) / np.count_nonzero(mask))
    measures = {"symptoms": kept, "hue_shift": turn, "lesion_share": share}
    survived = kept >= MIN_SYMPTOMS and turn <= MAX_HUE_SHIFT
    return SyntheticImage(
        feather(harmonized, background, mask), mask, lesion_mask, survived=survived, measures=measures
    )


def _random_light(rng: np.random.Generator) -> np.ndarray:
    """Sample a look-up table, (256, 1, 3), whose tone curve pivots on mid grey."""
    exposure, warmth, gamma = rng.normal(0, [EXPOSURE, WARMTH, GAMMA])
    curve = 128 * (np.arange(256) / 128) ** np.exp(gamma)
    return to_bytes(curve[:, None, None] * np.exp(exposure + warmth * np.array([1, 0, -1])))
