import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.cones.hessian_log import find_cones
from aocore.cones.matching import match_cones
from aocore.cones.metrics import mosaic_metrics
from aocore.cones.normal import curcio_density
from aocore.cones.spacing import hexagonal_density, yellott_spacing
from aocore.validation.cones import metricks_difference


def lattice(pitch, size=128):
    column, row = np.indices((40, 40)).reshape(2, -1)
    points = pitch * np.column_stack([column + row % 2 / 2, row * 3**0.5 / 2]) + 0.37
    return points[(points < size).all(axis=1)]


def spots(points, size=128):
    across, down = np.exp(-((np.arange(size) - points.T[..., None]) ** 2) / (2 * 1.8**2))
    return down.T @ across


def test_a_hexagonal_lattice_has_its_closed_form_metrics():
    metrics = mosaic_metrics(lattice(8), (10, 10, 110, 110))
    assert metrics.bound_density == pytest.approx(hexagonal_density(8))
    assert metrics.voronoi_area == pytest.approx(3**0.5 / 2 * 64)
    assert metrics.nearest_distance == pytest.approx(8)
    assert metrics.six_sided_share == 1


def test_metrics_match_metricks(real_data):
    assert metricks_difference(real_data) < 1e-6


@given(st.lists(st.tuples(st.integers(0, 6), st.integers(0, 6)), max_size=14))
def test_few_doubled_or_collinear_cones_give_no_false_metric(points):
    metrics = mosaic_metrics(np.reshape(points, (-1, 2)), (0, 0, 6, 6))
    assert metrics.cone_count == len({p for p in points if min(p) > 0 and max(p) < 6})
    assert np.isnan(metrics.bound_density) == (metrics.bound_count == 0)
    assert not metrics.bound_area > 36


@pytest.mark.parametrize("pitch_px", [7.5, 10, 16])
def test_yellotts_ring_gives_the_pitch(pitch_px):
    rng = np.random.default_rng(0)
    pixels = spots(lattice(pitch_px)) + rng.normal(0, 0.2, (128, 128))
    assert yellott_spacing(pixels, 0.7726) == pytest.approx(pitch_px, rel=0.02)


def test_the_hessian_finder_places_spots_within_a_tenth_of_a_pixel():
    true_xy = lattice(10.3)
    found_xy, _ = find_cones(spots(true_xy) + np.linspace(0, 3, 128), 10.3)
    inner_xy = true_xy[(abs(true_xy - 64) < 44).all(axis=1)]
    assert (match_cones(inner_xy, found_xy, 0.1) >= 0).all()


def test_matching_is_one_to_one_and_makes_the_most_pairs():
    true_xy = np.array([[0, 0], [2, 0]])
    assert match_cones(np.array([[0.9, 0], [-1, 0], [9, 9]]), true_xy, 1.5).tolist() == [1, 0, -1]


def test_curcios_band_passes_through_the_published_values():
    mean, sd = curcio_density("temporal", [1.0714])
    assert (mean[0], sd[0]) == pytest.approx((57712.1, 5469.0))
