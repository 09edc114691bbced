"""Fixing a photo's automatic mask by clicks, each of which adds or removes the region that SAM finds there."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from bench.data.files.images import read_photo, resize
from bench.data.files.maskstore import MaskStore
from bench.errors import UserError
from bench.files import fingerprint
from bench.names import find_file

SIDE = 640  # of the picture that is clicked on
MARGIN = np.ones((7, 7), np.uint8)  # around a region that is removed, or its outline would stay behind

_sam_lock, _background = threading.Lock(), ThreadPoolExecutor(1)


class Click(NamedTuple):
    x: float  # as shares of the width and the height
    y: float
    new_leaf: bool  # a region that it adds is a leaf of its own, even if it touches another


type Edit = Click | None  # None clears the mask


@dataclass(frozen=True)
class _Photo:
    path: Path
    digest: str


class MaskEditor:
    """The leaves of one photo after `edits`. Outlines that no edit touches keep their full resolution."""

    def __init__(self, store: MaskStore, source: str, edits: list[Edit]) -> None:
        record = store.records[source]
        self.file = _Photo(find_file(store.photos, source), record.digest)
        self.photo, self.stored = _pixels(self.file), stored_leaves(store, source)
        self.has_several = store.max_leaves > 1 or bool(record.boxes)
        self.leaves = [resize(leaf, *self.photo.shape[:2]) for leaf in self.stored]
        self.steps: list[tuple[np.ndarray, int | None]] = []  # a region, and the leaf that gains it, if any does
        for edit in edits:
            self.steps.append(self._step(edit) if edit else (np.ones_like(self.leaves[0]), None))
            self.leaves = _applied(self.leaves, *self.steps[-1])

    def _step(self, click: Click) -> tuple[np.ndarray, int | None]:
        mask = np.any(self.leaves, 0)
        row, column = (np.multiply([click.y, click.x], mask.shape).astype(int)).clip(0, np.subtract(mask.shape, 1))
        adds = not mask[row, column]
        region = _region(self.file, (click.x, click.y, adds), mask.tobytes())
        widened = cv2.dilate(region.view(np.uint8), MARGIN) > 0
        if not adds:
            return widened, None
        contact = [np.count_nonzero(widened & leaf) for leaf in self.leaves]
        apart = self.has_several and (click.new_leaf or not any(contact))
        return region, len(self.leaves) if apart else int(np.argmax(contact))

    def full_size_leaves(self) -> list[np.ndarray]:
        leaves = self.stored
        for region, leaf in self.steps:
            leaves = _applied(leaves, resize(region, *leaves[0].shape), leaf)
        return [leaf for leaf in leaves if leaf.any()]

    def prepare_for_clicks(self) -> None:
        """Run SAM's image encoder while the user looks, so that a click needs only its decoder."""
        _background.submit(_embedding, self.file)


def stored_leaves(store: MaskStore, source: str) -> list[np.ndarray]:
    if not (leaves := store.leaves(store.records[source])):
        raise UserError(f"The mask of {source} has been deleted.")
    return leaves


def _applied(leaves: list[np.ndarray], region: np.ndarray, target: int | None) -> list[np.ndarray]:
    """Add to the leaf `target`, which may be a new one, what no leaf has of the region. Without one, remove it."""
    if target is None:
        return [leaf & ~region for leaf in leaves]
    free = region & ~np.any(leaves, 0)
    return [leaf | free if n == target else leaf for n, leaf in enumerate(leaves)] + [free] * (target == len(leaves))


@lru_cache(maxsize=8)
def _pixels(photo: _Photo) -> np.ndarray:
    pixels = read_photo(photo.path, SIDE)
    if fingerprint([photo.path]) != photo.digest:
        raise UserError(f"{photo.path} has changed since its mask was made.")
    return resize(pixels, *(max(1, round(n * SIDE / max(pixels.shape[:2]))) for n in pixels.shape[:2]))


def _sam() -> Any:
    from bench.data.segmentation.segmenter import segmenter
    from bench.device import pick_device

    return segmenter(pick_device())


@lru_cache(maxsize=8)
def _encoded(photo: _Photo) -> Any:
    return _sam().embed(_pixels(photo))


def _embedding(photo: _Photo) -> Any:
    with _sam_lock:  # a click waits for the encoding that is under way, and does not repeat it
        return _encoded(photo)


@lru_cache(maxsize=64)
def _region(photo: _Photo, click: tuple[float, float, bool], mask: bytes) -> np.ndarray:
    return _sam().region_at(_embedding(photo), click, np.frombuffer(mask, bool).reshape(_pixels(photo).shape[:2]))
