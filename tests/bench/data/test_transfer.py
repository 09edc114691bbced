import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bench.data.composites.recolour import rejection_reason
from bench.data.composites.transfer import (
    TRANSFERS,
    MaskedPhoto,
    Reference,
    from_lalphabeta,
    histogram,
    reinhard,
    to_lalphabeta,
    welsh,
)
from tests.helpers import leaf

TARGET, OTHER = MaskedPhoto(leaf(1, diseased=True).photo, leaf(1, diseased=True).mask), leaf(2)
REFERENCE = Reference(OTHER.photo, OTHER.mask)


def test_lalphabeta_of_a_known_colour():
    assert to_lalphabeta(np.array([[60, 140, 50]]))[0] == pytest.approx([-0.7714, 0.2093, -0.0311], abs=1e-4)


@given(st.tuples(*[st.integers(1, 255)] * 3))
def test_lalphabeta_is_inverted_exactly(rgb):
    assert from_lalphabeta(to_lalphabeta(np.array([rgb])))[0] == pytest.approx(rgb, abs=0.01)


def test_reinhard_gives_the_whole_references_moments():
    result, wanted = to_lalphabeta(reinhard(TARGET, REFERENCE)), to_lalphabeta(OTHER.photo.reshape(-1, 3)).astype(float)
    assert result.astype(float).mean(0) == pytest.approx(wanted.mean(0), abs=1e-3)
    assert result.astype(float).std(0) == pytest.approx(wanted.std(0), abs=1e-3)


def test_histogram_mapping_of_a_worked_case():
    def greys(*levels):
        return np.dstack([np.array([levels], np.uint8)] * 3)

    mapped = histogram(MaskedPhoto(greys(10, 20, 30, 40), np.ones((1, 4), bool)), Reference(greys(100, 100, 100, 200)))
    # Cumulative shares ¼ and ½ reach no level, and take the lowest; ¾ holds up to the level below 200.
    assert mapped[:, 0] == pytest.approx([100, 100, 199, 200], abs=1)


def test_welsh_changes_only_chroma():
    result = to_lalphabeta(welsh(TARGET, REFERENCE))
    assert result[:, 0] == pytest.approx(TARGET.lab[:, 0], abs=1e-3)
    assert np.abs(result[::97, None, 1:] - REFERENCE.chroma).sum(2).min(1).max() < 1e-3


@pytest.mark.parametrize("method", TRANSFERS)
@pytest.mark.parametrize("level", [0, 90])
def test_flat_pictures_give_finite_results(method, level):
    flat = np.full((8, 8, 3), level, np.uint8)
    assert np.isfinite(TRANSFERS[method](MaskedPhoto(flat, np.eye(8, dtype=bool)), REFERENCE)).all()
    assert np.isfinite(TRANSFERS[method](TARGET, Reference(flat))).all()


def test_implausible_composites_are_rejected():
    green = np.tile(np.uint8([60, 140, 50]), (100, 1))
    colours = [61, 140, 50], [50, 90, 160], [170, 70, 60], [200, 300, 90], [90, 130, 40]
    assert [rejection_reason(green, np.tile(x, (100, 1))) for x in colours] == [
        "unchanged",
        "blue",
        "red",
        "clipped",
        None,
    ]
