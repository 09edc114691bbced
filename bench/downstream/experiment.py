"""`utility`: a classifier trained on K real photos a disease, with and without generated images."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from bench.console import say
from bench.data.images import read_photo, resize
from bench.data.prepare import describe, open_or_prepare
from bench.data.prepared import PreparedSet, data_note
from bench.device import hardware, pick_device
from bench.downstream.classifier import BATCH, Tuning, build, fit_and_predict
from bench.downstream.conditions import GENERATED, IMAGES_PER_CLASS, RAW_PASTE, Draw, draw_leaves
from bench.downstream.summary import ALL_REAL, REAL, macro_f1, summarise
from bench.errors import UserError
from bench.files import claim, keep_settings
from bench.journal import Journal
from bench.parallel import ahead
from bench.registry import method_class
from bench.report.columns import LAYOUTS
from bench.report.plots import bars, save_figure
from bench.runfolder import run_folder
from bench.tables import write_csv
from bench.training.budget import Budget
from models.pretrained import CLASSIFIER

RECORD = "utility/utility.json"
SET_SIZE = 256


def utility(
    data: str | Path,
    out: str | Path | None = None,
    *,
    k: int = 10,
    seeds: Sequence[int] = (1, 2, 3, 4, 5),
    generators: Sequence[str] = (),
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
    on, seeds = pick_device(device), list(dict.fromkeys(seeds))
    tuning = Tuning(network=classifier, steps=steps, size=size)
    conditions = [REAL, *[RAW_PASTE] * raw_paste, *(method_class(x).name for x in generators), GENERATED, ALL_REAL]
    out = run_folder(out, data)
    build(classifier, 2)  # so that a wrong name fails at once

    with claim(out, "run"):
        prepared = open_or_prepare(
            data, out / "utility" / "set", size=None, limit=limit, masks=masks, default_size=SET_SIZE, composites=False
        )
        describe(prepared)
        classes, test = sorted(prepared.photos("train")["label"].unique()), prepared.photos(split)
        test = test[test["label"].isin(classes)]
        if test["label"].nunique() < 2:
            raise UserError(
                f"A classifier needs two classes with training and {split} photos. There are: {', '.join(classes)}."
            )
        settings = {"k": k, **asdict(tuning), "generator_steps": generator_steps, "split": split}
        settings["data_hash"] = prepared.hash
        keep_settings(out, RECORD, settings)
        truth, test_photos = test["label"].map(classes.index).to_numpy(), _photos(prepared, test, size)

        journal = Journal(out / "utility" / "predictions.jsonl", "key")
        say(f"\nFine-tuning {classifier}: {steps} steps × {len(conditions)} conditions × {len(seeds)} draws", "bold")
        for seed in seeds:
            with TemporaryDirectory(dir=out, prefix=".partial-") as scratch:
                leaves = draw_leaves(prepared, k, seed)
                draw = Draw(prepared, leaves, seed, Budget(generator_steps, "steps"), Path(scratch), on)
                for condition in (x for x in conditions if f"{x} {seed}" not in journal.items):
                    rows = prepared.photos("train") if condition == ALL_REAL else leaves.drop_duplicates("source")
                    real = [_photos(prepared, rows[rows["label"] == label], size) for label in classes]
                    made = draw.images(condition, size, min(IMAGES_PER_CLASS, steps * BATCH // len(classes)))
                    predicted = fit_and_predict(real, [made.get(x, []) for x in classes], test_photos, tuning, seed, on)
                    counts = {"real_photos": len(rows), "generated_images": sum(map(len, made.values()))}
                    journal.add({"key": f"{condition} {seed}", "predicted": predicted.tolist(), "counts": counts})
                    say(f"  draw {seed}, {condition}: macro-F1 {macro_f1(truth, predicted):.3f}")

        facts = settings | {"device": on.type, "hardware": hardware(on), "data": data_note(prepared.drawn)}
        return _write_results(out, journal, truth, conditions, seeds, facts)


def _photos(data: PreparedSet, rows: pd.DataFrame, size: int) -> np.ndarray:
    return np.stack(list(ahead(lambda path: resize(read_photo(path), size), data.paths(rows["real"]))))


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
