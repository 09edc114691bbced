"""The split by source photo: 80/20, with a tenth of the training photos as `val`, stratified by class."""

from collections.abc import Sequence

import pandas as pd

from bench.data.prepared.duplicates import duplicate_groups, is_among, perceptual_hash
from bench.seeds import SEED, seeded_rng

TEST_SHARE = 0.2
VAL_SHARE = 0.1
LEAKING_DUPLICATE = "it has a near-duplicate in another of the given splits"
TRAINED_ON = "the given weights were trained on it, so it cannot be held out"
_PRECEDENCE = {"test": 0, "val": 1, "train": 2}


def split_leaves(rows: pd.DataFrame, seen: Sequence[str] = ()) -> tuple[pd.DataFrame, dict[str, str]]:
    """Add each row's `group` of near-duplicates and its `split`. Also returns why each photo left out was.

    Each row has its photo's `real`, `source`, `label` and `thumbnail`, and `given`: a split or None.
    `seen` holds the perceptual hashes of photos that a model was trained on.
    """
    photos = rows.drop_duplicates("real").set_index("real")
    photos["group"] = duplicate_groups(list(photos["thumbnail"]), list(photos["source"]))
    photos["seen"] = is_among(list(map(perceptual_hash, photos["thumbnail"])), seen) if seen else False
    photos["seen"] = photos.groupby("group")["seen"].transform("any")
    rows = rows.join(photos[["group", "seen"]], on="real")
    rows["split"] = assign_splits(rows.drop_duplicates(["real", "given"]))
    rows["split"] = rows.groupby(["real", "given"], dropna=False)["split"].transform("first")
    left_out = rows[rows["split"].isna()]
    reasons = left_out["seen"].map({True: TRAINED_ON, False: LEAKING_DUPLICATE})
    return rows.drop(left_out.index).reset_index(drop=True), dict(zip(left_out["source"], reasons, strict=True))


def assign_splits(photos: pd.DataFrame) -> pd.Series:
    """Assign a split to each row of `photos`, which has `label`, `group`, `seen` and `given` (a split or None).

    A given split is kept, and a missing one is sampled from the training photos that no model has seen.
    A photo whose given split would leak gets None.
    """
    given = photos["given"].map(_PRECEDENCE)
    rank = given.groupby(photos["group"]).transform("min").fillna(_PRECEDENCE["train"])
    splits = rank.map({number: name for name, number in _PRECEDENCE.items()}).astype(object)
    splits[(given > rank) | (photos["seen"] & splits.ne("train"))] = None
    for name, share in ("test", TEST_SHARE), ("val", VAL_SHARE):
        if not (splits == name).any():
            splits[splits.eq("train") & photos["group"].isin(_sample(photos[splits == "train"], name, share))] = name
    return splits


def _sample(photos: pd.DataFrame, name: str, share: float) -> list[int]:
    """Sample whole groups from each class, up to its share of photos. Every class keeps a group to train on."""
    groups = photos.groupby("group").agg(label=("label", "first"), size=("label", "size"), seen=("seen", "any"))
    chosen = []
    for label, members in groups.groupby("label"):
        wanted = max(round(share * members["size"].sum()), int(name == "test"))
        shuffled = members.iloc[seeded_rng(SEED, name, label).permutation(len(members))]
        sizes = shuffled["size"][~shuffled["seen"]].iloc[: len(members) - 1]
        chosen += list(sizes.index[sizes.cumsum() - sizes < wanted])
    return chosen
