import numpy as np
import pandas as pd
import pytest

from aocore.image import RetinalImage
from aocore.restoration import restore
from aocore.validation import datasets, paper_experiment
from aocore.validation.blur_field import score_varying_blur
from aocore.validation.image_error import image_error
from aocore.validation.restoration import gains_a_ring


def auto(pixels):
    return restore(RetinalImage.from_array(pixels, datasets.EXPORT_SCALE)).pixels


@pytest.fixture(scope="module")
def patches(real_data):
    return datasets.floodlike_patches(real_data)


def test_the_image_error_is_the_least_squares_residual():
    sharp, noise = np.random.default_rng(0).normal(size=(2, 60, 60))
    x, y = (a[8:-8, 8:-8].ravel() for a in (3 * sharp + noise + 7, sharp))
    residual = y - np.polyval(np.polyfit(x, y, 1), x)
    assert image_error(3 * sharp + noise + 7, sharp) == pytest.approx(residual.std() / y.std())


def test_auto_meets_its_error_targets_on_real_mosaics_and_rarely_does_harm(patches):
    errors = pd.DataFrame(
        (p.level, image_error(p.pixels, p.sharp), image_error(auto(p.pixels), p.sharp))
        for p in patches
    ).set_axis(["level", "before", "after"], axis=1)
    means = errors.groupby("level")["after"].mean()
    assert (means[["mild", "moderate", "strong"]] <= [0.15, 0.20, 0.30]).all()
    assert (errors["after"] > errors["before"] + 1e-6).mean() <= 0.02


def test_sharp_scenes_come_back_nearly_unchanged(patches):
    assert np.mean([image_error(auto(p.sharp), p.sharp) for p in patches[:180:4]]) <= 0.15


def test_no_cone_ring_appears_where_there_was_none(real_data, patches):
    sites = datasets.rtx1_sites(real_data)
    coneless = [p.pixels for p in patches if p.level == "coneless"]
    assert not any(gains_a_ring(p, auto(p)) for p in [*coneless, sites["poor-1"], sites["poor-2"]])
    assert gains_a_ring(coneless[0], sites["good-1"])


def test_regions_beat_one_psf_where_the_blur_varies():
    errors = score_varying_blur(np.random.default_rng(0), size_px=900)
    assert errors["by region"] < 0.9 * errors["one PSF"] < errors["no restoration"]


def test_the_papers_grid_matches_the_reference_ranges(real_data):
    grid = paper_experiment.grid_um()
    reference = pd.read_csv(real_data / "reference" / "lazareva_grid.csv")
    assert grid.shape == (134_400, 10)
    np.testing.assert_allclose(grid.min(axis=0), reference["lo_um"], atol=1e-5)
    assert (grid.max(axis=0) <= reference["hi_um"]).all()


def test_even_a_small_forest_beats_the_average_psf_in_the_papers_experiment():
    rng = np.random.default_rng(0)
    training, unseen = (paper_experiment.ideal_mosaic(rng, 7) for _ in range(2))
    grid = rng.permutation(paper_experiment.grid_um())[:600]
    forest = paper_experiment.grid_forest(training, grid)
    average = paper_experiment.average_psf(grid[:100])
    scores = paper_experiment.score_methods(rng, forest, average, [unseen], psf_count=12)
    errors = scores.set_index("method")["PSF RMSE"]
    assert errors["true PSF"] == 0
    assert errors["forest"] < errors["fixed average PSF"] < errors["no restoration"]
