"""Counts in diseased and imperfect retina: right, or withheld with the right cause."""

import numpy as np
import pandas as pd
import pytest

from aocore.analysis import analyse
from aocore.geometry import Scale, window_grid
from aocore.image import RetinalImage
from aocore.optics.magnification import resolve_scale
from aocore.quality.areas import measure_area
from aocore.quality.survey import run_grading_network
from aocore.quality.verdict import judge_shot
from aocore.quality.windows import measure_windows
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.retina import Lesion, grow_retina
from aocore.simulation.samples import simulated_tile
from aocore.simulation.scene import View, render
from aocore.simulation.vessels import Vessel
from aocore.validation import counts, datasets
from aocore.validation.scores import count_scores

# Family: the least share measured, the most wrong and the most bias, in percent.
GOALS = {
    "clear": (95, 5, 5),
    "mottled": (85, 5, 5),
    "noisy": (70, 5, 5),
    "blurred": (65, 5, 5),
    "thinned": (80, 15, 8),
    "spread": (65, 15, 8),
    "depleted": (55, 15, 8),
}


def windows_of(pixels, scale):
    output = run_grading_network(RetinalImage.from_array(pixels, scale))
    return measure_windows(output, window_grid(pixels.shape, scale.window_px))


def without_files(images, um_per_px):
    return [windows_of(pixels, Scale(um_per_px)) for pixels in images]


def mosaic(pitch_um, seed=0):
    rng = np.random.default_rng(seed)
    retina = grow_retina(rng, (-100, -100, 100, 100), lambda at: np.full(len(at), pitch_um))
    scene = render(retina, View(shape=(256, 256)))
    pixels = photograph(scene.pixels, Camera(random_psf(rng, 0.06)), rng)
    return RetinalImage.from_array(pixels, Scale(0.7726)), len(scene.cones_xy)


@pytest.fixture(scope="module")
def hard(real_data):
    return counts.hard_table(real_data, without_files).frame.set_index("family")


@pytest.mark.parametrize("family", GOALS)
def test_hard_mosaics_are_counted_right_and_their_intervals_hold(hard, family):
    scores, (measured, wrong, bias) = hard.loc[family], GOALS[family]
    assert scores["measured, %"] >= measured
    assert scores["wrong, %"] <= wrong
    assert abs(scores["bias, %"]) <= bias
    assert scores["intervals that hold, %"] >= 88


def test_coneless_and_healthy_mosaics_are_not_mistaken_for_each_other(hard):
    assert hard.loc["coneless", "measured, %"] <= 1
    assert hard.loc[["clear", "blurred", "noisy", "mottled", "fine"], "no cones seen, %"].max() <= 3
    assert hard.loc["clear", "median half-width, %"] <= 14


def test_one_eye_reads_alike_from_day_to_day(real_data):
    scores = counts.repeats_table(real_data, without_files).frame.iloc[0]
    assert scores["with a density"] == scores["shots"]
    assert scores["spread, %"] <= 5


@pytest.mark.parametrize("um_per_px", [0.74, 0.775, 0.81])
def test_the_good_rtx1_site_is_measured_and_the_poor_one_is_not(real_data, um_per_px):
    for name, pixels in datasets.rtx1_sites(real_data).items():
        plain, short_eye = (
            windows_of(pixels, resolve_scale(um_per_px=um_per_px, axial_length_mm=mm))
            for mm in (None, 21.5)
        )
        measured = plain.cone_count.notna().mean()
        assert measured >= 0.75 if name.startswith("good") else measured == 0
        assert short_eye.density_per_mm2.equals(plain.density_per_mm2)


def test_an_export_at_twice_its_scale_gets_no_density_and_is_told_why(real_data):
    analysis = analyse(
        RetinalImage.from_array(datasets.rtx1_sites(real_data)["good-1"], Scale(1.55))
    )
    assert analysis.windows.cone_count.isna().all()
    assert "cannot be right" in analysis.notes[0]
    assert "0.775" in analysis.notes[0]


def test_the_whole_shot_tells_atrophy_from_blur_and_from_the_fovea():
    table = counts.whole_shot_table(np.random.default_rng(0), without_files, tiles=1).frame
    atrophy, blurred, foveal, _ = (row for _, row in table.iterrows())
    assert atrophy["no-cones, %"] >= 70
    assert atrophy["blur, %"] + atrophy["noise, %"] <= 10
    assert blurred["no-cones, %"] <= 3
    assert foveal["no-cones, %"] <= 3
    assert foveal["too-fine, %"] >= 50


def test_a_healthy_mosaic_at_one_degree_is_too_fine_even_with_no_position():
    pixels = simulated_tile(np.random.default_rng(0), (1, 0), size_px=320).pixels
    status = windows_of(pixels, Scale(0.7726)).status
    assert (status == "too-fine").mean() > 0.8
    assert "no-cones" not in set(status)


def test_a_sparse_fovea_is_measured_and_kept():
    image, true_count = mosaic(9.0)
    analysis = analyse(image, centre_deg=(0, 0))
    assert analysis.whole.measured_share > 0.95
    assert analysis.whole.density_per_mm2 * analysis.whole.area_mm2 == pytest.approx(
        true_count, 0.04
    )
    assert judge_shot(analysis.windows, None).decision == "keep"


@pytest.mark.parametrize("true_per_mm2", [33_000, 38_000, 45_000, 55_000])
def test_a_dense_mosaic_gets_its_true_density_or_none(true_per_mm2):
    image, true_count = mosaic(1000 / np.sqrt(0.866 * true_per_mm2))
    whole = measure_area(run_grading_network(image))
    if whole.status == "measured":
        assert whole.density_low_per_mm2 < true_count / whole.area_mm2 < whole.density_high_per_mm2
    else:
        assert whole.status == "too-fine"
        assert true_per_mm2 > 33_000


def test_intervals_hold_where_dense_cones_are_faint():
    rng = np.random.default_rng(0)
    shots = [simulated_tile(rng, (2.5, 0), 330, rms_um=0.15, noise=0.04) for _ in range(24)]
    windows = pd.concat(
        counts.with_true_count(windows_of(shot.pixels, Scale(0.7726)), shot.scene.cones_xy)
        for shot in shots
    )
    assert windows.cone_count.count() > 100
    assert count_scores(windows)["intervals that hold, %"] >= 90


def test_a_wide_vessel_is_no_lesion_and_hides_none_beside_it():
    rng = np.random.default_rng(0)
    line_um = np.column_stack([np.arange(-300, 300, 0.5), np.full(1200, -100)])
    # It widens on the right. The lesion touches its narrow part.
    vessels = [Vessel(line_um, width_um=45), Vessel(line_um[line_um[:, 0] > 100], width_um=110)]
    lesion = Lesion((-130, -20), radius_um=65)
    retina = grow_retina(
        rng,
        (-250, -250, 250, 250),
        lambda at: np.full(len(at), 8.0),
        lesions=[lesion],
        vessels=vessels,
    )
    view = View(shape=(640, 640))
    pixels = photograph(render(retina, view).pixels, Camera(random_psf(rng, 0.06)), rng)
    windows = windows_of(pixels, Scale(0.7726))
    windows_um = view.to_retina(windows[["x_px", "y_px"]].to_numpy())
    from_lesion_um = np.hypot(*(windows_um - lesion.centre_um).T)
    assert set(windows.status[from_lesion_um < 35]) == {"no-cones"}
    assert "no-cones" not in set(windows.status[windows_um[:, 0] > 0])
