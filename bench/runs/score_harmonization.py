"""Scores harmonizers against the real photos. All are scored together, so each photo's features serve them all."""

from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd

from bench.console import track
from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.data.prepared.dataset import Composite, Leaf
from bench.files import write_record
from bench.metrics.features import Inception, feature_networks
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim
from bench.parallel import chunked, parallel_map
from bench.runfolder import Entry, Run
from bench.runs.distances import distances
from bench.tables import write_csv

STAGE = "harmonization"
CPU_PIXELS, GPU_PIXELS = 2**16, 2**22  # in a batch

type Scored = tuple[Path, dict[str, object], np.ndarray]  # an entry's folder, a row of its table, and its output


def score_harmonizers(run: Run, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    """Write those of the entries' scores that are missing."""
    if unscored := [entry for entry in entries if not entry.scores(STAGE)]:
        _score_images(run, unscored, lpips)
    test = run.data.composites("test")
    sources = np.array([row.source for row in test])
    for space, network in feature_networks(inception).items():
        pending = [entry for entry in entries if not entry.scores_file(space.record(STAGE)).exists()]
        for entry in track(pending, f"Scoring harmonizers with {space.network}", len(pending)):
            real = network.of_files(run.data.paths(row.real for row in test), run.root / "features")
            outputs = network.of_files([entry.output(STAGE, row.name) for row in test])
            write_record(entry.scores_file(space.record(STAGE)), distances(space, outputs, real, sources, paired=True))


def _score_images(run: Run, entries: list[Entry], lpips: Lpips) -> None:
    data, photos = run.data, defaultdict(list)
    for composite in data.composites("test"):
        photos[composite.real].append(composite)
    count = max(1, (CPU_PIXELS if lpips.device.type == "cpu" else GPU_PIXELS) // data.size**2)

    def read(name: str) -> tuple[np.ndarray, list[Scored]]:
        real = read_photo(data.root / name)
        return real, [scored for row in photos[name] for scored in _pixel_scores(data.root, row, real, entries)]

    rows = defaultdict(list)
    for real, scored in track(parallel_map(read, photos), "Scoring harmonizers", len(photos)):
        reference = lpips.features(real[None])
        for chunk in chunked(scored, count):
            folders, scores, outputs = zip(*chunk, strict=True)
            for folder, row, distance in zip(
                folders, scores, lpips.distances(np.stack(outputs), reference), strict=True
            ):
                rows[folder].append(row | {"lpips": distance})
    for entry in entries:
        write_csv(entry.folder / "scores" / f"{STAGE}.csv", pd.DataFrame(rows[entry.folder]))
        _score_lighting(run, entry)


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
