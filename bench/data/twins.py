"""Finds copies, flips and rotations of one photo, so that they stay on one side of the split."""

import re
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from bench.data.images import resize

SIDE = 32
NEIGHBOURS = 12
MIN_CORRELATION = 0.85  # of fine detail: unrelated photos of one crop share only their coarse layout


def thumbnail(photo: np.ndarray) -> np.ndarray:
    return resize(cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY), SIDE)


def twin_groups(thumbnails: Sequence[np.ndarray], names: Sequence[str]) -> np.ndarray:
    """A group number for each photo. Each is compared with a few candidates, not with all the others."""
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


def _unit(x: np.ndarray) -> np.ndarray:
    return x / (np.linalg.norm(x) + 1e-6)


def _turn_invariant(grey: np.ndarray) -> np.ndarray:
    """A flip changes only the signs of the cosine transform, and a quarter turn transposes it too."""
    low = np.abs(cv2.dct(grey)[:5, :5])
    return _unit((low + low.T)[np.triu_indices(5)][1:])
