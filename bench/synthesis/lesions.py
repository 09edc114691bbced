"""Outlines the lesions on a diseased leaf, and lifts them with their halos off its light and its veins."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.ndimage import find_objects

from bench.data.files.images import resize
from bench.data.files.masks import bounds
from bench.data.specimen import Specimen
from bench.synthesis.colours import LeafColours

HALO = 0.25  # symptom strength at which a halo begins; a core begins at 1
MIN_EVIDENCE = 0.6  # on average over a lesion
BROWN, BLACK = 0.8, -0.25  # `LeafColours.browning` and `lightness` of dead or dying tissue
SHAM_OPACITY = 0.6  # any more, and a vein or a shadow that is moved looks like a lesion
MAX_LESION = 0.2  # share of the leaf; a larger region is no longer a lesion that could stand elsewhere


@dataclass(frozen=True)
class Lesions:
    """A leaf's lesions. A patch is float32 (h, w, 4): opacity, then log lightness ratio, a and b, times opacity."""

    patches: list[np.ndarray]
    region: np.ndarray  # bool, over the leaf's bounding box, at the patches' resolution
    unit: float  # the square root of the leaf's area, in the patches' pixels
    axis: float | None  # see `long_axis`
    green: np.ndarray  # the Lab colour of the sound tissue
    outlined: bool = False  # by the user
    prominence: float = 0.0  # how far their evidence is above the leaf's median; infinite if there is none to go by
    are_necrotic: bool = False  # yellow, brown or black, unlike a pale coating or the shadows of a crinkle

    @property
    def share(self) -> float:
        """Of the leaf, that they cover."""
        return float(np.count_nonzero(self.region) / self.unit**2)

    def none(self) -> "Lesions":
        return replace(self, patches=[], region=np.zeros_like(self.region))

    def mask(self, leaf: Specimen) -> np.ndarray:
        """Mark the lesions in the whole photo of the leaf that they were found on."""
        box, mask = bounds(leaf.mask), np.zeros_like(leaf.mask)
        mask[box] = resize(self.region, *mask[box].shape) & leaf.mask[box]
        return mask


def long_axis(mask: np.ndarray) -> float | None:
    """Return the direction of a blade, in degrees. A broad leaf has none that its lesions follow."""
    m = cv2.moments(mask.view(np.uint8), binaryImage=True)
    spread, stretch = m["mu20"] + m["mu02"], complex(m["mu20"] - m["mu02"], 2 * m["mu11"])
    return float(np.angle(stretch, deg=True) / 2) if abs(stretch) > 0.8 * spread else None


def smooth_step(x: np.ndarray, low: float, high: float) -> np.ndarray:
    t = ((x - low) / (high - low)).clip(0, 1)
    return t * t * (3 - 2 * t)


def find_lesions(leaf: LeafColours, strength: np.ndarray, outlined: np.ndarray | None = None) -> Lesions:
    """Take the regions where `strength` is above 1, or else those that the user has `outlined`."""
    cores, sheets = _sort_regions((strength > 1) & leaf.inside, leaf) if outlined is None else (outlined, outlined)
    patches = _lift(leaf, strength, cores) if cores.any() else []
    region = cores | sheets
    found = Lesions(patches, region, leaf.unit, long_axis(leaf.inside), leaf.green, outlined is not None)
    if not region.any():
        return found
    necrotic = bool(np.median(leaf.browning[region]) >= BROWN or np.median(leaf.lightness[region]) <= BLACK)
    if leaf.evidence is None:
        return replace(found, prominence=np.inf, are_necrotic=necrotic)
    prominence = float(leaf.evidence[region].mean() - np.median(leaf.evidence[leaf.inside]))
    return replace(found, prominence=prominence, are_necrotic=necrotic)


def sham_lesions(healthy: LeafColours, like: Lesions) -> Lesions:
    """Lift sound tissue in the shapes of real lesions, so that a healthy leaf can go through the same graft."""
    cores = resize(like.region, *healthy.inside.shape) & healthy.sound
    patches = [SHAM_OPACITY * x for x in _lift(healthy, np.ones(cores.shape, np.float32), cores)] if cores.any() else []
    return Lesions(patches, np.zeros((1, 1), bool), healthy.unit, long_axis(healthy.inside), healthy.green)


def _sort_regions(discoloured: np.ndarray, leaf: LeafColours) -> tuple[np.ndarray, np.ndarray]:
    """Return lesions, and sheets too large to be one. Specks, veins, and a folded or soiled edge are neither."""
    unit, inside = leaf.unit, leaf.inside
    count, parts, stats, _ = cv2.connectedComponentsWithStats(discoloured.view(np.uint8))
    areas, rim = np.maximum(1, stats[:, cv2.CC_STAT_AREA]), inside & ~_eroded(inside, max(1, round(unit / 100)))
    on_rim = np.bincount(parts[rim], minlength=count) / areas
    length = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    is_vein = (length**2 > 14 * areas) & (areas < length * max(2.5, unit / 70))
    kept = (np.arange(count) > 0) & (areas >= max(2, (unit / 130) ** 2)) & (on_rim < 0.2) & ~is_vein
    if leaf.evidence is not None:
        kept &= np.bincount(parts[discoloured], leaf.evidence[discoloured], count) / areas > MIN_EVIDENCE
    large = areas > MAX_LESION * unit**2
    return (kept & ~large)[parts], (kept & large)[parts]


def _eroded(mask: np.ndarray, pixels: int) -> np.ndarray:
    window = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return cv2.erode(mask.view(np.uint8), window, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0


def _lift(leaf: LeafColours, strength: np.ndarray, cores: np.ndarray) -> list[np.ndarray]:
    """Cut out a patch for each lesion. A halo pixel goes with the nearest one, and fades with its distance from it."""
    unit = leaf.unit
    distance, owner = cv2.distanceTransformWithLabels((~cores).view(np.uint8), cv2.DIST_L2, 5)
    reach = (0.6 * np.sqrt(np.bincount(owner[cores], minlength=owner.max() + 1)) + unit / 70).clip(2, max(2, unit / 14))
    opacity = smooth_step(strength, HALO, 1) * (1 - smooth_step(distance / reach[owner], 0.4, 1.0))
    closed = cv2.morphologyEx(cores.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
    opacity = np.maximum(opacity, closed) * leaf.inside
    layers = np.dstack([np.ones_like(opacity), leaf.lightness, leaf.lab[..., 1:]]).astype(np.float32)
    patches = []
    for number, box in enumerate(find_objects(np.where(opacity > 0.02, owner, 0)), 1):
        if box:
            own = cv2.GaussianBlur((owner[box] == number).astype(np.float32), (0, 0), max(0.7, unit / 250))
            patch = layers[box] * (opacity[box] * smooth_step(own, 0.3, 0.9)).astype(np.float32)[..., None]
            patches.append(np.pad(patch, ((1, 1), (1, 1), (0, 0))))
    return patches
