import numpy as np
import pytest
from scipy.special import j1

from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.optics.aberrations import random_aberrations
from aocore.optics.magnification import resolve_scale, um_per_deg
from aocore.optics.psf import Optics, point_spread, strehl_ratio
from aocore.optics.zernike import noll_orders, zernike


def test_noll_orders_follow_the_published_table():
    assert [noll_orders(j) for j in range(1, 16)] == [
        (0, 0), (1, 1), (1, -1), (2, 0), (2, -2), (2, 2), (3, -1), (3, 1),
        (3, -3), (3, 3), (4, 0), (4, 2), (4, -2), (4, 4), (4, -4),
    ]  # fmt: skip


def test_zernike_polynomials_are_orthonormal_and_match_closed_forms():
    x, y = np.meshgrid(*[np.linspace(-1, 1, 501)] * 2)
    inside = x**2 + y**2 <= 1
    x, y = x[inside], y[inside]
    modes = np.array([zernike(j, x, y) for j in range(1, 16)])
    np.testing.assert_allclose(modes @ modes.T / x.size, np.eye(15), atol=5e-3)
    r2 = x**2 + y**2
    np.testing.assert_allclose(modes[7], 8**0.5 * (3 * r2 - 2) * x, atol=1e-9)
    np.testing.assert_allclose(modes[10], 5**0.5 * (6 * r2**2 - 6 * r2 + 1), atol=1e-9)


@pytest.mark.parametrize("optics", [Optics(850, 6), Optics(750, 4)])
def test_a_perfect_pupil_gives_the_airy_pattern(optics):
    psf = point_spread({}, 0.2, 81, optics)
    v = np.pi * optics.cutoff_per_um * 0.2 * np.hypot(*(np.indices(psf.shape) - 40)) + 1e-9
    np.testing.assert_allclose(psf / psf.max(), (2 * j1(v) / v) ** 2, atol=1e-3)


def test_a_perfect_pupil_gives_the_analytic_mtf():
    optics = Optics()
    mtf = abs(np.fft.rfft2(point_spread({}, 0.5, 255, optics)))[0]
    s = np.minimum(np.fft.rfftfreq(255, 0.5) / optics.cutoff_per_um, 1)
    np.testing.assert_allclose(mtf, 2 / np.pi * (np.arccos(s) - s * np.sqrt(1 - s**2)), atol=0.01)


def test_coarse_pixels_hold_the_light_of_the_fine_ones_inside_them():
    fine = point_spread({4: 0.1, 8: 0.05}, 0.32, 105)
    binned = fine.reshape(21, 5, 21, 5).sum(axis=(1, 3))
    np.testing.assert_allclose(
        point_spread({4: 0.1, 8: 0.05}, 1.6, 21, oversampling=5), binned, atol=1e-6
    )


def test_small_aberrations_follow_marechal():
    for seed in range(5):
        strehl = strehl_ratio(random_aberrations(np.random.default_rng(seed), 0.04))
        assert strehl == pytest.approx(np.exp(-((2 * np.pi * 0.04 / 0.85) ** 2)), abs=0.005)


def test_negating_the_even_orders_changes_no_psf():
    coefficients = random_aberrations(np.random.default_rng(0), 0.15)
    twin = {j: -c if noll_orders(j)[0] % 2 == 0 else c for j, c in coefficients.items()}
    np.testing.assert_allclose(point_spread(twin, 0.8), point_spread(coefficients, 0.8), atol=1e-6)


def test_an_rtx1_export_has_bennetts_scale():
    scale = resolve_scale(px_per_deg=375, axial_length_mm=24)
    assert scale.um_per_px == pytest.approx(0.7726, abs=1e-4)
    assert (scale.window_px, scale.source) == (65, ScaleSource.BENNETT)
    assert um_per_deg(26, ScaleSource.METRICKS) == pytest.approx(315.25)


def test_a_scale_claims_only_the_units_that_are_known():
    assert resolve_scale(px_per_deg=375).px_per_mm is None
    assert resolve_scale(um_per_px=0.8).px_per_deg is None
    assert resolve_scale(um_per_px=0.8, axial_length_mm=24).px_per_deg == pytest.approx(
        362.17, abs=0.01
    )


@pytest.mark.parametrize(
    ("known", "cause"),
    [
        ({}, "scale of this image is not known"),
        ({"axial_length_mm": 24}, "scale of this image is not known"),
        ({"px_per_deg": 375, "axial_length_mm": 2.4}, "millimetres"),
        ({"um_per_px": 0, "axial_length_mm": 24}, "cannot be used"),
        ({"um_per_px": float("nan")}, "cannot be used"),
    ],
)
def test_an_impossible_scale_names_its_cause(known, cause):
    with pytest.raises(InputError, match=cause):
        resolve_scale(**known)
