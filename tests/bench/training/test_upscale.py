import cv2
import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bench.training.upscale import _apply


@given(st.integers(1, 300), st.integers(1, 300), st.sampled_from([0.001, 0.5]))
def test_strips_equal_enlarging_the_whole_maps(height, width, cover):
    rng = np.random.default_rng(0)
    photo, mask = rng.integers(0, 256, (height, width, 3), np.uint8), rng.random((height, width)) < cover
    gain, offset = 2 * rng.random((2, 16, 16, 3), np.float32)
    whole = (photo * cv2.resize(gain, (width, height)) + cv2.resize(offset, (width, height))).clip(0, 255)
    assert np.abs(_apply(photo, mask, gain, offset) - np.where(mask[..., None], whole, photo)).max() < 0.51
