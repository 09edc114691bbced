"""Three composites for each leaf: the choice of references, and the rejection of implausible results."""

from collections import Counter
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.composites.transfer import TRANSFERS, MaskedPhoto, Reference
from bench.data.files.images import read_photo, resize, to_bytes, to_lab, write_image
from bench.data.files.masks import read_mask
from bench.parallel import in_parallel
from bench.seeds import SEED, seeded_rng

REFERENCES_PER_STYLE = 48
TRIES_IN_STYLE = 12  # then as many again from any style
MIN_CHANGE = 25.0  # fMSE
MAX_CLIPPED = 0.15  # share of the leaf, beyond what the photo had
MAX_BLUE = 0.05
MAX_RED = 0.15

type Styles = dict[str, dict[str, Reference]]  # style -> the reference's name -> its statistics


def rejection_reason(before: np.ndarray, after: np.ndarray) -> str | None:
    """Say why a recoloured leaf is implausible, if it is. Both are (N, 3) on the 0–255 scale."""
    stride = max(1, len(before) // 2000)
    before, after = before[::stride], to_bytes(after[::stride])
    if np.mean((after.astype(np.float32) - before) ** 2) < MIN_CHANGE:
        return "unchanged"
    if _clipped(after) - _clipped(before) > MAX_CLIPPED:
        return "clipped"
    blue, red = _blue_and_red_shares(after) - _blue_and_red_shares(before)
    return "blue" if blue > MAX_BLUE else "red" if red > MAX_RED else None


def _clipped(pixels: np.ndarray) -> float:
    return float(np.mean((pixels.max(1) >= 254) | (pixels.max(1) <= 2)))


def _blue_and_red_shares(pixels: np.ndarray) -> np.ndarray:
    """Return the shares of pixels that lie clearly on the blue side of grey, and on its red side."""
    _, a, b = to_lab(pixels).T
    return np.array([np.mean(b < -3), np.mean(a > 6)])


def given_styles(references: dict[str, list[Path]], size: int) -> Styles:
    """Read the references in the user's `references/<style>/` folders."""
    return {
        style or "given": {
            str(path): Reference(resize(read_photo(path, size), size))
            for path in seeded_rng(SEED, style).permutation(np.array(paths))[:REFERENCES_PER_STYLE]
        }
        for style, paths in references.items()
    }


def own_styles(root: Path, leaves: pd.DataFrame) -> Styles:
    """Form five lighting groups of training photos: the brightest and darkest fifths, and the rest by warmth."""

    def describe(source: str, real: str, mask: str) -> tuple[str, Reference]:
        return source, Reference(read_photo(root / real), read_mask(root / mask))

    training = leaves[leaves["split"] == "train"].drop_duplicates("source")
    chosen = training.iloc[seeded_rng(SEED, "references").permutation(len(training))[: 5 * REFERENCES_PER_STYLE]]
    found = in_parallel(
        lambda row: describe(*row), chosen[["source", "real", "mask"]].to_numpy().tolist(), "Reading references"
    )
    found.sort(key=lambda item: item[1].mean[0])
    fifth = len(found) // 5
    middle = sorted(found[fifth : len(found) - fifth], key=lambda item: item[1].mean[1:].sum())
    groups = {
        "sunny": middle[fifth : len(middle) - fifth],
        "rainy": found[:fifth],
        "morning": middle[:fifth],
        "noon": found[len(found) - fifth :],
        "evening": middle[len(middle) - fifth :],
    }
    return {style: dict(group) for style, group in groups.items() if group}


def recolour(
    leaf: MaskedPhoto, source: str, method: str, styles: Styles, style: str, rng: np.random.Generator
) -> tuple[np.ndarray | None, str]:
    """Return a plausible composite and its reference's style; or None, and why the last was rejected.

    References are sampled from `style` first, and never from the photo `source` itself.
    """
    everyone = [(name, reference) for name in styles for key, reference in styles[name].items() if key != source]
    own = everyone if method == "welsh" else [x for x in everyone if x[0] == style]  # the study pairs Welsh's at random
    problem = "no reference"
    for name, reference in (pool[i] for pool in (own, everyone) for i in rng.permutation(len(pool))[:TRIES_IN_STYLE]):
        pixels = TRANSFERS[method](leaf, reference)
        if (found := rejection_reason(leaf.rgb, pixels)) is None:
            composite = leaf.photo.copy()
            composite[leaf.mask] = to_bytes(pixels)
            return composite, name
        problem = found
    return None, problem


def make_composites(root: Path, leaves: pd.DataFrame, styles: Styles) -> tuple[pd.DataFrame, Counter[str]]:
    """Write the composites, each style serving an equal share of the photos. Returns the manifest and the losses."""
    style_of = dict(zip(seeded_rng(SEED, "styles").permutation(leaves["source"].unique().tolist()), cycle(styles)))

    def compose(row: dict[str, str]) -> tuple[list[dict[str, str]], list[str]]:
        leaf, made, lost = MaskedPhoto(read_photo(root / row["real"]), read_mask(root / row["mask"])), [], []
        for variant, method in enumerate(TRANSFERS, 1):
            rng = seeded_rng(SEED, row["mask"], method)
            composite, outcome = recolour(leaf, row["source"], method, styles, style_of[row["source"]], rng)
            if composite is None:
                lost.append(outcome)
                continue
            path = f"composite_images/{Path(row['mask']).stem}_{variant}.png"
            write_image(root / path, composite)
            shared = {key: row[key] for key in ("mask", "real", "source", "label", "split")}
            made.append({"composite": path, **shared, "method": method, "style": outcome})
        return made, lost

    results = in_parallel(compose, leaves.to_dict("records"), "Making composites")
    return pd.DataFrame([row for made, _ in results for row in made]), Counter(x for _, lost in results for x in lost)
