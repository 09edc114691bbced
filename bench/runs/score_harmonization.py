"""Scores harmonizers against the real photos. All are scored together, so each photo's features serve them all."""

from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import track
from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import Composite, Leaf
from bench.files import write_record
from bench.metrics.distribution import fid
from bench.metrics.features import FEATURES, Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim
from bench.parallel import chunked, parallel_map
from bench.runfolder import Entry, Run
from bench.tables import write_csv

STAGE = "harmonization"
BATCH_PIXELS = {"cpu": 2**16, "cuda": 2**22}

Scored = tuple[Path, dict[str, object], np.ndarray]  # an entry's folder, a row of its table, and its output


def score_harmonizers(run: Run, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    data = run.data
    test = data.composites("test")
    photos: dict[str, list[Composite]] = {}
    for composite in test:
        photos.setdefault(composite.real, []).append(composite)
    count = max(1, BATCH_PIXELS[lpips.device.type] // data.size**2)

    def read(name: str) -> tuple[np.ndarray, list[Scored]]:
        real = read_photo(data.root / name)
        return real, [scored for row in photos[name] for scored in _pixel_scores(data.root, row, real, entries)]

    # Allocated at once: small arrays that were kept one by one would pin the heap between the networks' large ones.
    real_features, *others = np.empty((1 + len(entries), len(test), FEATURES), np.float32)
    features = dict(zip((entry.folder for entry in entries), others, strict=True))
    rows: dict[Path, list[dict[str, object]]] = {entry.folder: [] for entry in entries}
    for real, scored in track(parallel_map(read, photos), "Scoring harmonizers", len(photos)):
        reference, done = lpips.features(real[None]), len(rows[entries[0].folder])
        real_features[done : done + len(scored) // len(entries)] = inception(real[None])
        for chunk in chunked(scored, count):
            folders, scores, outputs = zip(*chunk, strict=True)
            batch = np.stack(outputs)
            deep = zip(folders, scores, lpips.distances(batch, reference), inception(batch), strict=True)
            for folder, row, distance, feature in deep:
                features[folder][len(rows[folder])] = feature
                rows[folder].append(row | {"lpips": distance})

    for entry in entries:
        write_csv(entry.folder / "scores" / "harmonization.csv", pd.DataFrame(rows[entry.folder]))
        _score_lighting(run, entry)
        distance = fid(features[entry.folder], real_features)
        write_record(entry.folder / "scores" / f"{STAGE}.json", {"fid": distance})


def _pixel_scores(root: Path, row: Composite, real: np.ndarray, entries: list[Entry]) -> list[Scored]:
    name, mask = row.name, read_mask(root / row.mask)
    shared: dict[str, object] = {"image": name, "source": row.source, "label": row.label, "method": row.method}
    shared |= {"mask_share": mask.mean(), "fmse_before": mse(read_photo(root / row.composite), real, mask)}
    scored = []
    for entry in entries:
        output = read_photo(entry.folder / "predictions" / name)
        error = mse(output, real)
        scores = {"mse": error, "fmse": mse(output, real, mask), "psnr": psnr(error), "ssim": ssim(output, real)}
        if (raw := entry.folder / "raw" / name).exists():
            scores["mse_raw"] = mse(read_photo(raw), real)
        scored.append((entry.folder, shared | scores, output))
    return scored


def _score_lighting(run: Run, entry: Entry) -> None:
    """Score `relit` and `drift`. An outside method has outputs for neither."""

    def score(leaf: Leaf) -> dict[str, object]:
        name, (real, mask) = Path(leaf.mask).name, run.data.read(leaf)
        errors = {key: mse(read_photo(entry.folder / key / name), real, mask) for key in ("relit", "drift")}
        return {"image": name, "source": leaf.source, **errors}

    if (entry.folder / "relit").exists():
        write_csv(entry.folder / "scores" / "lighting.csv", pd.DataFrame(parallel_map(score, run.data.leaves("test"))))
