"""A donor's leaf in its own outline, in place of the host's: for diseases that curl or crinkle a leaf."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from bench.data.files.images import fit, resize, subsample
from bench.data.files.masks import bounds
from bench.data.specimen import Specimen
from bench.seeds import pick
from bench.synthesis.blend import blend
from bench.synthesis.edges import EDGE_SIDE, core, grown
from bench.synthesis.leaves import Donor
from bench.synthesis.silhouette import Silhouette, in_frame, nearest_inside, working_copy
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage
from bench.synthesis.warp import interpolation

POSES = 48  # tried for each image
ZOOM = (0.8, 1.6)  # on the share of the frame's width that the donor had in its own photo
MAX_CUT = 0.04  # share of the outline that may show where the donor's own frame cut it off
PIECES = 8  # of background, at most, that fill what mirroring cannot
SHIFTS = np.array(
    sorted(product(np.linspace(-0.75, 0.75, 11), repeat=2), key=lambda x: np.hypot(*x))
)  # shares of the frame
RIM = 4.0  # edge widths around the host's leaf that are replaced with it


@dataclass(frozen=True)
class Pose:
    """Maps a point z of the donor's silhouette to factor × z + shift in the host's, with z conjugated if `mirror`."""

    factor: complex
    shift: complex
    mirror: bool
    cut: float = 0.0  # see `MAX_CUT`


class LeafCutout(Synthesizer):
    name, mode = "leaf-cutout", "cutout"
    makes_controls = True

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        donor, target = pick(donors, rng), Silhouette.of(host.mask)
        pose = _best_pose(donor.silhouette, target, rng)
        leaf, mask, lesion_mask = _moved(donor, pose, host, target)
        if not mask.any():
            return SyntheticImage(host.photo, host.mask, mask, LeafCutout.mode, False, donor=donor.source)
        image = blend(leaf, mask, lesion_mask, _without_leaf(host, mask), self.network, rng)
        return replace(image, mode=LeafCutout.mode, donor=donor.source, survived=image.survived and pose.cut <= MAX_CUT)


class CopyPaste(Synthesizer):
    """The plain baseline: the cut-out leaf, turned and scaled at random, over the host's inpainted leaf."""

    name = "copy-paste"
    uses_network, makes_controls = False, True

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        donor, target = pick(donors, rng), Silhouette.of(host.mask)
        source = donor.silhouette
        factor = np.sqrt(target.area / source.area) * rng.uniform(0.85, 1.15) * np.exp(2j * np.pi * rng.random())
        pose = Pose(factor, target.outline.mean() - factor * source.outline.mean(), False)
        leaf, mask, lesion_mask = _moved(donor, pose, host, target)
        hole, small = grown(host.mask), fit(host.photo, 64)
        filled = cv2.inpaint(small, grown(resize(hole, *small.shape[:2])).view(np.uint8), 3, cv2.INPAINT_TELEA)
        photo = cv2.copyTo(resize(filled, *hole.shape), hole.view(np.uint8), host.photo.copy())
        photo = cv2.copyTo(leaf, mask.view(np.uint8), photo)
        return SyntheticImage(
            photo, mask if mask.any() else hole, lesion_mask, survived=bool(mask.any()), donor=donor.source
        )


def _best_pose(donor: Silhouette, host: Silhouette, rng: np.random.Generator) -> Pose:
    """Of random poses, take the one that covers the host's leaf, stays in the frame, and hides any cut edge."""
    mirror = bool(rng.integers(2))
    outline, frame = donor.outline, _centre(donor.mask)
    if mirror:
        outline, frame = outline.conjugate(), frame.conjugate()
    natural = np.sqrt(host.mask.size / donor.mask.size)
    covering = np.sqrt(host.area / donor.area) * rng.uniform(0.95, 1.25)
    factors = np.clip(covering, *np.multiply(ZOOM, natural)) * np.exp(2j * np.pi * rng.random(POSES))
    noise = rng.normal(0, 0.03 * max(host.mask.shape), (POSES, 2)) @ np.array([1, 1j])
    shifts = host.outline.mean() + noise - factors * outline.mean()
    if donor.cut.any():  # a quarter turn of the whole photo, slightly enlarged, keeps its cut edges out of sight
        some = slice(POSES // 2)
        turns = np.exp(1j * (np.pi / 2 * rng.integers(4, size=POSES) + rng.normal(0, 0.04, POSES)))
        factors[some] = (max(host.mask.shape) / min(donor.mask.shape) * rng.uniform(1.03, 1.2, POSES) * turns)[some]
        shifts[some] = _centre(host.mask) + noise[some] / 2 - factors[some] * frame

    visible = in_frame(factors[:, None] * outline + shifts[:, None], host.mask.shape, 1)
    cut, lost = (visible & donor.cut).mean(1), (~visible & ~donor.cut).mean(1)
    probes = host.outline.mean() + np.outer([0.95, 0.7], host.outline[::2] - host.outline.mean()).ravel()
    back = (probes - shifts[:, None]) / factors[:, None]
    back = back.conjugate() if mirror else back
    rows, columns = (
        np.rint(x).astype(int).clip(0, n - 1) for x, n in zip((back.imag, back.real), donor.mask.shape, strict=True)
    )
    uncovered = 1 - (donor.mask[rows, columns] & in_frame(back, donor.mask.shape)).mean(1)
    best = np.argmin(8 * cut + lost + uncovered)
    return Pose(factors[best], shifts[best], mirror, float(cut[best]))


def _centre(picture: np.ndarray) -> complex:
    return complex(picture.shape[1] - 1, picture.shape[0] - 1) / 2


def _moved(donor: Donor, pose: Pose, host: Specimen, target: Silhouette) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the donor's photo, leaf mask and lesion mask in the host's frame."""
    leaf, a, sign = donor.read(), pose.factor, -1 if pose.mirror else 1
    between = np.array([[a.real, -sign * a.imag, pose.shift.real], [a.imag, sign * a.real, pose.shift.imag], [0, 0, 1]])
    matrix = _scaling(target.mask, host.mask) @ between @ _scaling(leaf.mask, donor.silhouette.mask)
    frame = subsample(host.mask, max(host.mask.shape) // (2 * EDGE_SIDE))

    def warp_mask(mask: np.ndarray, to_leaf: np.ndarray) -> np.ndarray:
        """Warp to a smaller frame and enlarge that, which for a large host is several times as fast."""
        to_frame = _scaling(host.mask, frame) @ matrix @ to_leaf
        levels = cv2.warpAffine(mask.view(np.uint8) * np.uint8(255), to_frame[:2], frame.shape[::-1])
        return cv2.resize(levels, host.mask.shape[::-1]) > 127

    scale, photo = np.sqrt(abs(np.linalg.det(matrix))), leaf.photo
    if scale < 0.75:  # sampling alone would alias
        photo = fit(photo, max(8, round(max(photo.shape) * scale)))
    inner, (rows, columns) = core(working_copy(leaf.mask, EDGE_SIDE), 1.0), bounds(leaf.mask)
    mask = warp_mask(inner, _scaling(inner, leaf.mask))
    to_box = np.array([[1, 0, columns.start], [0, 1, rows.start], [0, 0, 1]])
    lesion_mask = warp_mask(donor.lesions.region, to_box @ _scaling(donor.lesions.region, leaf.mask[rows, columns]))
    to_host, size = (matrix @ _scaling(photo, leaf.mask))[:2], host.mask.shape[::-1]
    photo = cv2.warpAffine(photo, to_host, size, flags=interpolation(host.mask), borderMode=cv2.BORDER_REFLECT)
    return photo, mask, lesion_mask & mask


def _scaling(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the affine matrix from one picture's pixel centres to those of a resized copy."""
    y, x = np.divide(target.shape[:2], source.shape[:2])
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _without_leaf(host: Specimen, covered: np.ndarray) -> np.ndarray:
    """Fill the host's leaf, where the new one leaves it in view, with the background beside it."""
    hole, result = grown(working_copy(host.mask, EDGE_SIDE), RIM), host.photo.copy()
    needed = hole & ~core(working_copy(covered, EDGE_SIDE), RIM)
    if hole.all() or not needed.any():
        return result
    points, small = cv2.findNonZero(needed.view(np.uint8)).reshape(-1, 2), result
    if hole.shape != host.mask.shape:
        small = cv2.resize(host.photo, hole.shape[::-1])
    sources, mirrored = _background_for(points, ~hole)
    small[points[:, 1], points[:, 0]] = small[sources[:, 1], sources[:, 0]]
    if not mirrored.all():  # out of focus, the pieces show no seams
        x, y = points[~mirrored].T
        small[y, x] = cv2.stackBlur(small, (max(hole.shape) // 24 * 2 + 1,) * 2)[y, x]
    if small is not result:
        size = host.mask.shape[::-1]
        cv2.copyTo(
            cv2.resize(small, size), cv2.resize(needed.view(np.uint8), size, interpolation=cv2.INTER_NEAREST), result
        )
    return result


def _background_for(points: np.ndarray, background: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find a background pixel for each of the points (n, 2): its mirror image in the hole's edge, if that is one.

    The rest are copied in large pieces, each by the shift that serves the most, since repeating the edge would streak.
    Also returns which were mirrored.
    """
    height, width = background.shape
    padded = np.pad(background, 1)

    def is_background(places: np.ndarray) -> np.ndarray:
        return padded[(places[..., 1] + 1).clip(0, height + 1), (places[..., 0] + 1).clip(0, width + 1)]

    edge = nearest_inside(background)(points)
    mirrored = 2 * edge - points
    found = is_background(mirrored)
    sources, left = np.where(found[:, None], mirrored, edge), np.flatnonzero(~found)
    shifts = np.rint(SHIFTS * [width, height]).astype(np.int32)
    for _ in range(PIECES):
        sample = points[left[:: max(1, len(left) // 64)]]
        moved = points[left] + shifts[is_background(sample + shifts[:, None]).sum(1).argmax()]
        served = is_background(moved)
        sources[left[served]], left = moved[served], left[~served]
        if not len(left):
            break
    return sources, found
