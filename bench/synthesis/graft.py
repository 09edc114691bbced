"""`lesion-graft`, LeafBench's own translator: real lesions, set on a healthy leaf under that leaf's own light.

A lesion brings its colour, and its lightness as a ratio to the tissue that it lay in. So the host's shadows and
veins show through it, and the donor's stay behind.
"""

import zlib
from collections.abc import Iterable
from itertools import islice

import cv2
import numpy as np
import torch
from torch import Tensor

from bench.data.images import to_bytes, to_lab
from bench.data.masks import bounds, depth_inside
from bench.device import to_input, to_photos
from bench.errors import UserError
from bench.seeds import stream
from bench.synthesis.lesions import Lesions, find_lesions, long_axis, smooth_step
from bench.synthesis.paste import edge_width
from models.method import Method

MAX_DONORS = 300
MAX_LESIONS = 120
MAX_COVER = 0.35  # share of the leaf
VISIBLE = 8.0  # colour difference, ΔE
MIN_VISIBLE_SHARE = 0.002  # of the leaf
MIN_HUE_SLOPE = 0.2  # b over a: any bluer, and a pinkish-brown lesion looks purple
NOT_TISSUE = (2.0, 6.0)  # Lab a
TINT = 2.0  # deviation of a random tint in Lab, so that a few donors' cameras leave no signature
STRETCH = 0.15  # deviation of each lesion's random distortion
ATTEMPTS = 12


def graft(
    lesions: Lesions, host: np.ndarray, mask: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The host with lesions of varied number, place, size and strength; and the mask of those that show."""
    box = bounds(mask, 2)
    depth = depth_inside(mask[box])
    layer = _scatter(lesions, depth, np.count_nonzero(mask) / mask.size, rng)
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
    # Chroma follows the host camera's saturation halfway, and falls in the host's shadows.
    vividness = np.clip(np.hypot(*green[1:]) / (np.hypot(*lesions.green[1:]) + 1), 0.5, 1.5) ** 0.5
    shade = ((before[:, 0] + 16) / (green[0] + 16)).clip(0.3, 1.15)
    colour = colour * (vividness * rng.uniform(0.75, 1.2) * shade)[:, None] + rng.normal(0, TINT, 2)
    colour[:, 1] = np.maximum(colour[:, 1], MIN_HUE_SLOPE * colour[:, 0].clip(0) + 1)

    lightness = ((before[:, 0] + 16) * np.exp(ratio * rng.uniform(0.7, 1.4)) - 16).clip(0, 97)
    after = np.column_stack([lightness, colour])
    after = (before + opacity[:, None] * (after - before)).astype(np.float32)
    result[box][touched] = to_bytes(255 * cv2.cvtColor(after[None], cv2.COLOR_Lab2RGB)[0])
    visible[box][touched] = np.linalg.norm(after - before, axis=1) > VISIBLE
    return result, visible


def shows(visible: np.ndarray, mask: np.ndarray) -> bool:
    """Whether enough of a graft can be seen to call the leaf diseased."""
    return bool(np.count_nonzero(visible) >= MIN_VISIBLE_SHARE * np.count_nonzero(mask))


def _scatter(lesions: Lesions, depth: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """Patches laid over one another on a clear layer: anywhere on the leaf, or gathered towards one part."""
    inside = depth > 0
    area, axis = np.count_nonzero(inside), long_axis(inside)
    stride = max(1, len(depth) // 96)
    places = np.argwhere(depth[::stride, ::stride] > 0.08 * depth.max())[:, ::-1] * stride
    layer = np.zeros((*depth.shape, 4), np.float32)
    if not len(places) or not lesions.patches:
        return layer
    count = int(np.clip(len(lesions.patches) * rng.lognormal(0.3, 0.8), 3, MAX_LESIONS))
    nearness = np.exp(-np.square(places - rng.choice(places)).sum(1) / (area * rng.uniform(0.15, 1.5))) + 1e-9
    centres = places[rng.choice(len(places), count, p=nearness / nearness.sum())]
    # A leaf that fills more of its photo is partly a nearer one and partly a larger one: lesions follow only the first.
    scale = np.sqrt(area) / lesions.unit * (lesions.share / share) ** 0.15
    scales = scale * rng.uniform(0.7, 1.2) * rng.uniform(0.8, 1.2, count)
    appeal = np.array([cv2.sumElems(patch)[0] + 1e-3 for patch in lesions.patches]) ** 0.25  # specks are mostly noise
    picks = rng.choice(len(appeal), count, p=appeal / appeal.sum())
    angles = rng.uniform(0, 360, count)
    if axis is not None and lesions.axis is not None:  # on a blade, lesions run along the veins
        angles[:] = lesions.axis - axis + 180 * rng.integers(2, size=count)

    cos, sin = np.cos(np.radians(angles)), np.sin(np.radians(angles))
    turns = np.stack([cos, sin, -sin, cos], 1).reshape(-1, 2, 2) @ (np.eye(2) + rng.normal(0, STRETCH, (count, 2, 2)))

    covered = 0.0
    for pick, (x, y), scale, turn in zip(picks, centres.tolist(), scales, turns, strict=True):
        patch = lesions.patches[pick]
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


class LesionGraft(Method):
    name = "lesion-graft"
    track = "translation"
    any_size = True
    donors: list[Lesions]

    def study(self, leaves: Iterable[tuple[np.ndarray, np.ndarray]]) -> None:
        self.donors = [found for leaf in islice(leaves, MAX_DONORS) if (found := find_lesions(*leaf)).patches]
        if not self.donors:
            raise UserError("found no lesions to lift: this disease may colour the whole leaf")

    def forward(self, image: Tensor, mask: Tensor) -> Tensor:
        masks = (mask[:, 0] > 0.5).cpu().numpy()
        return to_input(torch.from_numpy(np.stack(list(map(self._one, to_photos(image), masks)))), image.device)

    def _one(self, host: np.ndarray, mask: np.ndarray) -> np.ndarray:
        rng = stream(zlib.crc32(host.tobytes()))
        for _ in range(ATTEMPTS):
            result, visible = graft(self.donors[rng.integers(len(self.donors))], host, mask, rng)
            if shows(visible, mask):
                break
        return result
