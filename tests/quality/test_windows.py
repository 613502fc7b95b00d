from dataclasses import replace

import numpy as np
import pytest

from aocore.cones.matching import match_cones
from aocore.geometry import Scale, window_grid
from aocore.image import RetinalImage
from aocore.quality import network
from aocore.quality.columns import DENSITY_COLUMNS
from aocore.quality.details import window_details
from aocore.quality.model import GradingModel, shipped_model
from aocore.quality.survey import NetworkOutput, run_grading_network
from aocore.quality.windows import count_cones, measure_windows
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.retina import TYPICAL_APPEARANCE, Lesion, grow_retina
from aocore.simulation.scene import View, render
from aocore.simulation.vessels import Vessel

SCALE = Scale(0.7726, 375)
SIZE_PX = 321
MIDDLE = np.array([[160, 160]])
GRID = window_grid((SIZE_PX, SIZE_PX), 65)


def shoot(rms_um=0.05, noise=0.02, lesions=(), vessels=(), **appearance):
    rng = np.random.default_rng(0)
    appearance = replace(TYPICAL_APPEARANCE, **appearance)
    retina = grow_retina(
        rng, (-130, -130, 130, 130), lambda p: np.full(len(p), 8.0), appearance, lesions, vessels
    )
    scene = render(retina, View(shape=(SIZE_PX, SIZE_PX)))
    return photograph(scene.pixels, Camera(random_psf(rng, rms_um), noise), rng), scene.cones_xy


def survey_of(pixels):
    return run_grading_network(RetinalImage.from_array(pixels, SCALE))


@pytest.fixture(scope="module")
def good():
    return shoot()


def test_cones_are_found_to_sub_pixel_position(good):
    pixels, true_xy = good
    found_xy = survey_of(pixels).cones_xy
    assert (match_cones(found_xy, true_xy, 1.0) >= 0).sum() > 0.93 * max(
        len(true_xy), len(found_xy)
    )


def test_windows_at_the_edge_read_as_true_as_the_others(good):
    pixels, true_xy = good
    windows = measure_windows(survey_of(pixels), GRID)
    assert (windows.category == 3).all()
    at_edge = (abs(GRID - 160) == 128).any(axis=1)
    for chosen in (at_edge, ~at_edge):
        true_count = count_cones(true_xy, GRID[chosen], 65).sum()
        assert windows.cone_count[chosen].sum() == pytest.approx(true_count, rel=0.02)
    assert windows.density_per_mm2.mean() == pytest.approx(1e6 / (0.866 * 64), rel=0.03)


@pytest.mark.parametrize("lost_share", [0.1, 0.3, 0.5])
def test_a_sparse_mosaic_is_category_3_and_is_not_filled_in(lost_share):
    pixels, true_xy = shoot(lost_share=lost_share)
    windows = measure_windows(survey_of(pixels), GRID)
    counted = windows.cone_count.notna()
    assert counted.mean() > 0.8
    assert windows.cone_count.sum() == pytest.approx(
        count_cones(true_xy, GRID[counted], 65).sum(), rel=0.05
    )


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"rms_um": 0.4}, "blur"),
        ({"noise": 0.6}, "noise"),
        ({"vessels": [Vessel(np.linspace((-200, 0), (200, 0), 999), 45)]}, "vessel"),
        ({"lesions": [Lesion((0, 0), 35)]}, "no-cones"),
    ],
)
def test_a_poor_window_has_its_cause_and_no_number(fault, cause):
    window = measure_windows(survey_of(shoot(**fault)[0]), MIDDLE).iloc[0]
    assert (window.category, window.cause, window.status) == (2, cause, cause)
    assert window.missing_reason
    assert window[DENSITY_COLUMNS].isna().all()


@pytest.mark.parametrize("seed", range(3))
def test_pure_noise_gets_no_number_whoever_grades_it(seed):
    noise = np.random.default_rng(seed).normal(size=(160, 160)).repeat(2, 0).repeat(2, 1)
    windows = measure_windows(survey_of(noise), GRID[:40], categories=np.full(40, 3))
    assert windows[DENSITY_COLUMNS].isna().all(axis=None)


@pytest.mark.parametrize(("lost_columns", "category"), [(3, 3), (4, 1)])
@pytest.mark.parametrize("fill", [-9, 99])
def test_over_five_percent_of_fill_is_category_1(good, lost_columns, category, fill):
    pixels = good[0].copy()
    pixels[:, :lost_columns] = fill
    assert measure_windows(survey_of(pixels), [[32, 160]]).category[0] == category


def test_a_window_outside_the_image_is_category_1(good):
    assert measure_windows(survey_of(good[0]), [[-500, 9], [318, 160]]).category.tolist() == [1, 1]


def test_a_large_image_is_surveyed_in_blocks_without_seams(good, monkeypatch):
    pixels = np.tile(good[0], (2, 2))
    whole = survey_of(pixels)
    monkeypatch.setattr(network, "_BLOCK_PX", 128)
    in_blocks = survey_of(pixels)
    assert (match_cones(in_blocks.cones_xy, whole.cones_xy, 0.1) >= 0).mean() > 0.999
    np.testing.assert_allclose(in_blocks.evidence, whole.evidence, atol=0.1)


def test_a_stored_survey_and_model_measure_alike(good):
    network_output, model = survey_of(good[0]), shipped_model()
    stored = NetworkOutput.from_arrays(network_output.to_arrays())
    assert measure_windows(stored, GRID, GradingModel.from_json(model.to_json())).equals(
        measure_windows(network_output, GRID)
    )


def test_details_agree_with_the_pitch_and_keep_to_known_units(good):
    image = RetinalImage.from_array(good[0], Scale(0.7726))
    network_output = run_grading_network(image)
    measured, outside = (
        row for _, row in measure_windows(network_output, [[160, 160], [0, 0]]).iterrows()
    )
    details = window_details(image, network_output, measured).set_index("metric")
    assert set(details.unit) == {"", "µm", "µm²", "per mm²"}
    assert details.value["Inter-cell distance"] == pytest.approx(8, rel=0.08)
    assert details.value["Spacing from Yellott's ring"] == pytest.approx(8, rel=0.15)
    assert window_details(image, network_output, outside).empty
