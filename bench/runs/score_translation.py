"""Scores the translation track, where every method makes one diseased image of each healthy test photo."""

import shutil
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

from bench.console import track
from bench.data.classes import ClassPair
from bench.data.images import read_photo
from bench.data.masks import read_mask
from bench.files import write_record
from bench.metrics.distribution import fid, kid, nearest_distance
from bench.metrics.diversity import MIN_IMAGES, diversity
from bench.metrics.features import Inception
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim
from bench.runfolder import FLOOR, RAW_PASTE, UNTOUCHED, Entry, Run
from bench.seeds import SEED
from bench.tables import write_csv

STAGE = "translation"


def add_references(run: Run) -> None:
    """The rows to read the others against: real training photos, the hosts as they are, and the raw pastes."""
    pastes, hosts, floor = run.pastes, run.cases("translation"), dict[str, Path]()
    for label, rows in pastes.groupby("label"):
        photos = run.data.photos("train", label).sample(frac=1, random_state=SEED)
        floor |= dict(zip(rows["image"], run.data.paths(photos["real"]), strict=False))
    untouched = dict(zip(hosts["image"], run.data.paths(hosts["real"]), strict=True))
    references = {
        FLOOR: ("reference: real training photos, the floor", floor),
        UNTOUCHED: ("reference: the input, untouched", untouched),
        RAW_PASTE: ("reference: not harmonized", {x: run.probes / "raw-pastes" / x for x in pastes["image"]}),
    }
    for model, (note, files) in references.items():
        folder = run.root / "references" / model
        if not Entry.open(folder):
            (folder / "translations").mkdir(parents=True, exist_ok=True)
            for name, path in files.items():
                shutil.copyfile(path, folder / "translations" / name)
            Entry(folder=folder, model=model, track="reference", notes=[note]).save()


def score_translations(run: Run, pair: ClassPair, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    def real(split: str, label: str) -> np.ndarray:
        return inception.of_files(run.data.paths(run.data.photos(split, label)["real"]), run.root / "features")

    judge, accuracy = _fit_judge(
        {split: [real(split, x) for x in (pair.source, pair.target)] for split in ("val", "test")}
    )
    pastes = run.pastes
    against_input = _against_input(run, run.cases("translation"), entries, lpips)
    for entry in track(entries, "Scoring translations"):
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
        if judge:
            table["called_diseased"] = judge.predict(own)
        if entry.model != FLOOR:
            table = table.join(pd.DataFrame(against_input[entry.folder], index=table.index))
        write_csv(entry.folder / "scores" / "translation.csv", table)
        record: dict[str, Any] = {"classifier_accuracy": accuracy, "diversity": spreads}
        if len(own) > 1:
            wanted = real("test", pair.target)
            distance = kid(own, wanted)
            record |= {"kid": distance.value, "kid_without": distance.without, "fid": fid(own, wanted)}
        write_record(entry.folder / "scores" / f"{STAGE}.json", record)


def _fit_judge(features: dict[str, list[np.ndarray]]) -> tuple[LogisticRegression | None, float | None]:
    """A healthy-or-diseased classifier fitted on `val`, which no method trains on, and its test accuracy."""
    if not all(map(len, features["val"])):
        return None, None
    fold, test = (
        (np.concatenate(features[split]), np.repeat([0, 1], list(map(len, features[split]))))
        for split in ("val", "test")
    )
    judge = LogisticRegression(class_weight="balanced", max_iter=1000).fit(*fold)
    return judge, float(judge.score(*test))


def _against_input(
    run: Run, hosts: pd.DataFrame, entries: list[Entry], lpips: Lpips
) -> dict[Any, list[dict[str, float]]]:
    """How far each output is from the healthy photo that it was made of. There is no ground truth here."""
    rows = defaultdict(list)
    for host in track(list(hosts.itertuples()), "Comparing with the inputs"):
        photo, background = read_photo(run.data.root / host.real), ~read_mask(run.probes / "paste-masks" / host.image)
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
