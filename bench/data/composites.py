"""Three composites for each leaf: the choice of references, and the rejection of implausible results."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.console import in_parallel
from bench.data.images import read_photo, resize, to_bytes, to_lab, write_image
from bench.data.masks import read_mask
from bench.data.transfer import TRANSFERS, Leaf, Reference
from bench.seeds import SEED, stream

REFERENCES_PER_STYLE = 48
DRAWS_IN_STYLE = 12  # then as many again from any style
MIN_CHANGE = 25.0  # fMSE
MAX_CLIPPED = 0.15  # share of the leaf, beyond what the photo had
MAX_BLUE = 0.05
MAX_RED = 0.15

Styles = dict[str, dict[str, Reference]]  # style -> the reference's name -> its statistics


def flaw(before: np.ndarray, after: np.ndarray) -> str | None:
    """Why a recoloured leaf is implausible, if it is. Both are (N, 3) on the 0–255 scale."""
    stride = max(1, len(before) // 2000)
    before, after = before[::stride], to_bytes(after[::stride])
    if np.mean((after.astype(np.float32) - before) ** 2) < MIN_CHANGE:
        return "unchanged"
    if _clipped(after) - _clipped(before) > MAX_CLIPPED:
        return "clipped"
    blue, red = _unleaflike(after) - _unleaflike(before)
    return "blue" if blue > MAX_BLUE else "red" if red > MAX_RED else None


def _clipped(pixels: np.ndarray) -> float:
    return float(np.mean((pixels.max(1) >= 254) | (pixels.max(1) <= 2)))


def _unleaflike(pixels: np.ndarray) -> np.ndarray:
    """The shares of pixels that lie clearly on the blue side of grey, and on its red side."""
    _, a, b = to_lab(pixels).T
    return np.array([np.mean(b < -3), np.mean(a > 6)])


def given_styles(references: dict[str, list[Path]], size: int) -> Styles:
    """From the user's `references/<style>/` folders."""
    return {
        style or "given": {
            str(path): Reference(resize(read_photo(path, size), size))
            for path in stream(SEED, style).permutation(np.array(paths))[:REFERENCES_PER_STYLE]
        }
        for style, paths in references.items()
    }


def own_styles(root: Path, leaves: pd.DataFrame) -> Styles:
    """Five lighting groups of training photos: the brightest and darkest fifths, and the rest by warmth."""

    def describe(row: Any) -> tuple[str, Reference]:
        return row.source, Reference(read_photo(root / row.real), read_mask(root / row.mask))

    training = leaves[leaves["split"] == "train"].drop_duplicates("source")
    chosen = training.iloc[stream(SEED, "references").permutation(len(training))[: 5 * REFERENCES_PER_STYLE]]
    found = in_parallel(describe, list(chosen.itertuples()), "Reading references")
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


def make_composites(root: Path, leaves: pd.DataFrame, styles: Styles) -> tuple[pd.DataFrame, Counter[str]]:
    """Write the composites. Returns the manifest, and how many were lost to each flaw."""
    sources = stream(SEED, "styles").permutation(leaves["source"].unique().tolist())
    style_of = {source: list(styles)[i % len(styles)] for i, source in enumerate(sources)}
    everyone = [(style, name) for style in styles for name in styles[style]]

    def candidates(source: str, mask: str, method: str) -> Iterator[tuple[str, str]]:
        rng, own = stream(SEED, mask, method), [pair for pair in everyone if pair[0] == style_of[source]]
        for pool in everyone if method == "welsh" else own, everyone:  # the study pairs Welsh's at random
            yield from islice((pool[i] for i in rng.permutation(len(pool)) if pool[i][1] != source), DRAWS_IN_STYLE)

    def compose(row: Any) -> list[dict[str, str] | str]:
        leaf = Leaf(read_photo(root / row.real), read_mask(root / row.mask))
        outcomes: list[dict[str, str] | str] = []
        for variant, (method, transfer) in enumerate(TRANSFERS.items(), 1):
            outcome: dict[str, str] | str = "no reference"
            for style, name in candidates(row.source, row.mask, method):
                pixels = transfer(leaf, styles[style][name])
                if found := flaw(leaf.rgb, pixels):
                    outcome = found
                    continue
                composite, path = leaf.photo.copy(), f"composite_images/{Path(row.mask).stem}_{variant}.png"
                composite[leaf.mask] = to_bytes(pixels)
                write_image(root / path, composite)
                shared = {key: getattr(row, key) for key in ("mask", "real", "source", "label", "split")}
                outcome = {"composite": path, **shared, "method": method, "style": style}
                break
            outcomes.append(outcome)
        return outcomes

    outcomes = [x for made in in_parallel(compose, list(leaves.itertuples()), "Making composites") for x in made]
    lost = Counter(x for x in outcomes if isinstance(x, str))
    return pd.DataFrame([x for x in outcomes if isinstance(x, dict)]), lost
