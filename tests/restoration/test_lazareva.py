import numpy as np
import pytest
from scipy import ndimage
from skimage.feature import hog
from sklearn.ensemble import RandomForestRegressor

from aocore.geometry import crop_windows
from aocore.restoration import lazareva
from aocore.restoration.forest import Forest, density_mode, load_forest
from aocore.restoration.wavefront import (
    NOLL_TERMS,
    as_terms,
    nearest_terms,
    sensor_psf,
    with_positive_defocus,
)
from aocore.settings import MODELS_DIR


def test_the_features_are_the_mean_of_scikit_images_hog():
    pixels = np.random.default_rng(0).random((40, 40), np.float32)
    cones_xy = np.array([[10.2, 12.7], [25.0, 20.4], [30.6, 8.1]])
    expected = [
        hog(window, 9, (5, 5), (2, 2), block_norm="L2")
        for window in crop_windows(pixels, cones_xy, 10)
    ]
    np.testing.assert_allclose(
        lazareva.cone_features(pixels, cones_xy), np.mean(expected, axis=0), atol=1e-5
    )


def test_the_brightest_cones_on_whole_windows_are_chosen():
    spikes = np.zeros((120, 120), np.float32)
    spikes[10:110:10, 10:110:10] = np.linspace(1, 2, 100).reshape(10, 10)
    covered = np.broadcast_to(np.arange(120)[:, None] < 100, spikes.shape)
    cones_xy = lazareva.brightest_cones(ndimage.gaussian_filter(spikes, 1), covered)
    assert len(cones_xy) == 50
    assert set(np.rint(cones_xy[:, 1])) == {50, 60, 70, 80, 90}


def test_the_noise_filter_keeps_the_cone_band_and_cuts_beyond_it():
    cones, beyond = (np.cos(2 * np.pi * f * np.arange(64)) for f in (0.18, 0.45))
    for wave, gain in ((cones, 1), (beyond, 0)):
        pattern = np.outer(wave, wave)
        assert lazareva.filter_noise(pattern).std() / pattern.std() == pytest.approx(gain, abs=0.1)


@pytest.mark.parametrize("level", [3000, -5])
def test_richardson_lucy_neither_clips_nor_darkens_the_border(level):
    pixels = level + ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(64, 64)), 2)
    restored = lazareva.deconvolve(pixels, sensor_psf({4: 0.08}))
    assert restored.std() > pixels.std()
    assert abs(restored[[0, -1]].mean() - pixels[[0, -1]].mean()) < 0.2 * pixels.std()


def test_the_arrays_hold_scikit_learns_trees_and_their_samples():
    rng = np.random.default_rng(0)
    features = rng.random((300, 5), np.float32)
    targets = features[:, :2] + rng.normal(0, 0.1, (300, 2))
    fitted = RandomForestRegressor(6, min_samples_leaf=5, bootstrap=False, random_state=0)
    forest = Forest.from_sklearn(fitted.fit(features, targets), features, targets)
    for row in rng.random((10, 5), np.float32):
        spans = (slice(*forest.first_member[i : i + 2]) for i in forest.leaves(row))
        means = [forest.targets[forest.members[span]].mean(axis=0, dtype=float) for span in spans]
        np.testing.assert_allclose(np.mean(means, axis=0), fitted.predict([row])[0], atol=1e-3)


def test_the_shipped_forest_reaches_the_leaves_of_the_model_it_came_from():
    path = MODELS_DIR / lazareva.FOREST_FILE
    forest = load_forest(path)
    with np.load(path.with_suffix(".check.npz")) as check:
        reached = [forest.leaves(row) - forest.roots for row in check["features"]]
        np.testing.assert_array_equal(reached, check["leaves"])
    assert len(forest.roots) == 80


def test_the_density_mode_is_the_larger_cluster_not_the_mean():
    rng = np.random.default_rng(0)
    samples = np.vstack([rng.normal((1, 2), 0.2, (600, 2)), rng.normal((-3, -2), 0.2, (400, 2))])
    np.testing.assert_allclose(density_mode(samples, np.ones(1000)), (1, 2), atol=0.05)


def test_fixing_the_sign_of_defocus_keeps_the_psf():
    coefficients_um = np.random.default_rng(0).normal(0, 0.03, len(NOLL_TERMS))
    coefficients_um[0] = -0.08
    fixed = with_positive_defocus(coefficients_um)
    assert fixed[0] == 0.08
    np.testing.assert_allclose(
        sensor_psf(as_terms(fixed)), sensor_psf(as_terms(coefficients_um)), atol=1e-6
    )


def test_the_nearest_terms_of_a_known_psf_are_its_own():
    terms = dict.fromkeys(NOLL_TERMS, 0.0) | {4: 0.08, 6: -0.05, 7: 0.06, 10: 0.03}
    assert nearest_terms(sensor_psf(terms, smear_um=0.5)) == pytest.approx(terms, abs=0.01)
