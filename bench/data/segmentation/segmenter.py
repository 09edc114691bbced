"""Finds leaves with SAM 2.1 (Ravi et al., 2024): many candidate masks, ranked by how much each is like a leaf."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import cv2
import numpy as np
import torch

from bench.data.files.images import resize
from bench.data.files.masks import bounds, depth_inside
from bench.data.segmentation.candidates import MASK_SIDE, MAX_AREA, Candidate, clean
from bench.data.segmentation.ranking import CONFIDENT, Rated, Scene, best_in_box, distinct
from bench.device import has_bfloat16, pick_device, preserved_rng, to_input
from bench.models.pretrained import SAM, ImagenetNorm, fetch

SIDE = 4 * MASK_SIDE  # 512: half of what SAM was trained at, and over four times as fast

ON_LEAF, TOP_LEFT, BOTTOM_RIGHT = 1, 2, 3  # SAM's labels for the points of a prompt
BOX_AND_POINT = [TOP_LEFT, BOTTOM_RIGHT, ON_LEAF]
GRID = np.array([(x, y) for x in (0.3, 0.5, 0.7) for y in (0.3, 0.5, 0.7)])
CENTRE_BOXES = np.array([[[margin] * 2, [1 - margin] * 2, [0.5, 0.5]] for margin in (0.1, 0.03)])

type Click = tuple[float, float, bool]  # x and y as shares of the width and height, and whether it is on the leaf


@contextmanager
def _quiet_transformers() -> Iterator[None]:
    from transformers import logging

    with ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled():
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        yield


class Segmenter:
    @_quiet_transformers()
    @preserved_rng()
    def __init__(self, device: torch.device) -> None:
        import transformers

        folder = fetch(SAM)
        config = transformers.Sam2Config.from_pretrained(folder)
        config.prompt_encoder_config.image_size = SIDE
        config.vision_config.backbone_feature_sizes = [[SIDE // stride] * 2 for stride in (4, 8, 16)]
        self.device, self.dtype = device, torch.bfloat16 if has_bfloat16(device) else torch.float32
        self.model = transformers.Sam2Model.from_pretrained(folder, config=config, dtype=self.dtype).to(device).eval()
        self.normalise = ImagenetNorm().to(device)

    @torch.inference_mode()
    def embed(self, photo: np.ndarray) -> Any:
        image = self.normalise(to_input(resize(photo, SIDE)[None], self.device))
        return self.model.get_image_embeddings(image.to(self.dtype))

    @torch.inference_mode()
    def _decode(self, embedding: Any, points: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return three masks for each prompt, as logits, and the IoU that SAM expects of each."""
        output = self.model(
            image_embeddings=embedding,
            input_points=torch.tensor(points[None] * SIDE, dtype=torch.float32, device=self.device),
            input_labels=torch.tensor(labels[None], device=self.device),
            multimask_output=True,
        )
        logits, expected_iou = output.pred_masks[0].flatten(0, 1), output.iou_scores.flatten()
        return logits.float().cpu().numpy(), expected_iou.float().cpu().numpy()

    def _candidates(self, embedding: Any, prompts: np.ndarray, labels: list[int]) -> list[Candidate]:
        """Return the cleaned masks of prompts (N, points, 2), whose points all have these labels."""
        return list(filter(None, map(clean, *self._decode(embedding, prompts, np.tile(labels, (len(prompts), 1))))))

    def leaves(self, photo: np.ndarray, count: int = 1) -> list[Rated]:
        """Find up to `count` separate leaves, the main one first."""
        scene, embedding = Scene(resize(photo, MASK_SIDE)), self.embed(photo)
        points = np.concatenate([GRID, scene.prompts(6 + 4 * min(count - 1, 4))])
        first = list(map(scene.rate, self._candidates(embedding, points[:, None], [ON_LEAF])))
        # A point leaves SAM guessing at the extent. Asked again with a box, it is surer, and its outline cleaner.
        rough = distinct(first, count + 5, overlap=0.87)
        boxes = np.array([*(_box_and_point(x.candidate.mask) for x in rough), *CENTRE_BOXES])
        second = map(scene.rate, self._candidates(embedding, boxes, BOX_AND_POINT))
        return scene.choose([*first, *second], count)

    def leaves_in(self, photo: np.ndarray, boxes: np.ndarray) -> list[Rated]:
        """Find the leaf in each box (N, 4): left, top, right and bottom, as shares of the photo's width and height."""
        embedding = self.embed(photo)
        return list(filter(None, (self._leaf_in(embedding, box) for box in boxes.reshape(-1, 2, 2).clip(0, 1))))

    def _leaf_in(self, embedding: Any, box: np.ndarray) -> Rated | None:
        # SAM fills a loose box with background, so it is also asked with a tighter one, and with the centre alone.
        centre = box.mean(0, keepdims=True)
        boxes = np.array([np.vstack([centre + scale * (box - centre), centre]) for scale in (1, 0.8)])
        candidates = [
            *self._candidates(embedding, box[None], [TOP_LEFT, BOTTOM_RIGHT]),
            *self._candidates(embedding, boxes, BOX_AND_POINT),
            *self._candidates(embedding, centre[None], [ON_LEAF]),
        ]
        if rough := best_in_box(candidates, box):
            candidates += self._candidates(embedding, _box_and_point(rough.candidate.mask)[None], BOX_AND_POINT)
        return best_in_box(candidates, box)

    def region_at(self, embedding: Any, click: Click, current: np.ndarray) -> np.ndarray:
        """Return the region to add to or take from the mask `current`, at that mask's size."""
        x, y, adds = click
        logits, expected = self._decode(embedding, np.array([[[x, y]]]), np.array([[ON_LEAF]]))
        masks, small = logits > 0, resize(current, MASK_SIDE)
        changed = (masks & (~small if adds else small)).sum((1, 2))
        fits = (changed > 0) & (masks.mean((1, 2)) < MAX_AREA) & (adds | (changed < 0.7 * small.sum()))
        best = np.argmax(expected + fits) if fits.any() else np.argmin(masks.sum((1, 2)))
        return enlarge(logits[best], current.shape)


_loading, _loaded = threading.Lock(), cache(Segmenter)


def segmenter(device: torch.device) -> Segmenter:
    """Load SAM once for the process. Two of the app's threads must not import transformers at once."""
    with _loading:
        return _loaded(device)


def main_leaf(photo: np.ndarray) -> np.ndarray | None:
    """Return the mask of the photo's main leaf, unless it is doubtful."""
    found = segmenter(pick_device()).leaves(photo)
    return enlarge(found[0].candidate.logits, photo.shape[:2]) if found and found[0].confidence >= CONFIDENT else None


def enlarge(logits: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Return the mask at the photo's size. Enlarging the logits, not the mask, leaves no staircase."""
    levels = (logits * 16 + 128).clip(0, 255).astype(np.uint8)
    return cv2.resize(levels, shape[1::-1], interpolation=cv2.INTER_CUBIC) >= 128


def _box_and_point(mask: np.ndarray) -> np.ndarray:
    rows, columns = bounds(mask)
    y, x = np.unravel_index(depth_inside(mask).argmax(), mask.shape)
    return np.array([[columns.start, rows.start], [columns.stop, rows.stop], [x + 0.5, y + 0.5]]) / MASK_SIDE
