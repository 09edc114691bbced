"""`lesion-graft`, LeafBench's own translator: real lesions, set on a healthy leaf under that leaf's own light.

A lesion brings its colour, and its lightness as a ratio to the tissue that it lay in. So the host's shadows and
veins show through it, and the donor's stay behind.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from scipy.ndimage import find_objects

from bench.data.files.images import to_bytes, to_lab
from bench.data.files.masks import bounds, depth_inside
from bench.data.specimen import Specimen
from bench.seeds import pick
from bench.synthesis.edges import edge_width, enlarged
from bench.synthesis.leaves import MAX_SIDE, Donor, TrainingLeaves
from bench.synthesis.lesions import Lesions, long_axis, smooth_step
from bench.synthesis.silhouette import working_copy
from bench.synthesis.synthesizer import Synthesizer, SyntheticImage

MAX_LESIONS = 120
MIN_COVER, MAX_COVER = 0.035, 0.35  # shares of the leaf. With less, a graft looks like a healthy leaf's blemishes
VISIBLE = 8.0  # colour difference, ΔE
MIN_VISIBLE_SHARE = 0.008  # of the leaf
MIN_HUE_SLOPE = 0.2  # b over a: any bluer, and a pinkish-brown lesion looks purple
NOT_TISSUE = (2.0, 6.0)  # Lab a
TISSUE_RANGE = 8.0  # in Lab a and b
TINT = 2.0  # deviation of a random tint in Lab, so that a few donors' cameras leave no signature
STRETCH = 0.15  # deviation of each lesion's random distortion


def graft(
    lesions: Lesions, size_ratio: float, host: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the host with lesions of varied number, place, size and strength, and the mask of those that show.

    `size_ratio` is the share of its photo that the donor's leaf fills, over the host's share.
    """
    box = bounds(mask, 2)
    depth = depth_inside(mask[box])
    layer = _scatter(lesions, depth, size_ratio, rng)
    touched = (layer[..., 0] > 0.01) & (depth > 0)
    result, visible = host.copy(), np.zeros_like(mask)
    if not touched.any():
        return result, visible

    values, before = layer[touched], to_lab(host[box][touched])
    ratio, colour = values[:, 1] / values[:, 0], values[:, 2:] / values[:, :1]
    opacity = values[:, 0].clip(0, 1) * (depth[touched] / (2.5 * edge_width(mask))).clip(0, 1)
    stride = max(1, len(depth) // 32)
    sample = host[box][::stride, ::stride][depth[::stride, ::stride] > 0]
    green = np.median(to_lab(sample) if len(sample) else before, 0)
    if green[1] < 0:  # on a green leaf, what is red is a finger or soil that the mask took in
        opacity *= 1 - smooth_step(before[:, 1], *NOT_TISSUE)
    # What is nearly the colour of the donor's own tissue, such as a halo, is taken relative to the host's.
    like_tissue = np.exp(-np.square(colour - lesions.green[1:]).sum(1, keepdims=True) / TISSUE_RANGE**2)
    relative = before[:, 1:] + colour - lesions.green[1:]
    # Chroma follows the host camera's saturation halfway, and falls in the host's shadows.
    vividness = np.clip(np.hypot(*green[1:]) / (np.hypot(*lesions.green[1:]) + 1), 0.5, 1.5) ** 0.5
    shade = ((before[:, 0] + 16) / (green[0] + 16)).clip(0.3, 1.15)
    colour = colour * (vividness * rng.uniform(0.75, 1.2) * shade)[:, None] + rng.normal(0, TINT, 2)
    colour[:, 1] = np.maximum(colour[:, 1], MIN_HUE_SLOPE * colour[:, 0].clip(0) + 1)
    colour += like_tissue * (relative - colour)

    lightness = ((before[:, 0] + 16) * np.exp(ratio * rng.uniform(0.7, 1.4)) - 16).clip(0, 97)
    after = np.column_stack([lightness, colour])
    after = (before + opacity[:, None] * (after - before)).astype(np.float32)
    result[box][touched] = to_bytes(255 * cv2.cvtColor(after[None], cv2.COLOR_Lab2RGB)[0])
    visible[box][touched] = np.linalg.norm(after - before, axis=1) > VISIBLE
    return result, visible


def _scatter(lesions: Lesions, depth: np.ndarray, size_ratio: float, rng: np.random.Generator) -> np.ndarray:
    """Lay patches over one another on a clear layer: anywhere on the leaf, or gathered towards one part."""
    inside = depth > 0
    area, axis = np.count_nonzero(inside), long_axis(inside)
    stride = max(1, len(depth) // 96)
    places = np.argwhere(depth[::stride, ::stride] > 0.08 * depth.max())[:, ::-1] * stride
    layer = np.zeros((*depth.shape, 4), np.float32)
    if not len(places) or not lesions.patches:
        return layer
    areas = np.array([cv2.sumElems(patch)[0] + 1e-3 for patch in lesions.patches])
    like_donor, enough = len(areas) * rng.lognormal(0.3, 0.8), MIN_COVER * lesions.unit**2 / areas.mean()
    count = int(np.clip(max(like_donor, enough * rng.uniform(1, 2)), 3, MAX_LESIONS))
    nearness = np.exp(-np.square(places - rng.choice(places)).sum(1) / (area * rng.uniform(0.15, 1.5))) + 1e-9
    centres = places[rng.choice(len(places), count, p=nearness / nearness.sum())]
    # A leaf that fills more of its photo is partly a nearer one and partly a larger one: lesions follow only the first.
    scale = np.sqrt(area) / lesions.unit * size_ratio**0.15
    scales = scale * rng.uniform(0.7, 1.2) * rng.uniform(0.8, 1.2, count)
    weights = areas**0.25  # specks are mostly noise
    picks = rng.choice(len(weights), count, p=weights / weights.sum())
    angles = rng.uniform(0, 360, count)
    if axis is not None and lesions.axis is not None:  # on a blade, lesions run along the veins
        angles[:] = lesions.axis - axis + 180 * rng.integers(2, size=count)

    cos, sin = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    turns = np.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2) @ (np.eye(2) + rng.normal(0, STRETCH, (count, 2, 2)))

    covered = 0.0
    for index, (x, y), scale, turn in zip(picks, centres.tolist(), scales, turns, strict=True):
        patch = lesions.patches[index]
        if scale < 0.7:  # sampling alone would alias
            size = [max(2, round(n * scale)) for n in patch.shape[1::-1]]
            patch, scale = cv2.resize(patch, size, interpolation=cv2.INTER_AREA), 1.0
        (a, b), (c, d) = (scale * turn).tolist()
        half_y, half_x = (patch.shape[0] - 1) / 2, (patch.shape[1] - 1) / 2
        reach_x, reach_y = int(abs(a) * half_x + abs(b) * half_y) + 1, int(abs(c) * half_x + abs(d) * half_y) + 1
        top, left = max(0, y - reach_y), max(0, x - reach_x)
        under = layer[top : y + reach_y + 1, left : x + reach_x + 1]
        matrix = np.array([[a, b, x - left - a * half_x - b * half_y], [c, d, y - top - c * half_x - d * half_y]])
        over = cv2.warpAffine(patch, matrix, under.shape[1::-1])
        under *= 1 - over[..., :1]
        under += over
        covered += cv2.sumElems(over)[0]
        if covered > MAX_COVER * area:
            break
    return layer


def graft_image(donor: Donor, host: Specimen, rng: np.random.Generator) -> SyntheticImage:
    area = np.count_nonzero(host.mask)
    size_ratio = donor.silhouette.area / donor.silhouette.mask.size * host.mask.size / area
    if max(host.mask.shape) <= MAX_SIDE:
        photo, visible = graft(donor.lesions, size_ratio, host.photo, host.mask, rng)
    else:  # the lesions have no finer detail than this, and the host keeps its own
        mask = working_copy(host.mask, MAX_SIDE)
        small = cv2.resize(host.photo, mask.shape[::-1])
        changed, visible = graft(donor.lesions, size_ratio, small, mask, rng)
        photo = _add_change(host, changed.astype(np.int16) - small)
        visible = enlarged(visible, host.mask.shape) & host.mask
    share = float(np.count_nonzero(visible) / area)
    image = SyntheticImage(photo, host.mask, visible, LesionGraft.mode, donor=donor.source)
    if donor.is_control:
        return replace(image, lesion_mask=np.zeros_like(visible), survived=bool(donor.lesions.patches))
    return replace(image, survived=share >= MIN_VISIBLE_SHARE, measures={"lesion_share": share})


def _add_change(host: Specimen, change: np.ndarray) -> np.ndarray:
    """Add a small picture of signed changes, enlarged, to the host's leaf. Only the changed regions are enlarged."""
    photo, scale = host.photo.copy(), np.divide(host.mask.shape, change.shape[:2])
    _, regions = cv2.connectedComponents(cv2.dilate(change.any(2).view(np.uint8), np.ones((3, 3))))
    for number, box in enumerate(find_objects(regions), 1):
        target = tuple(
            slice(round(x.start * factor), round(x.stop * factor)) for x, factor in zip(box, scale, strict=True)
        )
        own = cv2.resize(change[box] * (regions[box] == number)[..., None], photo[target].shape[1::-1])
        cv2.add(photo[target], own, photo[target], host.mask[target].view(np.uint8), cv2.CV_8U)
    return photo


def why_not_graft(leaves: TrainingLeaves) -> str:
    """Say why lesions alone would not show this disease, if they would not."""
    if not leaves.healthy:
        return "there are no healthy leaves to graft on"
    if any(donor.lesions.outlined for donor in leaves.examined):
        return ""
    if not leaves.is_localised:
        return "its symptoms are spread over the leaf, and lesions alone would not show them"
    if np.mean([donor.lesions.are_necrotic for donor in leaves.examined]) < 0.5:
        return "its marks are a coating or a texture, with no dead tissue to cut out"
    return ""


class LesionGraft(Synthesizer):
    name, mode = "lesion-graft", "lesion"
    needs_healthy, uses_network, makes_controls = True, False, True

    @classmethod
    def obstacle(cls, leaves: TrainingLeaves) -> str:
        if (reason := super().obstacle(leaves)) or any(donor.lesions.patches for donor in leaves.donors):
            return reason
        return "it has no lesions to graft. Try --mode cutout"

    def fit(self, leaves: TrainingLeaves) -> None:
        super().fit(leaves)
        if obstacle := why_not_graft(leaves):
            self.choice += f", as asked, although {obstacle}"

    def synthesize(self, host: Specimen, donors: Sequence[Donor], rng: np.random.Generator) -> SyntheticImage:
        return graft_image(pick([x for x in donors if x.lesions.patches] or donors, rng), host, rng)
