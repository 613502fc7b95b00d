import numpy as np

from aocore.validation.verdict import judge_file, judge_simulated, name_best_focus


def test_the_good_rtx1_site_is_kept_and_the_poor_one_retaken(real_data):
    decisions = {
        path.stem: judge_file(path).decision for path in (real_data / "rtx1").glob("*.png")
    }
    assert decisions == {"good-1": "keep", "good-2": "keep", "poor-1": "retake", "poor-2": "retake"}


def test_shots_of_the_fovea_are_judged_by_the_cones_around_it():
    shots = judge_simulated(np.random.default_rng(0), [0])
    assert shots.right.all()


def test_clear_shots_with_cones_get_the_right_verdict():
    shots = judge_simulated(np.random.default_rng(0), [3, 7], size_px=400)
    assert not shots.by_blur.any()
    assert shots.right.all()


def test_the_sharpest_of_a_focus_series_ranks_first():
    series = name_best_focus(np.random.default_rng(0), [3, 6], size_px=400)
    assert series.named.tolist() == series.best.tolist()
