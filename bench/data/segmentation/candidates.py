"""SAM's candidate masks, cleaned and measured."""

from dataclasses import dataclass

import cv2
import numpy as np

MASK_SIDE = 128
MAX_AREA = 0.95  # share of the photo


@dataclass(frozen=True, kw_only=True)
class Candidate:
    logits: np.ndarray  # (MASK_SIDE, MASK_SIDE), above 0 on the leaf
    mask: np.ndarray
    area: float  # share of the photo
    expected_iou: float  # SAM's own estimate, times the IoU of its mask with the cleaned one
    stability: float  # the IoU of the masks at a higher and a lower threshold
    solidity: float  # share of its convex hull
    framed: float  # how much of the photo's frame it runs along, in sides, from 0 to 4

    @property
    def compactness(self) -> float:
        """Rate the shape, up to 1. The rating is mild, since a leaf may be lobed or cut off by the frame."""
        return self.solidity**0.3 * (1 - 0.04 * self.framed)

    def quality(self, stable: float) -> float:
        """Rate how sure SAM is of the outline, up to 1. A stability of `stable` is as good as any."""
        return self.expected_iou * min(1, self.stability / stable)


def clean(logits: np.ndarray, expected_iou: float) -> Candidate | None:
    """Keep the mask's largest component, with its holes filled, since a lesion is part of its leaf."""
    logits = cv2.GaussianBlur(logits, (3, 3), 0.6)
    raw = logits > 0
    contours, _ = cv2.findContours(raw.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return None
    contour = max(contours, key=cv2.contourArea)
    mask, hull = (cv2.fillPoly(np.zeros(raw.shape, np.uint8), [x], 1) for x in (contour, cv2.convexHull(contour)))
    if mask.mean() > MAX_AREA:
        return None
    inner, near = cv2.erode(mask, np.ones((3, 3))) > 0, cv2.dilate(mask, np.ones((3, 3))) > 0
    return Candidate(
        logits=np.where(inner, np.maximum(logits, 4), np.where(near, logits, np.minimum(logits, -4))),
        mask=mask > 0,
        area=mask.mean(),
        expected_iou=float(expected_iou) * iou(mask, raw),
        stability=iou(logits > 1, logits > -1),
        solidity=iou(mask, hull),
        framed=mask[[2, -3]].mean(1).sum() + mask[:, [2, -3]].mean(0).sum(),  # SAM often leaves a thin rim
    )


def iou(a: np.ndarray, b: np.ndarray) -> float:
    return np.count_nonzero(a & b) / np.count_nonzero(a | b)
