"""Random streams named by what they are for, so that no result depends on the order of work."""

import hashlib
from collections.abc import Sequence

import numpy as np

SEED = 42


def derive_seed(*parts: object) -> int:
    """Derive a 63-bit seed that is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(tuple(map(str, parts))).encode()).digest()[:8]) >> 1


def seeded_rng(*parts: object) -> np.random.Generator:
    return np.random.default_rng(derive_seed(*parts))


def pick[T](items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]
