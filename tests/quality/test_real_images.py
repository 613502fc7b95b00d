"""The shipped graders and cone finder on real images that they were not trained on."""

import numpy as np
import pytest

from aocore.settings import Grader
from aocore.validation import cones, datasets, graders


@pytest.fixture(scope="module")
def patches(real_data):
    return datasets.floodlike_patches(real_data)


def test_windows_are_graded_right_and_poor_ones_are_not_passed(real_data):
    scores = graders.window_tables(real_data, (Grader.CNN,))[0].frame.iloc[0]
    assert scores["accuracy, %"] >= 99
    assert scores["2 called 3, %"] <= 1


def test_the_good_rtx1_site_passes_and_repeats_and_the_poor_one_fails(real_data):
    sites = graders.rtx1_table(real_data).frame.set_index("image")
    good, poor = sites.loc[["good-1", "good-2"]], sites.loc[["poor-1", "poor-2"]]
    assert (poor["cnn"] == 0).all()
    assert (good["cnn"] >= 5).all()
    assert good["cones per mm²"].max() / good["cones per mm²"].min() < 1.05
    for grader in Grader:
        assert good[grader].min() > poor[grader].max()


def test_on_the_flood_field_vessels_are_2_and_the_clear_mosaic_is_3(real_data):
    windows = graders.grade(datasets.flood_field(real_data), datasets.FLOOD_SCALE)
    for x, y in [(125, 190), (395, 160), (290, 380), (780, 230), (660, 450), (700, 715)]:
        nearest = windows.iloc[np.hypot(windows.x_px - x, windows.y_px - y).argmin()]
        assert (nearest.category, nearest.cause) == (2, "vessel")
    clear = windows[windows.x_px.between(330, 485) & windows.y_px.between(380, 500)]
    assert (clear.category == 3).mean() > 0.95


def test_grades_barely_move_under_gain_offset_depth_flips_and_turns(real_data):
    assert graders.invariance_table(real_data).frame["grades unchanged, %"].min() >= 95


def test_cones_of_confocal_patches_are_found(real_data):
    assert cones.score_marked(datasets.confocal_patches(real_data))["cone F1"] >= 0.990


@pytest.mark.parametrize("level", datasets.BLUR_LEVELS)
def test_densities_are_right_at_any_blur(patches, level):
    scores = cones.score_marked([p for p in patches if p.level == level])
    assert scores["median density error, %"] <= 3
    assert level == "strong" or scores["cone F1"] >= 0.97
    assert level != "mild" or scores["category 3, %"] >= 85


def test_coneless_patches_yield_no_cone(patches):
    assert cones.count_measurable([p.pixels for p in patches if p.level == "coneless"]) == 0
