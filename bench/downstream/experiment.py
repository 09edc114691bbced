"""`utility`: a classifier trained on K real photos a disease, with and without generated images."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bench.console import say
from bench.data.prepared.dataset import PreparedSet, one_per_photo
from bench.data.prepared.prepare import open_or_prepare
from bench.data.prepared.summary import describe
from bench.data.sources.classes import Hosts
from bench.device import hardware, pick_device, preserved_rng
from bench.downstream.classifier import BATCH, TRIAL, Classifier
from bench.downstream.conditions import Condition, Draw, conditions_of, draw_leaves
from bench.downstream.outside import OutsideImages
from bench.downstream.results import true_classes, write_results
from bench.downstream.summary import ALL_REAL, GENERATED, REAL, macro_f1
from bench.downstream.trials import FINE_TUNED, FROZEN, HELD_OUT, Setting, Trainer, Trial, Trials
from bench.errors import UserError
from bench.files import keep_settings, read_record
from bench.models.pretrained import DINO
from bench.outputs import output_folder
from bench.registry import METHODS, MethodSpec
from bench.runfolder import REFERENCES, require_same_photos, run_folder
from bench.training.budget import Budget

RECORD = "utility/utility.json"
BEST = "utility/classifier"
SET_SIZE = 256
IMAGES_PER_CLASS = {FINE_TUNED: 400, FROZEN: 32}
MIN_TEST_PHOTOS = 5  # of each class


@preserved_rng()
def utility(
    data: str | Path,
    out: str | Path | None = None,
    *,
    k: int | Sequence[int] = 10,
    seeds: Sequence[int] = (1, 2, 3),
    generators: Sequence[MethodSpec] = (),
    images: Mapping[str, str | Path] | None = None,
    classifier: str = DINO,
    frozen: bool = False,
    steps: int = 100,
    size: int | None = None,
    generator_steps: int = 300,
    split: str = "test",
    raw_paste: bool = False,
    copy_paste: bool = True,
    all_real: bool = True,
    limit: int | None = None,
    masks: str | Path | None = None,
    layout: str | None = None,
    healthy: Sequence[str] | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Train a classifier for each condition, K and draw, and return their summary.

    Each of `seeds` is one draw of the K photos. Choose settings with `split="val"`, and leave `test` for the end.
    `images` adds conditions by name, each from a folder of images that were made elsewhere.
    Calling it again continues, or adds other classifiers and K to the same tables.
    """
    ks, seeds = sorted({k} if isinstance(k, int) else set(k)), list(dict.fromkeys(seeds))
    if split not in HELD_OUT or not seeds or min(ks, default=0) < 1:
        raise UserError("--split is val or test, K is at least 1, and there must be at least one seed.")
    torch_device, out = pick_device(device), run_folder(out, data)
    conditions = conditions_of(generators, raw_paste=raw_paste, copy_paste=copy_paste, all_real=all_real)
    taken = {"", REAL, GENERATED, ALL_REAL, *REFERENCES, *METHODS, *(condition.name for condition in conditions)}
    if clashes := sorted(taken & set(images or ())):
        raise UserError(f"Give the images a name of their own. {clashes[0]!r} is empty, or a built-in condition's.")
    size = Classifier(classifier, ["a", "b"], size).size  # a wrong name fails at once
    setting = Setting(
        network=classifier, tuning=FROZEN if frozen else FINE_TUNED, steps=0 if frozen else steps, size=size
    )

    with output_folder(out, "run"):
        prepared = open_or_prepare(
            data,
            out / "utility" / "set",
            size=None,
            limit=limit,
            masks=masks,
            layout=layout,
            default_size=SET_SIZE,
            composites=False,
        )
        describe(prepared)
        require_same_photos(out, prepared)
        _require_enough_photos(prepared, split)
        _archive_earlier_format(out)
        stored = read_record(out / RECORD) if (out / RECORD).exists() else {}
        hosts = Hosts.find(prepared.labels, healthy)
        if "hosts" in stored and not healthy:
            hosts = Hosts(tuple(x for x in prepared.labels if x not in stored["hosts"]), stored["hosts"])
        hosts.describe()
        ks = _possible(ks, prepared, hosts)
        outside = {name: OutsideImages.open(Path(folder), prepared, hosts) for name, folder in (images or {}).items()}
        conditions[1:1] = [Condition(name, outside=found) for name, found in outside.items()]
        settings = {"data_hash": prepared.hash, "generator_steps": generator_steps, "hosts": hosts.diseases}
        settings |= {f"images of {name}": f"files with hash {found.hash}" for name, found in outside.items()}
        keep_settings(out, RECORD, stored | settings)

        trials, trainer = Trials(out / "utility" / "trials.jsonl"), Trainer(prepared, setting, torch_device)
        say(f"\n{classifier}, {setting.tuning}: {len(conditions)} conditions × {len(seeds)} draws at each K", "bold")
        for count, seed in product(ks, seeds):
            with TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
                leaves = draw_leaves(prepared, hosts, count, seed)
                draw = Draw(
                    prepared, hosts, leaves, seed, Budget(generator_steps, "steps"), Path(scratch), torch_device
                )
                for condition in conditions:
                    trial = Trial(
                        setting=setting,
                        condition=condition.name,
                        k=None if condition.name == ALL_REAL else count,
                        seed=seed,
                    )
                    if trial not in trials:
                        trial = _run_trial(trial, condition, draw, trainer)
                        _keep_if_best(out, trial, trainer)
                        trials.add(trial)
                        score = macro_f1(true_classes(prepared, split), np.array(trial.predictions[split]))
                        say(f"  K = {count}, draw {seed}, {condition.name}: macro-F1 {100 * score:.1f}")
        summary = write_results(out, prepared, trials.all(), split)
    asked = summary[list(asdict(setting))].eq(asdict(setting)).all(axis=1) & summary["k"].isin(ks)
    return summary[asked].reset_index(drop=True)


def _run_trial(trial: Trial, condition: Condition, draw: Draw, trainer: Trainer) -> Trial:
    setting, labels = trial.setting, draw.data.labels
    real = one_per_photo(draw.leaves) if trial.k else draw.data.photos("train")
    count = min(IMAGES_PER_CLASS[setting.tuning], setting.steps * BATCH // len(labels) or IMAGES_PER_CLASS[FROZEN])
    generated = draw.images(condition, setting.size, count)
    return replace(
        trial,
        real_photos=len(real),
        generated_images=sum(map(len, generated.values())),
        outside=bool(condition.outside),
        device=trainer.device.type,
        hardware=hardware(trainer.device),
        predictions=trainer(real, [generated.get(label, []) for label in labels], trial.seed),
    )


def _keep_if_best(out: Path, trial: Trial, trainer: Trainer) -> None:
    """Save the fine-tuned classifier if it is the best so far on `val`. Test photos never choose it."""
    predicted, record = trial.predictions.get("val"), out / BEST / TRIAL
    score = float(macro_f1(true_classes(trainer.data, "val"), np.array(predicted))) if predicted else 0.0
    if (
        trainer.model
        and trial.setting.tuning == FINE_TUNED
        and (not record.exists() or score >= read_record(record)["val_macro_f1"])
    ):
        facts = {"condition": trial.condition, "k": trial.k, "seed": trial.seed, "val_macro_f1": score}
        trainer.model.save(out / BEST, asdict(trial.setting) | facts)


def _require_enough_photos(data: PreparedSet, split: str) -> None:
    if len(data.labels) < 2:
        raise UserError(f"A classifier needs two classes, and there is only {data.labels[0]}.")
    for label in data.labels:
        if (count := len(data.photos(split, label))) < MIN_TEST_PHOTOS:
            raise UserError(
                f"{label} has {count} {split} photos, too few to show anything. Each class needs {MIN_TEST_PHOTOS}."
            )
        if not data.photos("train", label):
            raise UserError(f"{label} has no training photos.")


def _possible(ks: list[int], data: PreparedSet, hosts: Hosts) -> list[int]:
    """Lower each K to what every disease has, so that the tables state the K that was trained on."""
    sizes = [(len(data.photos("train", label)), label) for label in hosts.diseases]
    most, label = min(sizes, default=(ks[-1], ""))
    if ks[-1] > most:
        say(f"{label} has only {most} training photos, so K is {most}, not {ks[-1]}.", "yellow")
    return sorted({min(k, most) for k in ks})


def _archive_earlier_format(out: Path) -> None:
    """Keep the first release's results, whose generated images were made in another way, in a folder of their own."""
    if (out / RECORD).exists() and "network" in read_record(out / RECORD):
        (archive := out / "utility" / "earlier").mkdir(exist_ok=True)
        for name in (
            "utility.csv",
            "utility-summary.csv",
            "plots/utility-summary.png",
            "utility/predictions.jsonl",
            RECORD,
        ):
            if (out / name).exists():
                (out / name).rename(archive / Path(name).name)
        say(f"An earlier release's results have moved to {archive}.")
