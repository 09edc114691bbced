"""Random streams named by what they are for, so that no result depends on the order of work."""

import hashlib

import numpy as np

SEED = 42


def derive(*parts: object) -> int:
    """A 63-bit seed that is the same in every process."""
    return int.from_bytes(hashlib.sha256(repr(tuple(map(str, parts))).encode()).digest()[:8]) >> 1


def stream(*parts: object) -> np.random.Generator:
    return np.random.default_rng(derive(*parts))
