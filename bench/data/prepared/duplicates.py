"""Recognises a photo by its contents, though it was turned, mirrored, shifted, zoomed, cropped or recompressed."""

import re
from collections.abc import Sequence
from functools import partial
from itertools import compress

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bench.data.files.images import resize
from bench.data.files.masks import depth_inside
from bench.data.prepared.keypoints import Keypoints, candidate_pairs
from bench.parallel import parallel_map

SIDE = 80  # of a square photo's thumbnail; any other has as many pixels
MAX_ZOOM = 3
MIN_OVERLAP = 0.2  # share of the closer view that the other shows too
MIN_CORRELATION = 0.8  # of fine detail: different leaves on one background share their outline, but not their veins
HASH_SIDE = 16  # a perceptual hash has a bit for each of the lowest 16 × 16 frequencies
MIN_AGREEMENT = 0.8  # share of those bits; different photos agree on about half


def thumbnail(photo: np.ndarray) -> np.ndarray:
    """Shrink to grey, in the photo's own proportions: made square, a turned copy would be sheared."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    return resize(grey, *(max(1, round(n * SIDE / np.sqrt(grey.size))) for n in grey.shape))


def duplicate_groups(thumbnails: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    """Number each photo's group of near-duplicates. Each is aligned with a few candidates, not with all."""
    keypoints = list(parallel_map(Keypoints.detect, thumbnails))

    def is_copy(pair: tuple[int, int]) -> bool:
        a, b = pair
        affine = keypoints[a].affine_to(keypoints[b])
        return affine is not None and _correlation(thumbnails[a], thumbnails[b], affine) >= MIN_CORRELATION

    pairs = candidate_pairs(keypoints)
    links = list(compress(pairs, parallel_map(is_copy, pairs)))
    first_of: dict[str | int, int] = {}
    for index, (grey, name) in enumerate(zip(thumbnails, names, strict=True)):
        original = re.sub(r"\.rf\.[0-9a-f]{32}\.\w+$", "", name)  # Roboflow names its augmented copies so
        contents = hash(grey.tobytes())  # for the exact copies of a photo that has no keypoints
        links += [(index, first_of.setdefault(key, index)) for key in (original, contents)]
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(len(names),) * 2)
    return connected_components(graph, directed=False)[1]


def perceptual_hash(grey: np.ndarray) -> str:
    """Hash a thumbnail by the signs of its cosine transform, as 64 hex digits."""
    frequencies = cv2.dct(resize(grey, 2 * HASH_SIDE).astype(np.float32))
    return np.packbits(frequencies[:HASH_SIDE, :HASH_SIDE] > 0).tobytes().hex()


def is_among(hashes: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Tell for each perceptual hash whether it shows one of the photos `known`."""
    own, others = (
        np.unpackbits(np.frombuffer(bytes.fromhex("".join(x)), np.uint8)).reshape(-1, HASH_SIDE, HASH_SIDE)
        * np.float32(2)
        - 1
        for x in (hashes, known)
    )
    flip = np.resize(np.array([1, -1], np.float32), HASH_SIDE)
    signs = np.ones_like(flip), flip
    turns = [x * np.outer(a, b) for x in (others, others.mT) for a in signs for b in signs]
    table = np.concatenate(turns).reshape(-1, HASH_SIDE**2)
    best = np.array([(table @ x.ravel()).max(initial=0) for x in own])
    return (1 + best / HASH_SIDE**2) / 2 >= MIN_AGREEMENT


def _correlation(a: np.ndarray, b: np.ndarray, affine: np.ndarray) -> float:
    """Correlate the detail of two thumbnails where they overlap. `affine` roughly maps `a`'s pixels to `b`'s."""
    if abs(np.linalg.det(affine[:, :2])) < 1:  # compare in the wider view, whose detail both have
        a, b, affine = b, a, cv2.invertAffineTransform(affine)
    most, least = np.linalg.svd(affine[:, :2], compute_uv=False)
    if most > MAX_ZOOM or least < most / 2.5:
        return 0.0
    try:
        steps = cv2.TERM_CRITERIA_COUNT, 5, 0
        affine = cv2.findTransformECC(a, b, affine.astype(np.float32), cv2.MOTION_AFFINE, steps)[1]
    except cv2.error:  # its way of saying that no alignment is near
        return 0.0
    warp = partial(cv2.warpAffine, M=affine, dsize=a.shape[::-1], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)
    overlap = warp(np.ones_like(b)) > 0
    if overlap.mean() * most * least < MIN_OVERLAP or not overlap.any():
        return 0.0
    # The middle counts most. The leaf is there, and neither a shared backdrop nor the padding of a turned copy.
    weights = depth_inside(np.pad(overlap, 1))[1:-1, 1:-1] ** 2
    x, y = _detail(a), _detail(warp(b, borderMode=cv2.BORDER_REPLICATE))
    return float((weights * x * y).sum() / (np.sqrt((weights * x * x).sum() * (weights * y * y).sum()) + 1e-6))


def _detail(grey: np.ndarray) -> np.ndarray:
    """Band-pass, and even out the contrast, so that faint veins count as much as a leaf's outline."""
    blur = partial(cv2.GaussianBlur, ksize=(0, 0))
    band = blur(grey.astype(np.float32), sigmaX=0.8) - blur(grey.astype(np.float32), sigmaX=2)
    return band / np.sqrt(blur(band**2, sigmaX=3) + 0.5)
