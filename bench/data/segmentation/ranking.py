"""Where to look for a photo's leaf, and which of the candidate masks it is."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import cv2
import numpy as np

from bench.data.files.images import to_lab
from bench.data.files.masks import bounds, depth_inside
from bench.data.segmentation.candidates import MASK_SIDE, Candidate, iou

CONFIDENT = 0.6  # a mask below this is doubtful, and is not used unless someone accepts it
SURE = 0.87  # SAM's IoU times its stability: most whole leaves reach this, and few parts of one
MIN_AREA = 0.003  # share of the photo

_by_rank = attrgetter("rank")


@dataclass(frozen=True)
class Rated:
    candidate: Candidate
    confidence: float  # from 0 to 1: that this is one whole leaf
    rank: float  # higher for the leaf that is sought


def _ramp(x: np.ndarray | float, zero: float, one: float) -> np.ndarray:
    return np.clip((x - zero) / (one - zero), 0, 1)


def _is_blade(depth: np.ndarray) -> bool:
    """Tell whether a mask is long and thin. Most of such a mask is edge, so SAM is less sure even of a good one."""
    return np.count_nonzero(depth) > 20 * depth.max() ** 2


class Scene:
    """Where a photo is plant-coloured, discoloured and in focus, each from 0 to 1."""

    def __init__(self, photo: np.ndarray) -> None:
        self.lab = to_lab(photo)
        lightness, a, b = cv2.split(self.lab)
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

    def rate(self, candidate: Candidate) -> Rated:
        """Rate a mask as the leaf that the photo is of.

        The photo's subject, large and near the middle, may have any colour and shape. Anything else must look like
        a leaf, by being plant-coloured and convex, or it may be a stone, a finger or the soil between two leaves.
        """
        mask, depth, framed = candidate.mask, depth_inside(candidate.mask), candidate.framed
        off_centre = np.linalg.norm(np.argwhere(mask).mean(0) / MASK_SIDE - 0.5)
        sharpness, symptoms = self.focus[mask & (depth < 2)].mean(), min(0.5, self.discoloured[mask].mean())
        prominence = candidate.area**0.35 * np.exp(-(off_centre**2) / 0.25) * sharpness**0.5

        subject = _ramp(candidate.area, 0.02, 0.06) * _ramp(off_centre + 0.05 * framed, 0.47, 0.33)
        plant = _ramp(self.broad_plant[mask].mean(), 0, 0.65)
        leaflike = plant * min(1, candidate.solidity / 0.94) ** 3
        foreground = _ramp(framed * (1 - candidate.solidity), 0.8, 0.3)  # a background lines the frame, and is hollow
        quality = candidate.quality(0.92) * max(subject, leaflike) * foreground
        # Soil may fill the frame as a red leaf does, but SAM is less sure of it.
        quality **= 1 + 1.5 * (1 - plant) * framed
        rank = quality**2 * candidate.compactness * (0.9 + 0.1 * plant) * prominence * (1 + symptoms)
        broad = Rated(candidate, float(quality**2.5), float(rank))
        if not _is_blade(depth):
            return broad
        # No blade stands out among crossing ones but by its symptoms, so those count for more.
        leaflike = _ramp(self.plant[mask].mean(), 0, 0.65) * min(1, candidate.solidity / 0.8) ** 3
        quality = candidate.quality(0.8) * leaflike * foreground
        blade = Rated(candidate, float(quality**0.7), float(quality * prominence * (1 + 3 * symptoms)))
        return max(broad, blade, key=_by_rank)

    def choose(self, rated: Sequence[Rated], count: int) -> list[Rated]:
        """Choose up to `count` separate leaves. Any after the first has a plant's colour, or that of the first."""
        sure = [x.candidate for x in rated if x.confidence >= CONFIDENT]
        single = [x for x in rated if not any(_is_leaf_within(part, x.candidate) for part in sure)]
        if not (main := distinct(single, 1, overlap=0)):
            return []

        def belongs(x: Rated) -> bool:
            mask = x.candidate.mask
            return self.plant[mask].mean() > 0.5 or self._alike(mask, main[0].candidate.mask)

        return [
            replace(x, confidence=x.confidence / 2) if any(self._may_be_part(x, other) for other in single) else x
            for x in distinct(filter(belongs, single), count, overlap=0.02)
        ]

    def _may_be_part(self, part: Rated, whole: Rated) -> bool:
        """Tell whether `part` may be half a leaf: SAM is unsure of it, and a larger mask of its colour is a rival."""
        inner, outer = part.candidate, whole.candidate
        return (
            inner.quality(1) < SURE
            and whole.rank > 0.6 * part.rank
            and outer.area > 1.4 * inner.area
            and outer.mask[inner.mask].mean() > 0.75
            and self._alike(inner.mask, outer.mask & ~inner.mask)
            and not _is_blade(depth_inside(inner.mask))
        )

    def _alike(self, a: np.ndarray, b: np.ndarray) -> bool:
        """Tell whether two regions have nearly one mean colour."""
        return bool(np.linalg.norm(self.lab[a].mean(0) - self.lab[b].mean(0)) < 10)


def _is_leaf_within(part: Candidate, whole: Candidate) -> bool:
    """Tell whether `whole` joins the leaf `part` to a neighbour or a hand.

    A lobe lies within a mask too, but no edge closes its outline, so SAM is less sure of it than of its leaf.
    """
    share, quality = part.area / whole.area, part.quality(1)
    return (
        0.15 < share < 0.88
        and quality * share**0.05 > SURE
        and quality * part.compactness > whole.quality(1) * whole.compactness + 0.01
        and whole.mask[part.mask].mean() > 0.9
    )


def distinct(rated: Iterable[Rated], count: int, overlap: float) -> list[Rated]:
    """Keep the best masks, without specks, and without any whose IoU with a better one exceeds `overlap`."""
    chosen: list[Rated] = []
    for x in sorted(rated, key=_by_rank, reverse=True):
        overlaps = (iou(x.candidate.mask, other.candidate.mask) > overlap for other in chosen)
        if len(chosen) < count and x.candidate.area > MIN_AREA and not any(overlaps):
            chosen.append(x)
    return chosen


def best_in_box(candidates: Iterable[Candidate], box: np.ndarray) -> Rated | None:
    """Choose the mask for a box, given as its corners (2, 2). The box vouches for a leaf, of any colour and shape."""
    (left, top), (right, bottom) = box * MASK_SIDE
    wanted = np.zeros((MASK_SIDE, MASK_SIDE), bool)
    wanted[int(top) : int(bottom) + 1, int(left) : int(right) + 1] = True

    def rate(candidate: Candidate) -> Rated:
        extent = np.zeros_like(wanted)
        extent[bounds(candidate.mask)] = True
        fit, quality = iou(extent, wanted), candidate.quality(0.8)
        rank = candidate.quality(1) * min(fit, 0.7) ** 0.5  # boxes are often loose, so a closer fit is no better
        return Rated(candidate, float(quality * _ramp(fit, 0.1, 0.4)), rank)

    return max(map(rate, candidates), key=_by_rank, default=None)
