"""Recognises a photo by its contents, through resizing, recompression, flips and quarter turns."""

import re
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bench.data.files.images import resize

SIDE = 32
NEIGHBOURS = 12
MIN_CORRELATION = 0.85  # of fine detail: unrelated photos of one crop share only their coarse layout
HASH_SIDE = 16  # a perceptual hash has a bit for each of the lowest 16 × 16 frequencies
MIN_AGREEMENT = 0.8  # share of those bits; different photos agree on about half


def thumbnail(photo: np.ndarray) -> np.ndarray:
    return resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), SIDE)


def duplicate_groups(thumbnails: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    """Number each photo's group of near-duplicates. Each is compared with a few candidates, not with all."""
    count = len(thumbnails)
    greys = np.asarray(thumbnails, np.float32)
    details = np.stack([_unit(grey - cv2.GaussianBlur(grey, (0, 0), 1.5)) for grey in greys])
    keys = np.stack([_turn_invariant(grey) for grey in greys])
    candidates = KDTree(keys).query(keys, min(NEIGHBOURS, count), eps=1.0)[1].reshape(count, -1)

    first_of: dict[str, int] = {}
    links = []
    for index, detail in enumerate(details):
        turns = np.stack([np.rot90(side, k).ravel() for side in (detail, detail.T) for k in range(4)])
        correlation = (details[candidates[index]].reshape(-1, SIDE**2) @ turns.T).max(1)
        links += [(index, other) for other in candidates[index][correlation >= MIN_CORRELATION]]
        original = re.sub(r"\.rf\.[0-9a-f]{32}\.\w+$", "", names[index])  # Roboflow names its augmented copies so
        links.append((index, first_of.setdefault(original, index)))
    graph = coo_array((np.ones(len(links)), tuple(np.transpose(links))), shape=(count, count))
    return connected_components(graph, directed=False)[1]


def perceptual_hash(grey: np.ndarray) -> str:
    """Hash a thumbnail by the signs of its cosine transform, as 64 hex digits."""
    return np.packbits(cv2.dct(grey.astype(np.float32))[:HASH_SIDE, :HASH_SIDE] > 0).tobytes().hex()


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


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x) + 1e-6)


def _turn_invariant(grey: np.ndarray) -> np.ndarray:
    """Compute a search key that flips and quarter turns leave alone: they only negate or transpose the DCT."""
    low = np.abs(cv2.dct(grey)[:5, :5])
    return _unit((low + low.T)[np.triu_indices(5)][1:])
