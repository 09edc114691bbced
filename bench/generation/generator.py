"""Chooses a class, a host, a donor and a mode for each new image, from training photos alone."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from bench.data.classes import ClassPair, healthy_for, is_healthy
from bench.errors import UserError
from bench.generation.maker import ATTEMPTS, Made, Specimen, graft_lesions, paste_leaf, translate, wants_graft
from bench.seeds import stream
from bench.synthesis.paste import suitability
from bench.training.predict import Predictor

SURVEYED_DONORS = 15
CACHE_BYTES = 2**29


@dataclass(frozen=True)
class Result:
    made: Made
    host: str
    donor: str | None
    dropped: int  # earlier attempts, whose symptoms did not survive


class Generator:
    """`leaves` are the rows that it may draw on, and `read` gives a row's photo and mask.

    `model` harmonizes whole leaves; or it is a GAN, and `pair` names the classes that it was trained on.
    """

    def __init__(
        self,
        leaves: pd.DataFrame,
        read: Callable[[Any], tuple[np.ndarray, np.ndarray]],
        mode: str,
        model: Predictor,
        pair: ClassPair | None = None,
    ) -> None:
        self.mode, self.model = mode, model
        self.rows = {str(label): list(rows.itertuples(index=False)) for label, rows in leaves.groupby("label")}
        capacity = CACHE_BYTES // (2 * read(next(leaves.itertuples(index=False)))[0].nbytes)
        self.specimen = lru_cache(max(2, capacity))(lambda row: Specimen(*read(row)))

        diseases = [pair.target] if pair else [label for label in self.rows if not is_healthy(label)]
        self.hosts = {label: pair.source if pair else healthy_for(label, self.rows) for label in diseases}
        if pair and pair.source not in self.rows:
            raise UserError(
                f"This model translates {pair.source} to {pair.target}, and there is no class {pair.source}."
            )
        if not diseases:
            raise UserError(f"There is no diseased class to make more of. The classes are: {', '.join(self.rows)}.")
        hostless = [label for label, host in self.hosts.items() if host is None]
        if mode == "lesion" and hostless:
            raise UserError(
                f"Lesions need healthy leaves to go on, and {hostless[0]} has no healthy class. Use --mode leaf."
            )
        self.whole_leaf = {x for x in diseases if pair or x in hostless or (mode == "mix" and self._diffuse(x))}

    def _diffuse(self, label: str) -> bool:
        """Whether the disease mostly colours the whole leaf, as mosaics and tungro do."""
        rows = self.rows[label]
        surveyed = stream(label).permutation(len(rows))[:SURVEYED_DONORS]
        return bool(np.mean([self.specimen(rows[i]).lesions.diffuse for i in surveyed]) > 0.5)

    def labels(self, count: int) -> list[str]:
        """Each image goes to the disease that has the fewest so far. A larger count starts with a smaller one's."""
        sizes, labels = sorted((len(self.rows.get(label, ())), label) for label in self.hosts), []
        for _ in range(count):
            size, label = sizes[0]
            heapq.heapreplace(sizes, (size + 1, label))
            labels.append(label)
        return labels

    def make(self, label: str, *seed: object) -> Result | None:
        """None if no attempt kept its symptoms."""
        rng, hosts = stream(*seed), self.rows[self.hosts[label] or label]
        grafts = wants_graft(self.mode, label in self.whole_leaf, rng)
        for dropped in range(ATTEMPTS):
            row = hosts[rng.integers(len(hosts))]
            host = self.specimen(row)
            if not self.model.harmonizes:
                return Result(translate(host, self.model), row.source, None, 0)
            donors = [self.rows[label][i] for i in rng.integers(len(self.rows[label]), size=1 if grafts else 2)]
            donor = donors[0] if grafts else max(donors, key=lambda x: suitability(self.specimen(x).mask, host.mask))
            if donor.source == row.source:
                continue
            if grafts:
                made = graft_lesions(self.specimen(donor), host, rng)
            else:
                made = paste_leaf(self.specimen(donor), host, self.model, mirror=bool(rng.integers(2)))
            if made.survived:
                return Result(made, row.source, donor.source, dropped)
        return None
