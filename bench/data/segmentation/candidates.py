"""Where to look for a photo's leaf, and how much a candidate mask is like one."""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from bench.data.files.images import to_lab
from bench.data.files.masks import depth_inside

MASK_SIDE = 128
CONFIDENT = 0.6  # a mask below this is doubtful, and is not used unless someone accepts it
MIN_AREA, MAX_AREA = 0.003, 0.9  # shares of the photo


@dataclass(frozen=True)
class Candidate:
    logits: np.ndarray  # (MASK_SIDE, MASK_SIDE), above 0 on the leaf
    confidence: float  # from 0 to 1: that this is one whole leaf
    rank: float  # higher for the leaf that the photo is of


def distinct(candidates: Iterable[Candidate | None], count: int, overlap: float) -> list[Candidate]:
    """Keep the best candidates, without any whose IoU with a better one exceeds `overlap`."""
    chosen: list[Candidate] = []
    for candidate in sorted(filter(None, candidates), key=lambda x: -x.rank):
        mask, others = candidate.logits > 0, (x.logits > 0 for x in chosen)
        if len(chosen) < count and all((mask & x).sum() <= (overlap + 0.02) * (mask | x).sum() for x in others):
            chosen.append(candidate)
    return chosen


def _second_notch(contour: np.ndarray) -> float:
    """Measure the second deepest notch, relative to the outline. A thumb makes one; two joined leaves make two."""
    hull = cv2.convexHull(contour)
    depths = np.array([cv2.pointPolygonTest(hull, point, True) for point in contour[:, 0].astype(float).tolist()])
    notches = np.split(depths, np.flatnonzero(depths < 0.5))
    deepest = sorted(notch.max(initial=0) for notch in [np.append(notches[0], notches[-1]), *notches[1:-1]])
    return float([0, *deepest][-2] / np.sqrt(cv2.contourArea(hull) + 1))


def _ramp(x: np.ndarray, zero: float, one: float) -> np.ndarray:
    return ((x - zero) / (one - zero)).clip(0, 1)


class Scene:
    """Where a photo is plant-coloured, discoloured and in focus, each from 0 to 1."""

    def __init__(self, photo: np.ndarray) -> None:
        lightness, a, b = cv2.split(to_lab(photo))
        hue, chroma = np.degrees(np.arctan2(b, a)) % 360, np.hypot(a, b)
        green = _ramp(hue, 72, 88) * _ramp(hue, 215, 195) * _ramp(chroma, 2, 8)
        usual_hue = np.median(hue[green > 0.5]) if (green > 0.5).any() else 120
        # Yellowed and orange tissue is more vivid than the soil and skin that share its hue.
        self.discoloured = _ramp(hue, 55, 65) * _ramp(hue, usual_hue - 18, usual_hue - 32) * _ramp(chroma, 20, 32)
        self.plant = np.maximum(green, self.discoloured)
        # A blade may turn orange, but a broad orange patch is sunlit soil.
        self.broad_plant = self.plant * _ramp(hue, 78, 88)
        edges = cv2.dilate(np.abs(cv2.Laplacian(lightness, cv2.CV_32F)), np.ones((3, 3)))
        self.focus = _ramp(edges, 0, np.percentile(edges, 90) + 1)

    def prompts(self, count: int) -> np.ndarray:
        """Choose points (x, y), spread out from the centre: `count` on green, and half as many on symptoms."""
        y, x = (np.mgrid[:MASK_SIDE, :MASK_SIDE] + 0.5) / MASK_SIDE
        central, points = np.exp(-((x - 0.5) ** 2 + (y - 0.5) ** 2) / 0.3), []
        for wanted, sigma, number in (self.plant, 2.0, count), (self.discoloured, 0.8, count // 2):
            appeal = (cv2.GaussianBlur(wanted, (0, 0), sigma) + 0.1) * central
            for _ in range(number):
                best = np.unravel_index(appeal.argmax(), appeal.shape)
                points.append((x[best], y[best]))
                appeal = appeal * (1 - np.exp(-((x - x[best]) ** 2 + (y - y[best]) ** 2) / 0.02))
        return np.array(points)

    def score(self, logits: np.ndarray, expected_iou: float) -> Candidate | None:
        """Score the mask's largest component, with its holes filled, since a lesion is part of its leaf."""
        logits = cv2.GaussianBlur(logits, (3, 3), 0.6)
        raw = logits > 0
        contours, _ = cv2.findContours(raw.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
        if not contours:
            return None
        contour = max(contours, key=cv2.contourArea)
        mask, hull = (
            cv2.fillPoly(np.zeros(raw.shape, np.uint8), [x], 1) > 0 for x in (contour, cv2.convexHull(contour))
        )
        if not MIN_AREA < mask.mean() < MAX_AREA:
            return None
        depth = depth_inside(mask)
        is_blade = np.count_nonzero(mask) > 20 * depth.max() ** 2  # it may curve, and most of it is edge
        leeway = 0.8 if is_blade else 0.94
        stability = np.count_nonzero(logits > 1) / np.count_nonzero(logits > -1)
        solidity = np.count_nonzero(mask) / np.count_nonzero(hull)
        whole = np.count_nonzero(mask & raw) / np.count_nonzero(mask | raw)
        framed = sum(edge.mean() for edge in (mask[0], mask[-1], mask[:, 0], mask[:, -1]))
        colour = (self.plant if is_blade else self.broad_plant)[mask].mean() / 0.65
        single = 1 if is_blade else 1.3 - 5 * _second_notch(contour)
        factors = stability / leeway, (solidity / leeway) ** 3, whole, colour, max(0.4, single), 2.2 - framed
        quality = expected_iou * np.clip(factors, 0, 1).prod()

        rows, columns = np.nonzero(mask)
        off_centre = np.hypot(rows.mean() / MASK_SIDE - 0.5, columns.mean() / MASK_SIDE - 0.5)
        prominence = (
            mask.mean() ** 0.35 * np.exp(-(off_centre**2) / 0.25) * self.focus[mask & (depth < 2)].mean() ** 0.5
        )
        prominence *= 1 + (3 if is_blade else 1) * min(0.5, self.discoloured[mask].mean())
        near = cv2.dilate(mask.view(np.uint8), np.ones((3, 3))) > 0
        cleaned = np.where(depth > 1.5, np.maximum(logits, 4), np.where(near, logits, np.minimum(logits, -4)))
        # SAM expects an IoU of 0.95 of a good broad leaf, and far less of a good blade. This puts both on one scale.
        return Candidate(cleaned, float(quality ** (0.7 if is_blade else 2.5)), float(quality * prominence))
