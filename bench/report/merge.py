"""Adds the rows of a published folder, which holds only tables, to those of other runs."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bench.report.collect import LOSSES, TSNE, require_comparable
from bench.report.columns import LAYOUTS
from bench.runfolder import REFERENCES

SETTINGS = "data_hash", "protocol", "size", "fid_network"
RANKED_BY = {"harmonization": "fmse", "ablation": "fmse", "translation": "kid", "translation-classes": "kid"}
# What a newer row replaces. Any other table is replaced whole.
ROW_KEYS = dict.fromkeys([*RANKED_BY, "diversity", "efficiency", "breakdown", TSNE], ("model",)) | {
    "claims": ("claim", "metric"),
    "workstation": ("hardware",),
    "hyperparameters": ("model", "track"),
    LOSSES: ("model", "track"),
}

type Tables = Mapping[str, pd.DataFrame]


def merge(newer: Tables, older: Tables, places: tuple[Path, Path]) -> dict[str, pd.DataFrame]:
    """Keep those of the older rows for which there is no newer one. `places` names the two in a refusal."""
    require_comparable(list(zip(places, map(_settings, (newer, older)), strict=True)))
    shared = {name: _merged(name, newer[name], older[name]) for name in newer.keys() & older.keys() & ROW_KEYS.keys()}
    return {**older, **newer, **shared}


def _settings(tables: Tables) -> dict[str, object]:
    def values(name: str, key: str) -> str:
        return ", ".join(
            sorted(f"{x:g}" if isinstance(x, float) else str(x) for x in tables[name][key].dropna().unique())
        )

    places = [(name, key) for name in RANKED_BY for key in SETTINGS]
    found = {key: values(name, key) for name, key in places if key in tables.get(name, ())}
    named = {"target class": ("translation", "target_class"), "the ablations' budget": ("ablation", "budget")}
    found |= {setting: values(name, key) for setting, (name, key) in named.items() if key in tables.get(name, ())}
    unstated = {"protocol": "not stated"} if found else {}  # by an earlier release
    return unstated | {key: value for key, value in found.items() if value}


def _merged(name: str, newer: pd.DataFrame, older: pd.DataFrame) -> pd.DataFrame:
    def keys(table: pd.DataFrame) -> pd.MultiIndex:
        return pd.MultiIndex.from_frame(table[list(ROW_KEYS[name])])

    if "error" in newer:  # a failure replaces no result
        newer = newer[(newer["error"].fillna("") == "") | ~keys(newer).isin(keys(older))]
    table = pd.concat([newer.assign(part=0), older[~keys(older).isin(keys(newer))].assign(part=1)], ignore_index=True)
    groups = list(LAYOUTS[name].groups) if name in LAYOUTS else []
    if name in RANKED_BY:
        table = table.sort_values([*groups, RANKED_BY[name]], kind="stable", ignore_index=True)
        table["vs_best"] = table["vs_best"].astype(object)
        for _, rows in table.groupby(groups) if groups else [("", table)]:
            _mark_best(table, rows[~rows["model"].isin(REFERENCES)].dropna(subset=RANKED_BY[name]))
    elif order := {"efficiency": "latency_ms", "diversity": ["label", "silhouette"]}.get(name):
        table = table.sort_values(order, kind="stable", ignore_index=True)
    return table.drop(columns="part")


def _mark_best(table: pd.DataFrame, ranked: pd.DataFrame) -> None:
    """Keep only the tests against the row that is now the best. A new test would need the per-image scores."""
    if len(ranked):
        best = ranked.iloc[0]
        outdated = ranked.index[(ranked["part"] != best["part"]) | (best["vs_best"] != "best")]
        table.loc[outdated, table.columns.intersection(["vs_best", "p_vs_best"])] = None
        table.loc[best.name, "vs_best"] = "best"
