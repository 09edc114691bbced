"""`utility`: a classifier trained on K real photos a disease, with and without generated images."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bench.baselines.composite import Composite
from bench.console import say
from bench.data.files.images import read_photo, resize
from bench.data.prepared.dataset import Leaf, PreparedSet, data_note, one_per_photo
from bench.data.prepared.prepare import open_or_prepare
from bench.data.prepared.summary import describe
from bench.data.sources.classes import is_healthy
from bench.device import hardware, pick_device, preserved_rng
from bench.downstream.classifier import BATCH, Tuning, build, fit_and_predict
from bench.downstream.conditions import Condition, Draw, draw_leaves
from bench.downstream.summary import ALL_REAL, REAL, macro_f1, summarise
from bench.errors import UserError
from bench.files import keep_settings
from bench.generation.choice import DEFAULT_MODE
from bench.journal import Journal
from bench.models.pretrained import CLASSIFIER
from bench.outputs import output_folder
from bench.parallel import parallel_map
from bench.registry import MethodSpec, get_method
from bench.report.columns import LAYOUTS
from bench.report.plots import bars, save_figure
from bench.runfolder import require_same_photos, run_folder
from bench.tables import write_csv
from bench.training.budget import Budget

RECORD = "utility/utility.json"
SET_SIZE = 256
IMAGES_PER_CLASS = 400
MIN_TEST_PHOTOS = 5  # of each class


@preserved_rng()
def utility(
    data: str | Path,
    out: str | Path | None = None,
    *,
    k: int = 10,
    seeds: Sequence[int] = (1, 2, 3, 4, 5),
    generators: Sequence[MethodSpec] = (),
    classifier: str = CLASSIFIER,
    steps: int = 100,
    size: int = 224,
    generator_steps: int = 300,
    split: str = "test",
    raw_paste: bool = True,
    limit: int | None = None,
    masks: str | Path | None = None,
    device: str | None = None,
) -> pd.DataFrame:
    """Write `utility.csv`, a row for each condition and draw, and return their summary. Calling it again continues.

    Each of `seeds` is one draw of the K photos. Choose settings with `split="val"`, and leave `test` for the end.
    """
    if split not in ("val", "test") or not seeds:
        raise UserError("--split is val or test, and there must be at least one seed.")
    torch_device, seeds = pick_device(device), list(dict.fromkeys(seeds))
    tuning = Tuning(network=classifier, steps=steps, size=size)
    conditions = [Condition(REAL), *[Condition("raw-paste", Composite)] * raw_paste]
    conditions += [Condition(method.name, method) for method in map(get_method, generators)]
    conditions += [Condition("generated", mode=DEFAULT_MODE), Condition(ALL_REAL)]
    out = run_folder(out, data)
    build(classifier, 2)  # so that a wrong name fails at once

    with output_folder(out, "run"):
        prepared = open_or_prepare(
            data, out / "utility" / "set", size=None, limit=limit, masks=masks, default_size=SET_SIZE, composites=False
        )
        describe(prepared)
        require_same_photos(out, prepared)
        classes, test = prepared.labels, prepared.photos(split)
        _require_enough_photos(prepared, k, split)
        settings = {"k": k, **asdict(tuning), "generator_steps": generator_steps, "split": split}
        settings["data_hash"] = prepared.hash
        keep_settings(out, RECORD, settings)
        truth, test_photos = np.array([classes.index(x.label) for x in test]), _photos(prepared, test, size)

        journal = Journal(out / "utility" / "predictions.jsonl", "key")
        say(f"\nFine-tuning {classifier}: {steps} steps × {len(conditions)} conditions × {len(seeds)} draws", "bold")
        for seed in seeds:
            with TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
                leaves = draw_leaves(prepared, k, seed)
                draw = Draw(prepared, leaves, seed, Budget(generator_steps, "steps"), Path(scratch), torch_device)
                for condition in (x for x in conditions if f"{x.name} {seed}" not in journal.items):
                    rows = prepared.photos("train") if condition.name == ALL_REAL else one_per_photo(leaves)
                    real = [_photos(prepared, [x for x in rows if x.label == label], size) for label in classes]
                    made = draw.images(condition, size, min(IMAGES_PER_CLASS, steps * BATCH // len(classes)))
                    predicted = fit_and_predict(
                        real, [made.get(x, []) for x in classes], test_photos, tuning, seed, torch_device
                    )
                    counts = {"real_photos": len(rows), "generated_images": sum(map(len, made.values()))}
                    journal.add({"key": f"{condition.name} {seed}", "predicted": predicted.tolist(), "counts": counts})
                    say(f"  draw {seed}, {condition.name}: macro-F1 {macro_f1(truth, predicted):.3f}")

        facts = settings | {
            "device": torch_device.type,
            "hardware": hardware(torch_device),
            "data": data_note(prepared.synthetic),
        }
        return _write_results(out, journal, truth, [x.name for x in conditions], seeds, facts)


def _require_enough_photos(data: PreparedSet, k: int, split: str) -> None:
    if len(data.labels) < 2:
        raise UserError(f"A classifier needs two classes, and there is only {data.labels[0]}.")
    for label in data.labels:
        if (count := len(data.photos(split, label))) < MIN_TEST_PHOTOS:
            raise UserError(
                f"{label} has {count} {split} photos, too few to show anything. Each class needs {MIN_TEST_PHOTOS}."
            )
        if (count := len(data.photos("train", label))) < (1 if is_healthy(label) else k):
            raise UserError(f"{label} has {count} training photos, so K cannot be {k}. Lower -k.")


def _photos(data: PreparedSet, rows: list[Leaf], size: int) -> np.ndarray:
    return np.stack(list(parallel_map(lambda path: resize(read_photo(path), size), data.paths(x.real for x in rows))))


def _write_results(
    out: Path, journal: Journal, truth: np.ndarray, conditions: list[str], seeds: list[int], facts: dict[str, object]
) -> pd.DataFrame:
    items = {name: [journal.items[f"{name} {seed}"] for seed in seeds] for name in conditions}
    predictions = {name: [np.array(item["predicted"]) for item in each] for name, each in items.items()}
    rows = [
        {"condition": name, "seed": seed, "macro_f1": float(macro_f1(truth, predicted)), **item["counts"], **facts}
        for name in items
        for seed, item, predicted in zip(seeds, items[name], predictions[name], strict=True)
    ]
    summary = summarise(truth, predictions).assign(**facts)
    write_csv(out / "utility.csv", pd.DataFrame(rows))
    write_csv(out / "utility-summary.csv", summary)
    shown = [column for column in LAYOUTS["utility-summary"].columns if column.key in ("macro_f1", "gain")]
    save_figure(bars(summary, shown, names="condition"), out / "plots" / "utility-summary.png")
    return summary
