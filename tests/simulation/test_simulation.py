import numpy as np
import pytest
from scipy.spatial import cKDTree

from aocore.cones.hessian_log import find_cones
from aocore.cones.matching import match_cones
from aocore.cones.metrics import mosaic_metrics
from aocore.cones.normal import LEGRAS_POINTS
from aocore.cones.spacing import radial_power
from aocore.simulation.camera import Camera, blur, photograph
from aocore.simulation.retina import Lesion, grow_eye
from aocore.simulation.scene import View, render
from aocore.simulation.variety import random_patch


@pytest.mark.parametrize("normal", LEGRAS_POINTS)
def test_an_eye_has_a_normal_density_and_about_half_six_sided_cells(normal):
    x_um = y_um = normal.eccentricity_deg * 289.7 / 2**0.5
    box = (x_um - 120, y_um - 120, x_um + 120, y_um + 120)
    metrics = mosaic_metrics(grow_eye(np.random.default_rng(0), box).cones_um, box)
    assert metrics.unbound_density * 1e6 == pytest.approx(
        normal.mean_per_mm2, abs=1.5 * normal.sd_per_mm2
    )
    assert 0.40 <= metrics.six_sided_share <= 0.55


def test_a_turned_view_shows_cones_where_its_truth_says_and_none_in_a_lesion():
    lesion = Lesion((1500, 0), 30)
    eye = grow_eye(np.random.default_rng(1), (1400, -100, 1600, 100), [lesion])
    view = View((1510, 5), (150, 180), rotation_deg=25)
    scene = render(eye, view)
    found_xy, _ = find_cones(scene.pixels, 11)
    assert (match_cones(scene.cones_xy, found_xy, 1.5) >= 0).mean() > 0.9
    assert cKDTree(view.to_retina(scene.cones_xy)).query(lesion.centre_um)[0] > 29


def test_one_seed_gives_one_patch():
    first, second = (random_patch(np.random.default_rng(5)).scene.pixels for _ in range(2))
    np.testing.assert_array_equal(first, second)


def test_blurring_a_point_gives_the_psf():
    point, psf = np.zeros((21, 21)), np.random.default_rng(0).random((5, 5))
    point[10, 8] = 1
    np.testing.assert_allclose(blur(point, psf)[8:13, 6:11], psf, atol=1e-9)


def test_noise_comes_before_the_enlargement():
    camera = Camera(noise=0.1, enlargement="fourier", uneven_light=0)
    per_px, power = radial_power(
        photograph(np.ones((128, 128), np.float32), camera, np.random.default_rng(0))
    )
    assert power[per_px > 0.4].mean() < 1e-4 * power[per_px < 0.2].mean()
