"""Writes the tables and plots of every trial in a folder."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from bench.data.prepared.dataset import PreparedSet, data_note
from bench.downstream.summary import REAL, by_class, macro_f1, summarise
from bench.downstream.trials import Setting, Trial
from bench.report.figures import utility_figures
from bench.report.marks import UNKNOWN_TRAINING
from bench.report.plots import save_figure
from bench.tables import write_csv


def true_classes(data: PreparedSet, split: str) -> np.ndarray:
    return np.array([data.labels.index(photo.label) for photo in data.photos(split)])


def write_results(out: Path, data: PreparedSet, trials: Sequence[Trial], split: str) -> pd.DataFrame:
    """Compare the conditions within each setting and K. Returns the summary."""
    truth, groups = true_classes(data, split), defaultdict[tuple[Setting, int], list[Trial]](list)
    for baseline in sorted((x for x in trials if x.condition == REAL), key=lambda x: (x.setting.network, x.k, x.seed)):
        same_draw = [
            x for x in trials if (x.setting, x.seed) == (baseline.setting, baseline.seed) and x.k in (baseline.k, None)
        ]
        groups[baseline.setting, baseline.k or 0] += sorted(same_draw, key=lambda x: (x.condition != REAL, x.k is None))

    rows, summaries, classes = [], [], []
    for (setting, k), members in groups.items():
        facts = {"k": k, **asdict(setting), "split": split, "data_hash": data.hash, "data": data_note(data.synthetic)}
        predictions = defaultdict[str, dict[int, np.ndarray]](dict)
        for trial in members:
            predictions[trial.condition][trial.seed] = predicted = np.array(trial.predictions[split])
            score = {"condition": trial.condition, "seed": trial.seed, "macro_f1": float(macro_f1(truth, predicted))}
            rows.append(
                score
                | {key: getattr(trial, key) for key in ("real_photos", "generated_images", "device", "hardware")}
                | facts
            )
        table, outside = summarise(truth, predictions), {x.condition for x in members if x.outside}
        notes = [f"outside images; {UNKNOWN_TRAINING}" * (name in outside) for name in table["condition"]]
        summaries.append(table.assign(**facts, hardware=members[0].hardware, note=notes))
        classes.append(by_class(truth, predictions, data.labels).assign(**facts))

    summary = pd.concat(summaries, ignore_index=True)
    write_csv(out / "utility.csv", pd.DataFrame(rows))
    write_csv(out / "utility-summary.csv", summary)
    write_csv(out / "utility-classes.csv", pd.concat(classes))
    for name, figure in utility_figures(summary):
        save_figure(figure, out / "plots" / f"{name}.png")
    return summary
