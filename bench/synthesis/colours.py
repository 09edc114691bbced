"""Which colours are symptoms. A pixel's colour is taken relative to the sound tissue around it, so light cancels."""

from collections.abc import Iterable
from functools import cached_property

import cv2
import numpy as np
from scipy.ndimage import distance_transform_edt, gaussian_filter

from bench.data.files.images import resize, to_lab
from bench.data.specimen import Specimen
from bench.synthesis.edges import core

CORE_TURN = (8.0, 16.0)  # degrees of hue from the leaf's green towards red; the lower for a clean, even leaf
BINS = 24
RANGES = np.array([[-0.8, 0.8], [-0.6, 1.8], [-0.6, 1.4]], np.float32)  # of the histogram's three axes
CORE_RATIO = 10.0  # a colour so much commoner in diseased patches than in sound ones is a lesion's core
SOUND, DISEASED = 0.5, 1.2  # evidence below and above which a patch is taken as such


class LeafColours:
    """A leaf that is cropped to its bounding box, with its `evidence` enlarged to every pixel."""

    def __init__(self, leaf: Specimen, evidence: np.ndarray | None = None) -> None:
        self.lab, self.inside = to_lab(leaf.photo), core(np.pad(leaf.mask, 1))[1:-1, 1:-1].copy()
        self.inside = self.inside if self.inside.any() else leaf.mask
        self.unit = float(np.sqrt(np.count_nonzero(self.inside)))
        self.evidence = None if evidence is None else _enlarged(evidence, leaf.mask.shape)

        likely = self.inside
        if self.evidence is not None:
            likely = likely & (self.evidence <= max(SOUND, np.percentile(self.evidence[likely], 40)))
        greenness = np.where((hues := hue(self.lab)) < 200, hues, 0)
        self.green = np.median(self.lab[likely & (greenness >= np.median(greenness[likely]))], 0)
        turn = _turn(*_against(self.lab, self.green))
        self.sound = likely & (turn <= max(CORE_TURN[0], np.percentile(turn[likely], 40)))
        self.tissue = _local_mean(self.lab, self.sound, self.unit / 12)

    @cached_property
    def lightness(self) -> np.ndarray:
        """The log of each pixel's lightness over its tissue's."""
        return np.log((self.lab[..., 0] + 16) / (self.tissue[..., 0] + 16))

    @cached_property
    def browning(self) -> np.ndarray:
        """The turn of hue towards yellow and red, which any disease may cause. A lesion's core is above 1."""
        turn = self._blurred(_turn(*_against(self.lab, self.tissue)))
        return turn / np.clip(7 * np.median(np.abs(turn[self.sound])), *CORE_TURN)

    @cached_property
    def bins(self) -> np.ndarray:
        """Each pixel's cell in a histogram of lightness, and of chroma along and across its tissue's."""
        chroma = np.hypot(self.tissue[..., 1], self.tissue[..., 2]) + 6
        along, across = _against(self.lab, self.tissue)
        relative = self._blurred(np.dstack([self.lightness, (along + 6) / chroma, across / chroma]))
        cells = ((relative - RANGES[:, 0]) * (BINS / np.ptp(RANGES, 1))).clip(0, BINS - 1).astype(np.int32)
        return cells @ np.array([BINS**2, BINS, 1], np.int32)

    def _blurred(self, x: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(x, (0, 0), max(0.5, self.unit / 400))


class SymptomColours:
    """Learns one disease's colours, be they white, black or faint, from a histogram of its patches over sound ones.

    Veins, shadows and glare are as common on sound tissue, so they cancel.
    """

    def __init__(self, diseased: Iterable[LeafColours], healthy: Iterable[LeafColours]) -> None:
        symptomatic, sound = np.zeros((2, BINS**3))
        for leaf in healthy:
            sound += _histogram(leaf, leaf.inside)
        for leaf in diseased:
            if leaf.evidence is not None:
                symptomatic += _histogram(leaf, leaf.inside & (leaf.evidence > DISEASED))
                sound += _histogram(leaf, leaf.inside & (leaf.evidence < SOUND))
        symptomatic, sound = (
            gaussian_filter(x.reshape((BINS,) * 3) / (x.sum() + 1e-9), 0.7, mode="nearest").ravel()
            for x in (symptomatic, sound)
        )
        self.table = (np.log((symptomatic + 1e-7) / (sound + 1e-6)) / np.log(CORE_RATIO)).astype(np.float32)

    def strength(self, leaf: LeafColours) -> np.ndarray:
        """Rate each pixel as a symptom. A lesion's core is above 1."""
        strength = cv2.GaussianBlur(self.table[leaf.bins].clip(0, 2), (0, 0), max(0.6, leaf.unit / 250))
        return strength if leaf.evidence is None else strength * (1.2 * leaf.evidence).clip(1, 2)


def _histogram(leaf: LeafColours, where: np.ndarray) -> np.ndarray:
    return np.bincount(leaf.bins[where], minlength=BINS**3) / leaf.unit**2


def hue(lab: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(lab[..., 2], lab[..., 1])) % 360


def _against(lab: np.ndarray, green: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split chroma into its part along `green`'s hue, and its part across that, towards yellow and red."""
    chroma = np.hypot(green[..., 1], green[..., 2]) + 1e-3
    along = (lab[..., 1] * green[..., 1] + lab[..., 2] * green[..., 2]) / chroma
    return along, (lab[..., 1] * green[..., 2] - lab[..., 2] * green[..., 1]) / chroma


def _turn(along: np.ndarray, across: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(across, along.clip(-3) + 6))  # near grey, hue is noise


def _enlarged(evidence: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Resize to the leaf's pixels. A patch on the leaf's edge takes the evidence of the nearest one inside."""
    nearest = distance_transform_edt(np.isnan(evidence), return_distances=False, return_indices=True)
    return cv2.resize(evidence[tuple(nearest)].astype(np.float32), shape[::-1])


def _local_mean(values: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """Average (H, W, 3) over the weighted pixels nearby, or over all of them where none is near."""
    weighted = np.dstack([values * weight[..., None], weight]).astype(np.float32)
    step = max(1, int(sigma / 2))
    small = resize(weighted, max(1, len(weight) // step), max(1, weight.shape[1] // step))
    small = cv2.GaussianBlur(small, (0, 0), sigma / step) + 1e-3 * small.mean((0, 1))
    return cv2.resize(small[..., :3] / (small[..., 3:] + 1e-12), weight.shape[::-1])
