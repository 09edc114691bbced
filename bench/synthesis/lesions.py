"""Finds the lesions on a diseased leaf, with their halos, and lifts them off its light and its veins."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from bench.data.files.images import fit, resize, to_lab
from bench.data.files.masks import bounds
from bench.synthesis.warp import core

MAX_SIDE = 768  # of the leaf, while its lesions are sought
CORE_TURN = (8.0, 16.0)  # degrees of hue from the leaf's green towards red; the lower for a clean, even leaf
HALO_SHARE = 0.25  # of that turn, where a halo begins
GREEN_HUE = 104.0  # a leaf whose greenest half is yellower than this is discoloured as a whole
MOTTLED_SHARE = 0.12  # of the leaf: so many patches of a paler green, with no dead tissue, are a mosaic
MAX_LESION = 0.2  # share of the leaf; a larger patch is no longer a lesion that could stand elsewhere


@dataclass(frozen=True)
class Lesions:
    """A donor's lesions. A patch is float32 (h, w, 4): opacity, then log lightness ratio, a and b, times opacity."""

    patches: list[np.ndarray]
    mask: np.ndarray  # where they are on the donor's photo
    unit: float  # the square root of the leaf's area, in the patches' pixels
    share: float  # of its photo, that the leaf fills
    axis: float | None  # see `long_axis`
    green: np.ndarray  # the Lab colour of the sound tissue
    diffuse: bool  # the disease colours the whole leaf, so grafting lesions would miss it


def long_axis(mask: np.ndarray) -> float | None:
    """The direction of a blade, in degrees. A broad leaf has none that its lesions follow."""
    m = cv2.moments(mask.view(np.uint8), binaryImage=True)
    spread, stretch = m["mu20"] + m["mu02"], complex(m["mu20"] - m["mu02"], 2 * m["mu11"])
    return float(np.angle(stretch, deg=True) / 2) if abs(stretch) > 0.8 * spread else None


def smooth_step(x: np.ndarray, low: float, high: float) -> np.ndarray:
    t = ((x - low) / (high - low)).clip(0, 1)
    return t * t * (3 - 2 * t)


def _local_mean(values: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """Of (H, W, 3), over the weighted pixels nearby, or over all of them where none is near."""
    weighted = np.dstack([values * weight[..., None], weight]).astype(np.float32)
    step = max(1, int(sigma / 2))
    small = resize(weighted, max(1, len(weight) // step), max(1, weight.shape[1] // step))
    small = cv2.GaussianBlur(small, (0, 0), sigma / step) + 1e-3 * small.mean((0, 1))
    return cv2.resize(small[..., :3] / (small[..., 3:] + 1e-12), weight.shape[::-1])


def _turn(lab: np.ndarray, green: np.ndarray) -> np.ndarray:
    """Degrees of hue from `green` towards yellow and red. Shadow and glare change chroma and lightness, not this."""
    chroma = np.hypot(green[..., 1], green[..., 2]) + 1e-3
    along = (lab[..., 1] * green[..., 1] + lab[..., 2] * green[..., 2]) / chroma
    across = (lab[..., 1] * green[..., 2] - lab[..., 2] * green[..., 1]) / chroma
    return np.degrees(np.arctan2(across, along.clip(-3) + 6))  # near grey, hue is noise


def find_lesions(photo: np.ndarray, mask: np.ndarray) -> Lesions:
    box = bounds(mask)
    inside = fit(core(mask)[box], MAX_SIDE)
    inside = inside if inside.any() else np.ones_like(inside)
    lab, unit = to_lab(fit(photo[box], MAX_SIDE)), float(np.sqrt(np.count_nonzero(inside)))

    greenness = np.where((hue := _hue(lab)) < 200, hue, 0)
    green = np.median(lab[inside & (greenness >= np.median(greenness[inside]))], 0)
    turn = _turn(lab, green)
    sound = inside & (turn <= max(CORE_TURN[0], np.percentile(turn[inside], 40)))
    tissue = _local_mean(lab, sound, unit / 12)
    turn = cv2.GaussianBlur(_turn(lab, tissue), (0, 0), max(0.5, unit / 400)) * inside
    turn /= np.clip(7 * np.median(np.abs(turn[sound])), *CORE_TURN)  # a lesion's core is now above 1

    cores, sheets = _sort_regions(turn > 1, inside, unit)
    found = np.zeros_like(mask)
    found[box] = resize(cores | sheets, *mask[box].shape) & mask[box]
    patches = _lift(lab, tissue, turn, cores, inside, unit) if cores.any() else []
    mottled = cores.sum() > MOTTLED_SHARE * unit**2 and np.percentile(hue[cores], 5) > GREEN_HUE
    diffuse = not patches or sheets.any() or mottled or _hue(green) < GREEN_HUE
    return Lesions(patches, found, unit, np.count_nonzero(mask) / mask.size, long_axis(inside), green, bool(diffuse))


def _hue(lab: np.ndarray) -> np.ndarray:
    return np.degrees(np.arctan2(lab[..., 2], lab[..., 1])) % 360


def _sort_regions(discoloured: np.ndarray, inside: np.ndarray, unit: float) -> tuple[np.ndarray, np.ndarray]:
    """Lesions, and sheets too large to be one. Specks, veins, and soil or fingers at the edge are neither."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats(discoloured.view(np.uint8))
    areas, rim = np.maximum(1, stats[:, cv2.CC_STAT_AREA]), inside & ~_eroded(inside, max(1, round(unit / 100)))
    on_rim = np.bincount(parts[rim], minlength=count) / areas
    length = np.hypot(stats[:, cv2.CC_STAT_WIDTH], stats[:, cv2.CC_STAT_HEIGHT])
    is_vein = (length**2 > 14 * areas) & (areas < length * max(2.5, unit / 70))
    kept = (np.arange(count) > 0) & (areas >= max(2, (unit / 130) ** 2)) & (on_rim < 0.2) & ~is_vein
    large = areas > MAX_LESION * unit**2
    return (kept & ~large)[parts], (kept & large)[parts]


def _eroded(mask: np.ndarray, pixels: int) -> np.ndarray:
    window = np.ones((2 * pixels + 1,) * 2, np.uint8)
    return cv2.erode(mask.view(np.uint8), window, borderType=cv2.BORDER_CONSTANT, borderValue=0) > 0


def _lift(
    lab: np.ndarray, tissue: np.ndarray, turn: np.ndarray, cores: np.ndarray, inside: np.ndarray, unit: float
) -> list[np.ndarray]:
    """One patch a lesion. A halo pixel goes with the nearest one, and fades with its distance from it."""
    distance, owner = cv2.distanceTransformWithLabels((~cores).view(np.uint8), cv2.DIST_L2, 5)
    reach = (0.6 * np.sqrt(np.bincount(owner[cores], minlength=owner.max() + 1)) + unit / 70).clip(2, unit / 14)
    opacity = smooth_step(turn, HALO_SHARE, 1) * (1 - smooth_step(distance / reach[owner], 0.4, 1.0))
    opacity = np.maximum(opacity, cv2.morphologyEx(cores.view(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))) * inside
    lightness = np.log((lab[..., 0] + 16) / (tissue[..., 0] + 16))
    layers = np.dstack([np.ones_like(opacity), lightness, lab[..., 1:]]).astype(np.float32)
    patches = []
    for number, box in enumerate(find_objects(np.where(opacity > 0.02, owner, 0)), 1):
        if box:
            own = cv2.GaussianBlur((owner[box] == number).astype(np.float32), (0, 0), max(0.7, unit / 250))
            patch = layers[box] * (opacity[box] * smooth_step(own, 0.3, 0.9)).astype(np.float32)[..., None]
            patches.append(np.pad(patch, ((1, 1), (1, 1), (0, 0))))
    return patches
