"""Scores the translation track, where every method makes one diseased image of each healthy test photo."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression

from bench.console import track
from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.data.sources.classes import ClassPair
from bench.files import write_record
from bench.metrics.distribution import fid, kid, nearest_distance
from bench.metrics.diversity import MIN_IMAGES, diversity
from bench.metrics.features import Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim
from bench.runfolder import FLOOR, RAW_PASTE, UNTOUCHED, Entry, Run
from bench.runs.translations import write_translations
from bench.seeds import SEED
from bench.synthesis.edges import grown
from bench.synthesis.paste import raw_paste
from bench.tables import write_csv

STAGE = "translation"


def add_references(run: Run, device: torch.device) -> None:
    """Write the reference rows: real training photos, the untouched hosts, and the raw pastes."""
    hosts, floor = run.cases("translation"), dict[str, Path]()
    for label, rows in run.pastes.groupby("label"):
        photos = pd.Series(run.data.paths(x.real for x in run.data.photos("train", label)))
        floor |= dict(zip(rows["image"], photos.sample(frac=1, random_state=SEED), strict=False))
    references = {
        FLOOR: ("real training photos, the floor", floor),
        UNTOUCHED: ("the input, untouched", dict(zip(hosts["image"], run.data.paths(hosts["real"]), strict=True))),
        RAW_PASTE: ("not harmonized", {}),
    }
    for model, (note, files) in references.items():
        folder = run.root / "references" / model
        if not Entry.open(folder):
            (folder / "translations").mkdir(parents=True, exist_ok=True)
            for name, path in files.items():
                shutil.copyfile(path, folder / "translations" / name)
            if model == RAW_PASTE:
                write_translations(run, raw_paste, folder, device)
            Entry(folder=folder, model=model, track="reference", notes=[f"reference: {note}"]).save()


def score_translations(run: Run, pair: ClassPair, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    def real(split: str, label: str) -> np.ndarray:
        return inception.of_files(run.data.paths(x.real for x in run.data.photos(split, label)), run.root / "features")

    classifier, accuracy = _fit_classifier(
        {split: [real(split, x) for x in (pair.source, pair.target)] for split in ("val", "test")}
    )
    pastes = run.pastes
    against_input = _against_input(run, run.cases("translation"), entries, lpips)
    for entry in track(entries, "Scoring translations", len(entries)):
        made = pastes[[(entry.folder / "translations" / name).exists() for name in pastes["image"]]]
        features = inception.of_files([entry.folder / "translations" / name for name in made["image"]])
        spreads = {}
        for label in made["label"].unique():
            own, others = features[made["label"] == label], real("test", label)
            if min(len(own), len(others)) >= MIN_IMAGES:
                scores, points = diversity(others, own)
                spreads[label] = scores | {"points": points.round(3).tolist()}

        is_target = made["label"] == pair.target
        own, table = features[is_target], made[is_target][["image", "source"]]
        table["nearest_train"] = nearest_distance(own, real("train", pair.target), skip=int(entry.model == FLOOR))
        if classifier:
            table["called_diseased"] = classifier.predict(own)
        if entry.model != FLOOR:
            table = table.join(pd.DataFrame(against_input[entry.folder], index=table.index))
        write_csv(entry.folder / "scores" / "translation.csv", table)
        record: dict[str, Any] = {"classifier_accuracy": accuracy, "diversity": spreads}
        if len(own) > 1:
            wanted = real("test", pair.target)
            distance = kid(own, wanted)
            record |= {"kid": distance.value, "kid_without": distance.without, "fid": fid(own, wanted)}
        write_record(entry.folder / "scores" / f"{STAGE}.json", record)


def _fit_classifier(features: dict[str, list[np.ndarray]]) -> tuple[LogisticRegression | None, float | None]:
    """Fit a healthy-or-diseased classifier on `val`, which no method trains on. Also returns its test accuracy."""
    if not all(map(len, features["val"])):
        return None, None
    fold, test = (
        (np.concatenate(features[split]), np.repeat([0, 1], list(map(len, features[split]))))
        for split in ("val", "test")
    )
    classifier = LogisticRegression(class_weight="balanced", max_iter=1000).fit(*fold)
    return classifier, float(classifier.score(*test))


def _against_input(
    run: Run, hosts: pd.DataFrame, entries: list[Entry], lpips: Lpips
) -> dict[Path, list[dict[str, float]]]:
    """Compare each output with the healthy photo that it was made from. There is no ground truth here."""
    rows = defaultdict(list)
    for host in track(hosts.itertuples(), "Comparing with the inputs", len(hosts)):
        photo, background = read_photo(run.data.root / host.real), ~grown(read_mask(run.data.root / host.mask))
        reference = lpips.features(photo[None])
        for entry in (entry for entry in entries if entry.model != FLOOR):
            output = read_photo(entry.folder / "translations" / host.image)
            rows[entry.folder].append(
                {
                    "psnr": psnr(mse(output, photo)),
                    "ssim": ssim(output, photo),
                    "lpips": lpips.distances(output[None], reference)[0],
                    "background_psnr": psnr(mse(output, photo, background)),
                }
            )
    return rows
