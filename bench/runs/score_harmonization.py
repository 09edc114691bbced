"""Scores harmonizers against the real photos. All are scored together, so each photo's features serve them all."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.console import track
from bench.data.images import read_photo
from bench.data.masks import read_mask
from bench.files import write_record
from bench.metrics.distribution import fid
from bench.metrics.features import FEATURES, Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim, symptoms_kept
from bench.parallel import ahead, chunked
from bench.runfolder import Entry, Run
from bench.synthesis.paste import core
from bench.tables import write_csv

STAGE = "harmonization"
BATCH_PIXELS = {"cpu": 2**16, "cuda": 2**22}


def score_harmonizers(run: Run, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    data = run.data
    test = data.composites("test")
    photos = list(test.groupby("real", sort=False))
    count = max(1, BATCH_PIXELS[lpips.device.type] // data.size**2)

    def read(item: tuple[str, pd.DataFrame]) -> tuple[np.ndarray, list[tuple[Path, dict[str, Any], np.ndarray]]]:
        real = read_photo(data.root / item[0])
        return real, [scored for row in item[1].itertuples() for scored in _pixel_scores(data.root, row, real, entries)]

    # Allocated at once: small arrays that were kept one by one would pin the heap between the networks' large ones.
    real_features, *others = np.empty((1 + len(entries), len(test), FEATURES), np.float32)
    features = dict(zip((entry.folder for entry in entries), others, strict=True))
    rows: dict[Path, list[dict[str, Any]]] = {entry.folder: [] for entry in entries}
    for real, scored in track(ahead(read, photos), "Scoring harmonizers", len(photos)):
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
        _score_probes(run, entry)
        distance = fid(features[entry.folder], real_features)
        write_record(entry.folder / "scores" / f"{STAGE}.json", {"fid": distance})


def _pixel_scores(
    root: Path, row: Any, real: np.ndarray, entries: list[Entry]
) -> list[tuple[Path, dict[str, Any], np.ndarray]]:
    name, mask = Path(row.composite).name, read_mask(root / row.mask)
    shared = {"image": name, "source": row.source, "label": row.label, "method": row.method}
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


def _score_probes(run: Run, entry: Entry) -> None:
    """`relit`, `drift`, `symptoms` and `hue_shift`. An outside method has outputs for none of them."""
    if not (entry.folder / "relit").exists():
        return

    def lighting(row: Any) -> dict[str, Any]:
        name = Path(row.mask).name
        real, mask = run.data.read(row)
        errors = {key: mse(read_photo(entry.folder / key / name), real, mask) for key in ("relit", "drift")}
        return {"image": name, "source": row.source, **errors}

    def symptoms(row: Any) -> dict[str, Any]:
        before, after = (read_photo(x / row.image) for x in (run.probes / "raw-pastes", entry.folder / "translations"))
        kept, turn = symptoms_kept(before, after, core(read_mask(run.probes / "paste-masks" / row.image)))
        return {"image": row.image, "source": row.source, "label": row.label, "symptoms": kept, "hue_shift": turn}

    for work, table in (lighting, run.data.leaves("test")), (symptoms, run.pastes):
        if len(table):
            scores = pd.DataFrame(list(ahead(work, table.itertuples())))
            write_csv(entry.folder / "scores" / f"{work.__name__}.csv", scores)
