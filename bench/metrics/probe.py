"""A classifier two-sample test (Lopez-Paz and Oquab, 2017): can a linear probe tell generated images from real ones?"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from bench.seeds import SEED, seeded_rng

FOLDS = 5


def probe_accuracy(generated: np.ndarray, real: np.ndarray, sources: np.ndarray) -> pd.DataFrame:
    """Classify the features, (n, d), by cross-validation. Returns each `source` photo's `accuracy`.

    `sources` names the photo behind each generated image. Row i of `real` is held out with row i of `generated`, so
    every fold is balanced and chance is 50%. If one side is longer, a random part of it is used.
    """
    n = min(len(generated), len(real))
    own, other = (np.sort(seeded_rng(SEED, len(x)).permutation(len(x))[:n]) for x in (generated, real))
    features, truth, groups = (
        np.concatenate([generated[own], real[other]]),
        np.repeat([1, 0], n),
        np.tile(sources[own], 2),
    )
    folds = GroupKFold(min(FOLDS, len(set(groups))), shuffle=True, random_state=SEED)
    probe = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    correct = cross_val_predict(probe, features, truth, groups=groups, cv=folds) == truth
    return pd.DataFrame({"source": groups, "accuracy": correct}).groupby("source", as_index=False).mean()
