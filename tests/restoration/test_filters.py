import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import fft, ndimage

from aocore.restoration.filters import PSF_PX, transfer, wiener_by_region
from aocore.restoration.wavefront import sensor_psf

POINT = np.pad([[1.0]], PSF_PX // 2)
COMA = sensor_psf({7: 0.06, 8: -0.03})


def smooth_scene(shape):
    noise = np.random.default_rng(0).standard_normal(shape, np.float32)
    return 10 + ndimage.gaussian_filter(noise, 1.2)


def on_grid(kernel, grid):
    return np.broadcast_to(kernel, (*grid, PSF_PX, PSF_PX))


def test_a_transfer_function_convolves_as_scipy_does():
    scene = smooth_scene((40, 51))
    ours = fft.irfft2(fft.rfft2(scene) * transfer(COMA, scene.shape), scene.shape)
    np.testing.assert_allclose(ours, ndimage.convolve(scene, COMA, mode="wrap"), atol=1e-4)


def test_a_known_lopsided_blur_is_undone_and_the_mean_is_kept():
    scene = smooth_scene((120, 90))
    blurred = ndimage.convolve(scene, COMA)
    kernels = on_grid(COMA, (1, 1)), on_grid(-8 * POINT, (1, 1))
    restored = wiener_by_region(blurred, *kernels, np.ones((1, 1)))
    inner = np.s_[10:-10, 10:-10]
    assert (restored - scene)[inner].std() < 0.05 * (blurred - scene)[inner].std()
    assert abs(restored.mean() - blurred.mean()) < 0.005


@given(st.integers(1, 4), st.integers(1, 4), st.integers(130, 190))
def test_regions_with_one_psf_join_without_seams(rows, columns, width):
    blurred = smooth_scene((140, width))

    def restored(grid):
        kernels = on_grid(COMA, grid), on_grid(-2 * POINT, grid)
        return wiener_by_region(blurred, *kernels, np.ones(grid))

    whole = restored((1, 1))
    assert abs(restored((rows, columns)) - whole).max() < 0.1 * (whole - blurred).std()


def test_a_skipped_region_is_untouched_beyond_the_fade():
    blurred = smooth_scene((64, 200))
    kernels = on_grid(COMA, (1, 2)), on_grid(-2 * POINT, (1, 2))
    restored = wiener_by_region(blurred, *kernels, np.array([[1, 0]]))
    np.testing.assert_array_equal(restored[:, 116:], blurred[:, 116:])
    assert restored[:, :84].std() > 1.3 * blurred[:, :84].std()


@pytest.mark.parametrize("cone_amplitude", [0.1, 0.4, 1.5])
def test_sharpening_stops_at_the_detail_of_a_sharp_retina(cone_amplitude):
    def wave(per_px):
        return np.cos(2 * np.pi * per_px * (np.indices((160, 160))[1] + 0.5))

    def amplitude(pixels, per_px):
        return 2 * np.mean(pixels * wave(per_px))

    pixels = (wave(1 / 16) + cone_amplitude * wave(1 / 4)).astype(np.float32)
    kernels = on_grid(ndimage.gaussian_filter(1.0 * POINT, 1), (1, 1)), on_grid(-8 * POINT, (1, 1))
    # Equal amplitudes give mean powers in inverse proportion to the bands' areas.
    equal = (0.12**2 - 0.04**2) / (0.33**2 - 0.16**2)
    restored = wiener_by_region(pixels, *kernels, np.ones((1, 1)), equal)
    unlimited = cone_amplitude * np.exp(2 * np.pi**2 * (1 / 16 - 1 / 256))
    expected = max(cone_amplitude, min(unlimited, 1))
    assert amplitude(restored, 1 / 4) / amplitude(restored, 1 / 16) == pytest.approx(
        expected, rel=0.1
    )
