"""The split by source photo: 80/20, with a tenth of the training side as `val`, stratified by class."""

import pandas as pd

from bench.data.twins import twin_groups
from bench.seeds import SEED, stream

TEST_SHARE = 0.2
VAL_SHARE = 0.1
LEAKING_TWIN = "it has a twin on another side of the given split"
_PRECEDENCE = {"test": 0, "val": 1, "train": 2}


def split_leaves(rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The rows with their `group` of twins and their `split`, and the reason for each photo that was left out.

    Each row has its photo's `real`, `source`, `label` and `thumbnail`, and `given`: a split or None.
    """
    photos = rows.drop_duplicates("real")
    groups = twin_groups(list(photos["thumbnail"]), list(photos["source"]))
    rows = rows.assign(group=rows["real"].map(dict(zip(photos["real"], groups, strict=True))))
    rows["split"] = assign_splits(rows.drop_duplicates(["real", "given"]))
    rows["split"] = rows.groupby(["real", "given"], dropna=False)["split"].transform("first")
    leaking = rows["split"].isna()
    return rows[~leaking].reset_index(drop=True), dict.fromkeys(rows["source"][leaking], LEAKING_TWIN)


def assign_splits(photos: pd.DataFrame) -> pd.Series:
    """A split for each row of `photos`, which has `label`, `group` (of twins) and `given` (a split or None).

    A given split is kept; a side that it lacks is drawn from its training photos. A photo that was given to
    another side than its twin gets None, since keeping both would leak.
    """
    given = photos["given"].map(_PRECEDENCE)
    side = given.groupby(photos["group"]).transform("min").fillna(_PRECEDENCE["train"])
    splits = side.map({rank: name for name, rank in _PRECEDENCE.items()}).astype(object)
    splits[given > side] = None
    for name, share in ("test", TEST_SHARE), ("val", VAL_SHARE):
        if not (splits == name).any():
            splits[splits.eq("train") & photos["group"].isin(_draw(photos[splits == "train"], name, share))] = name
    return splits


def _draw(photos: pd.DataFrame, name: str, share: float) -> list[int]:
    """Whole groups from each class, up to its share of photos. Every class keeps a group to train on."""
    groups = photos.groupby("group").agg(label=("label", "first"), size=("label", "size"))
    drawn = []
    for label, members in groups.groupby("label"):
        wanted = max(round(share * members["size"].sum()), int(name == "test"))
        sizes = members["size"].iloc[stream(SEED, name, label).permutation(len(members))[:-1]]
        drawn += list(sizes.index[sizes.cumsum() - sizes < wanted])
    return drawn
