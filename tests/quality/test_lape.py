import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from aocore.quality.lape import lape, stretched_lape
from aocore.quality.sampson import cifar_input


def test_lape_matches_the_check_value():
    y, x = np.indices((65, 65))
    assert lape((7 * x + 13 * y + x * y) % 256) == pytest.approx(85.65, abs=0.005)


@given(st.integers(0, 999), st.integers(2, 256))
def test_lape_is_pertuzs_formula_in_eight_bits(seed, levels):
    window = np.random.default_rng(seed).integers(levels, size=(12, 15))
    kernel = np.array([[1, 4, 1], [4, -20, 4], [1, 4, 1]])
    laplacian = np.floor(ndimage.convolve(window, kernel, mode="nearest") / 6 + 0.5).clip(0, 255)
    assert lape(window) == pytest.approx((laplacian**2).clip(0, 255).mean())


def test_stretched_lape_ignores_gain_and_offset_and_is_zero_on_fill():
    window = ndimage.gaussian_filter(np.random.default_rng(0).random((65, 65)), 2)
    plain, changed, fill = stretched_lape(np.array([window, 900 * window + 50, 0 * window]))
    assert changed == pytest.approx(plain, abs=0.1)
    assert fill == 0


@pytest.mark.parametrize(("size_px", "um_per_px"), [(59, 0.85), (72, 0.69), (32, 1.55)])
def test_any_window_reaches_the_cifar_net_at_65_px_and_centred(size_px, um_per_px):
    offsets = np.arange(size_px) - (size_px - 1) / 2
    prepared = cifar_input(np.exp(-np.hypot(offsets, offsets[:, None])), um_per_px)
    assert prepared.shape == (1, 65, 65)
    assert np.unravel_index(prepared.argmax(), (65, 65)) == pytest.approx((32, 32), abs=1)
