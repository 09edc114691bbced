"""Fit the probe of `bench/synthesis/diagnosis.py`, and check it on each crop while that crop is left out.

    python tools/fit_diagnosis.py CROP...

Each folder holds `images/<class>/` and `masks/<class>/`, with a class named `healthy`. What is not a leaf is taken from
the photos' backgrounds: soil, hands and paper.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from safetensors.numpy import save_file
from sklearn.linear_model import LogisticRegression

from bench.data.files.images import to_lab
from bench.data.files.masks import pieces
from bench.data.specimen import Specimen
from bench.device import pick_device
from bench.seeds import seeded_rng
from bench.synthesis.diagnosis import DISEASED, HEALTHY, NO_LEAF, WEIGHTS, mean_features

PHOTOS = 150  # of a crop's healthy leaves, and of its diseased ones
MIN_BACKGROUND = 0.06  # share of the photo
PENALTY = 0.025


def background(leaf: Specimen) -> Specimen | None:
    """Cut out the largest region that is neither the leaf nor green, if it is large enough."""
    bare = ~leaf.mask & (cv2.blur(to_lab(leaf.photo)[..., 1], (7, 7)) > 0)
    regions = pieces(cv2.morphologyEx(bare.view(np.uint8), cv2.MORPH_OPEN, np.ones((15, 15))) > 0)
    return Specimen(leaf.photo, regions[0]) if regions and regions[0].mean() >= MIN_BACKGROUND else None


def examples(crop: Path) -> Iterator[tuple[str, Specimen]]:
    photos = sorted(crop.glob("images/*/*"))
    photos = [photos[n] for n in seeded_rng(crop.name).permutation(len(photos))]
    for truth in HEALTHY, DISEASED:
        for number, photo in enumerate(
            [x for x in photos if (x.parent.name == HEALTHY) == (truth == HEALTHY)][:PHOTOS]
        ):
            yield truth, (leaf := Specimen(photo, crop / "masks" / photo.parent.name / f"{photo.stem}.png"))
            if number % 4 == 0 and (other := background(leaf)):
                yield NO_LEAF, other


def fit(rows: pd.DataFrame) -> LogisticRegression:
    probe = LogisticRegression(alpha=PENALTY, class_weight="balanced", max_iter=1000)
    return probe.fit(list(rows["features"]), rows["truth"])


def main(crops: list[Path]) -> None:
    device = pick_device()
    rows = pd.DataFrame(
        [(crop.name, truth, mean_features(leaf, device)) for crop in crops for truth, leaf in examples(crop)],
        columns=["crop", "truth", "features"],
    )
    for crop, held_out in rows.groupby("crop"):
        rows.loc[held_out.index, "called"] = fit(rows[rows["crop"] != crop]).predict(list(held_out["features"]))
    print(pd.crosstab([rows["crop"], rows["truth"]], rows["called"]))
    probe = fit(rows)
    save_file({"weight": probe.coef_.astype("f4", order="C"), "bias": probe.intercept_.astype("f4")}, WEIGHTS)


if __name__ == "__main__":
    main([Path(folder) for folder in sys.argv[1:]])
