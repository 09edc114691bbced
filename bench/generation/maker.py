"""Makes one diseased image from a donor and a host. `generate`, `utility`, the blind test and the app share it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from bench.data.candidates import CONFIDENT
from bench.data.images import fit, read_photo
from bench.data.masks import bounds
from bench.data.segmenter import enlarge, segmenter
from bench.data.sources import Photo
from bench.device import pick_device
from bench.errors import UserError
from bench.metrics.pixel import symptoms_kept
from bench.synthesis.graft import graft, shows
from bench.synthesis.lesions import Lesions, find_lesions
from bench.synthesis.paste import core, feather, grown, warp_leaf
from bench.training.predict import Predictor

MODES = ("mix", "lesion", "leaf")
LESION_SHARE = 0.75  # of the mix, for a disease that makes lesions
ATTEMPTS = 20  # at one image
MIN_SYMPTOMS = 0.7
MAX_HUE_SHIFT = 15.0  # degrees
JUDGED_SIDE = 96  # of the leaf, while its symptoms are measured


@dataclass
class Specimen:
    """A photo, uint8 RGB (H, W, 3), and the bool mask (H, W) of one leaf in it."""

    photo: np.ndarray
    mask: np.ndarray

    @classmethod
    def open(cls, photo: str | Path, mask: str | Path | None = None) -> "Specimen":
        """From files, of any kind that LeafBench reads. Without a mask, SAM 2.1 finds the main leaf."""
        path, pixels = Path(photo), read_photo(Path(photo))
        if mask:
            return cls(pixels, max(Photo.with_mask(path, Path(mask)).leaves(), key=np.sum))
        found = segmenter(pick_device()).leaves(pixels)
        if not found or found[0].confidence < CONFIDENT:
            raise UserError(f"No clear, whole leaf was found in {path}. Give it a mask, or use another photo.")
        return cls(pixels, enlarge(found[0].logits, pixels.shape[:2]))

    @cached_property
    def lesions(self) -> Lesions:
        return find_lesions(self.photo, self.mask)


@dataclass
class Made:
    photo: np.ndarray  # at the host's size
    mask: np.ndarray
    lesion_mask: np.ndarray
    mode: str
    survived: bool  # whether the symptoms can still be seen, so that the image may carry its label
    measures: dict[str, float] = field(default_factory=dict)


def graft_lesions(donor: Specimen, host: Specimen, seed: int | np.random.Generator = 0) -> Made:
    """The donor's lesions, scattered over the host's leaf."""
    photo, visible = graft(donor.lesions, host.photo, host.mask, np.random.default_rng(seed))
    share = np.count_nonzero(visible) / np.count_nonzero(host.mask)
    return Made(photo, host.mask, visible, "lesion", shows(visible, host.mask), {"lesion_share": share})


def paste_leaf(donor: Specimen, host: Specimen, harmonizer: Predictor, *, mirror: bool | None = None) -> Made:
    """The donor's whole leaf, in the outline of the host's, then harmonized. `mirror=None`: if it fits better."""
    mask = grown(host.mask)
    lesions = donor.lesions.mask.view(np.uint8) * np.uint8(255)
    layers = np.dstack([donor.photo, lesions]), np.dstack([host.photo, np.zeros(mask.shape, np.uint8)])
    warped = warp_leaf(layers[0], donor.mask, layers[1], mask, mirror)
    pasted, lesion_mask = np.ascontiguousarray(warped[..., :3]), (warped[..., 3] > 127) & host.mask
    harmonized = harmonizer(pasted, mask)

    box = bounds(mask)
    before, after, leaf = (fit(x[box], JUDGED_SIDE) for x in (pasted, harmonized, mask))
    kept, turn = symptoms_kept(before, after, core(leaf) if leaf.any() else ~leaf)
    measures = {"symptoms": kept, "hue_shift": turn, "lesion_share": lesion_mask.sum() / mask.sum()}
    survived = kept >= MIN_SYMPTOMS and turn <= MAX_HUE_SHIFT
    return Made(feather(harmonized, host.photo, mask), mask, lesion_mask, "leaf", survived, measures)


def translate(host: Specimen, gan: Predictor) -> Made:
    """What a GAN makes of the host. No measure tells whether that is diseased, so it always passes."""
    photo = gan(host.photo, host.mask)
    return Made(photo, host.mask, find_lesions(photo, host.mask).mask, "translation", True)


def wants_graft(mode: str, diffuse: bool, rng: np.random.Generator) -> bool:
    """The mix grafts most of the time, but never a disease that colours the whole leaf."""
    return mode == "lesion" or (mode == "mix" and not diffuse and rng.random() < LESION_SHARE)


def variations(donor: Specimen, host: Specimen, mode: str, harmonizer: Predictor, seed: int) -> Iterator[Made]:
    """Different images of one pair that kept their symptoms. Grafts hardly run out, but a leaf fits only two ways."""
    rng, mirrors, failures = np.random.default_rng(seed), [True, False], 0
    while failures < ATTEMPTS:
        if wants_graft(mode, donor.lesions.diffuse, rng):
            made: Made | None = graft_lesions(donor, host, rng)
        else:
            made = paste_leaf(donor, host, harmonizer, mirror=mirrors.pop()) if mirrors else None
        failures = 0 if made and made.survived else failures + 1
        if made and made.survived:
            yield made


def check_mode(mode: str) -> str:
    if mode not in MODES:
        raise UserError(f"There is no mode {mode!r}. Choose from: {', '.join(MODES)}.")
    return mode
