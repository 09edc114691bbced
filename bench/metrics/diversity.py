"""How generated images spread among real ones: the study's Table 6, with precision and recall."""

import numpy as np
from scipy.spatial import ConvexHull
from sklearn.manifold import TSNE
from sklearn.metrics import davies_bouldin_score, silhouette_score

from bench.metrics.distribution import precision_recall
from bench.seeds import SEED, seeded_rng

MIN_IMAGES = 5  # a hull in three dimensions needs four, and so do three neighbours
MAX_IMAGES = 100  # as in the study


def diversity(real: np.ndarray, generated: np.ndarray) -> tuple[dict[str, float], np.ndarray]:
    """Return the scores, and the 3-D t-SNE points (2, n, 3) of the real and the generated features.

    Both sides get the same number of images, since a hull grows with its points.
    """
    n = min(len(real), len(generated), MAX_IMAGES)
    real, generated = (x[seeded_rng(SEED, len(x)).permutation(len(x))[:n]] for x in (real, generated))
    # scikit-learn's least learning rate, 50, flings a few of so few points far out, and they would decide the hulls.
    tsne = TSNE(
        3, perplexity=min(30, (2 * n - 1) / 3), learning_rate=n / 12, method="exact", max_iter=600, random_state=SEED
    )
    points, sides = tsne.fit_transform(np.concatenate([real, generated])), np.repeat([0, 1], n)
    real_volume, generated_volume = (ConvexHull(side, qhull_options="QJ").volume for side in np.split(points, 2))
    precision, recall = precision_recall(real, generated)
    scores = {
        "n": n,
        "silhouette": float(silhouette_score(points, sides)),
        "davies_bouldin": float(davies_bouldin_score(points, sides)),
        "hull_ratio": generated_volume / real_volume,
        "precision": precision,
        "recall": recall,
    }
    return scores, points.reshape(2, n, 3)
