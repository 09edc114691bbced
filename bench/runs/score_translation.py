"""Scores the translation track, where every method makes one diseased image of each healthy test photo."""

import shutil
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.linear_model import LogisticRegression

from bench.console import track
from bench.data.files.images import read_photo
from bench.data.files.masks import read_mask
from bench.files import write_record
from bench.metrics.distribution import nearest_distance
from bench.metrics.diversity import MIN_IMAGES, diversity
from bench.metrics.features import FeatureNetwork, Inception, feature_networks
from bench.metrics.perceptual import Lpips
from bench.metrics.pixel import mse, psnr, ssim
from bench.runfolder import FLOOR, RAW_PASTE, UNTOUCHED, Entry, Run
from bench.runs.distances import distances
from bench.runs.translations import PROVENANCE, write_translations
from bench.seeds import SEED
from bench.synthesis.edges import grown
from bench.synthesis.paste import raw_paste
from bench.tables import read_csv, write_csv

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
                write_translations(run, dict.fromkeys(run.pastes["label"], raw_paste), folder, device)
            Entry(folder=folder, model=model, track="reference", notes=[f"reference: {note}"]).save()


def score_translations(run: Run, entries: list[Entry], inception: Inception, lpips: Lpips) -> None:
    """Write those of the entries' scores that are missing."""
    unscored = [entry for entry in entries if not entry.scores(STAGE)]
    against_input = _against_input(run, [x for x in unscored if x.paired and x.model != FLOOR], lpips)
    for space, network in feature_networks(inception).items():
        scorer, pending = _Scorer(run, network), [x for x in entries if not x.scores_file(space.record(STAGE)).exists()]
        for entry in track(pending, f"Scoring translations with {space.network}", len(pending)):
            made = _images_of(run, entry)
            record: dict[str, Any] = {"diseases": {}}
            for disease, images in made[made["label"].isin(run.diseases)].groupby("label"):
                own, real = scorer.outputs(entry, images), scorer.real("test", disease)
                record["diseases"][disease] = distances(space, own, real, images["source"].to_numpy(), paired=False)
            if network is inception:
                table = scorer.per_image(entry, made).join(against_input[entry.folder], on="image")
                write_csv(entry.folder / "scores" / f"{STAGE}.csv", table)
                for disease, scores in record["diseases"].items():
                    scores["classifier_accuracy"] = scorer.classifiers[disease][1]
                record["diversity"] = scorer.diversity(entry, made)
            write_record(entry.scores_file(space.record(STAGE)), record)


def _images_of(run: Run, entry: Entry) -> pd.DataFrame:
    """List the entry's diseased images, each with its `source` and `label`."""
    listed = run.pastes if entry.paired else read_csv(entry.folder / PROVENANCE)
    return listed.loc[[entry.output(STAGE, name).exists() for name in listed["image"]], ["image", "source", "label"]]


@dataclass
class _Scorer:
    run: Run
    network: FeatureNetwork

    def real(self, split: str, label: str) -> np.ndarray:
        paths = self.run.data.paths(x.real for x in self.run.data.photos(split, label))
        return self.network.of_files(paths, self.run.root / "features")

    def outputs(self, entry: Entry, images: pd.DataFrame) -> np.ndarray:
        return self.network.of_files([entry.output(STAGE, name) for name in images["image"]])

    @cached_property
    def classifiers(self) -> dict[str, tuple[LogisticRegression | None, float | None]]:
        return {
            x.target: _fit_classifier({y: [self.real(y, x.source), self.real(y, x.target)] for y in ("val", "test")})
            for x in self.run.pairs
        }

    def per_image(self, entry: Entry, made: pd.DataFrame) -> pd.DataFrame:
        tables = []
        for disease, images in made[made["label"].isin(self.run.diseases)].groupby("label"):
            own, classifier = self.outputs(entry, images), self.classifiers[disease][0]
            nearest = nearest_distance(own, self.real("train", disease), skip=int(entry.model == FLOOR))
            called = {"called_diseased": classifier.predict(own)} if classifier else {}
            tables.append(images.assign(nearest_train=nearest, **called))
        return pd.concat(tables)

    def diversity(self, entry: Entry, made: pd.DataFrame) -> dict[str, dict[str, Any]]:
        spreads = {}
        for label, images in made.groupby("label", sort=False):
            if min(len(images), len(self.run.data.photos("test", label))) >= MIN_IMAGES:
                scores, points = diversity(self.real("test", label), self.outputs(entry, images))
                spreads[label] = scores | {"points": points.round(3).tolist()}
        return spreads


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


def _against_input(run: Run, entries: list[Entry], lpips: Lpips) -> dict[Path, pd.DataFrame]:
    """Compare each output with the healthy photo that it was made from. There is no ground truth here."""
    rows, hosts = defaultdict[Path, dict[str, dict[str, float]]](dict), run.cases(STAGE).groupby(["real", "mask"])
    for (real, mask), cases in track(hosts if entries else (), "Comparing with the inputs", len(hosts)):
        photo, background = read_photo(run.data.root / real), ~grown(read_mask(run.data.root / mask))
        reference = lpips.features(photo[None])
        for entry, name in product(entries, cases["image"]):
            if entry.output(STAGE, name).exists():
                output = read_photo(entry.output(STAGE, name))
                rows[entry.folder][name] = {
                    "psnr": psnr(mse(output, photo)),
                    "ssim": ssim(output, photo),
                    "lpips": lpips.distances(output[None], reference)[0],
                    "background_psnr": psnr(mse(output, photo, background)),
                }
    return defaultdict(pd.DataFrame, {x: pd.DataFrame.from_dict(scores, orient="index") for x, scores in rows.items()})
