"""Matches the SIFT keypoints of photos (Lowe, 2004), to tell which may show one scene and how they line up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from scipy.sparse import coo_array

from bench.data.files.images import to_bytes
from bench.parallel import parallel_map
from bench.seeds import SEED, seeded_rng

KEYPOINTS = 96  # the strongest of each photo
MAX_DISTANCE = 160  # between the descriptors of one keypoint, whose length is 512
MIN_MATCHES = 4  # any three fit some affine map
CELL_SIZE = 500  # descriptors that are compared with each other, on average
NEIGHBOURS = 2  # of each descriptor
CANDIDATES = 4  # for each photo


@dataclass(frozen=True)
class Keypoints:
    points: np.ndarray  # float32 (N, 2): x and y
    descriptors: np.ndarray  # uint8 (N, 64), which a mirrored photo shares

    @classmethod
    def detect(cls, grey: np.ndarray) -> Self:
        found, descriptors = cv2.SIFT.create(KEYPOINTS, contrastThreshold=0.005).detectAndCompute(grey, None)
        if not found:
            return cls(np.zeros((0, 2), np.float32), np.zeros((0, 64), np.uint8))
        # A descriptor is 4 × 4 histograms of 8 directions. Four directions do as well here, in half the memory.
        bins = descriptors.reshape(-1, 4, 4, 8)
        bins = (bins + (np.roll(bins, 1, 3) + np.roll(bins, -1, 3)) / 2)[..., ::2]
        mirror = bins[:, :2].sum((1, 2, 3)) < bins[:, 2:].sum((1, 2, 3))  # to put the heavier half first
        bins[mirror] = bins[mirror][:, ::-1, :, [0, 3, 2, 1]]
        roots = np.sqrt(bins.reshape(-1, 64) / bins.sum((1, 2, 3))[:, None])  # RootSIFT
        return cls(np.array([x.pt for x in found], np.float32), to_bytes(512 * roots))

    def affine_to(self, other: "Keypoints") -> np.ndarray | None:
        """Estimate the map (2, 3) from this photo's pixels to the other's, if enough keypoints agree on one."""
        matches = cv2.BFMatcher(crossCheck=True).match(self.descriptors, other.descriptors)
        pairs = [(self.points[x.queryIdx], other.points[x.trainIdx]) for x in matches if x.distance < MAX_DISTANCE]
        if len(pairs) < MIN_MATCHES:
            return None
        own, others = np.stack(pairs, 1)
        affine, inliers = cv2.estimateAffine2D(own, others, ransacReprojThreshold=1.5, maxIters=500)
        return affine if inliers.sum() >= MIN_MATCHES else None


def candidate_pairs(photos: Sequence[Keypoints]) -> list[tuple[int, int]]:
    """Pair each photo with the few that hold the most nearest neighbours of its descriptors.

    The search is an inverted file: a descriptor is compared only with those that share its nearest centre.
    """
    descriptors = np.concatenate([x.descriptors for x in photos])
    owners = np.repeat(np.arange(len(photos), dtype=np.int32), [len(x.points) for x in photos])
    if not len(owners):
        return []
    centres = seeded_rng(SEED, "centres").choice(descriptors, 1 + len(descriptors) // CELL_SIZE, replace=False)
    cells = np.concatenate(list(parallel_map(lambda x: _nearest(x.descriptors, centres, 1)[:, 0], photos)))

    def neighbours(cell: int) -> np.ndarray:
        members = np.flatnonzero(cells == cell)
        nearest = members[_nearest(descriptors[members], descriptors[members], 1 + NEIGHBOURS)]
        return owners[np.stack([members.repeat(nearest.shape[1]), nearest.ravel()])]

    links = np.hstack(list(parallel_map(neighbours, np.unique(cells))))
    links = links[:, links[0] != links[1]]
    votes = coo_array((np.ones(links.shape[1], np.int32), tuple(links)), shape=(len(photos),) * 2).tocsr()
    pairs = set()
    for photo in range(len(photos)):
        row = slice(*votes.indptr[photo : photo + 2])
        best = votes.indices[row][np.argsort(-votes.data[row], kind="stable")[:CANDIDATES]]
        pairs |= {(min(photo, other), max(photo, other)) for other in best.tolist()}
    return sorted(pairs)


def _nearest(queries: np.ndarray, descriptors: np.ndarray, count: int) -> np.ndarray:
    """Return the indices (N, count) of each query's nearest descriptors, or of them all if there are fewer."""
    if not len(queries):
        return np.zeros((0, count), np.int32)
    return cv2.batchDistance(queries, descriptors, cv2.CV_32S, normType=cv2.NORM_L2SQR, K=count)[1]
