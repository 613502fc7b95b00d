import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.quality.verdict import SHARP_STREHL, Decision, Problem, judge_shot, retaking_is_futile

SHARP, BLURRED = 1.5 * SHARP_STREHL, 0.5 * SHARP_STREHL


def windows(eccentricity_deg=4.0, **counts):
    kinds = [kind.replace("_", "-") for kind, count in counts.items() for _ in range(count)]
    category = [{"good": 3, "truncated": 1}.get(kind, 2) for kind in kinds]
    cause = np.where(np.equal(category, 2), kinds, "")
    return pd.DataFrame(
        {"category": category, "cause": cause, "eccentricity_deg": eccentricity_deg}
    )


def test_the_threshold_is_a_setting():
    shot = windows(good=60, blur=40)
    assert judge_shot(shot, SHARP).decision is Decision.KEEP
    assert judge_shot(shot, SHARP, keep_share=0.7).decision is Decision.RETAKE


@pytest.mark.parametrize("problem", ["blur", "noise", "no_cones", "truncated"])
def test_a_retake_names_the_commonest_problem(problem):
    verdict = judge_shot(windows(good=30, vessel=40, **{problem: 30}), SHARP)
    assert verdict.problem == problem.replace("_", "-")
    assert verdict.advice


def test_vessels_are_excused_up_to_15_percent():
    assert judge_shot(windows(good=85, vessel=15), SHARP).usable_share == 1
    shadowed = judge_shot(windows(good=34, vessel=66), SHARP)
    assert shadowed.usable_share == pytest.approx(34 / 85)
    assert shadowed.problem is Problem.VESSEL


@given(st.sampled_from([0.0, 1.99, 9.0, 12.0]), st.integers(0, 100))
def test_the_fovea_and_the_periphery_do_not_count_against_a_shot(eccentricity_deg, count):
    shot = pd.concat([windows(good=40, blur=10), windows(eccentricity_deg, no_cones=count)])
    assert judge_shot(shot, BLURRED).usable_share == 0.8


def test_without_a_position_every_window_counts():
    assert judge_shot(windows(np.nan, good=1, blur=3), SHARP).usable_share == 0.25


@pytest.mark.parametrize(
    ("strehl", "problem"), [(SHARP, None), (BLURRED, Problem.BLUR), (None, Problem.NO_DETAIL)]
)
def test_a_foveal_shot_is_judged_by_blur(strehl, problem):
    verdict = judge_shot(pd.concat([windows(1.0, no_cones=79), windows(2.2, blur=21)]), strehl)
    assert (verdict.usable_share, verdict.problem) == (None, problem)
    assert (verdict.decision is Decision.KEEP) == (problem is None)


def test_a_sharp_sliver_of_the_fovea_is_not_kept():
    verdict = judge_shot(windows(1.0, no_cones=30, truncated=70), SHARP)
    assert verdict.problem is Problem.TRUNCATED


def test_a_vessel_shot_is_not_a_cone_image_unless_it_shows_cones():
    decisions = [
        judge_shot(shot, SHARP, aimed_at_vessels=True).decision
        for shot in (windows(8.0, vessel=30, blur=70), windows(8.0, good=90, blur=10))
    ]
    assert decisions == [Decision.NOT_CONES, Decision.KEEP]


def test_blur_ranks_shots_with_the_same_usable_area():
    sharp, soft = (judge_shot(windows(good=100), strehl) for strehl in (0.6, 0.4))
    assert sharp.rank > soft.rank
    assert not sharp.is_about_as_good(soft)
    assert sharp.is_about_as_good(judge_shot(windows(good=100), 0.59))


def test_retaking_is_futile_only_after_two_sharp_poor_shots():
    empty, blurred, good = (
        judge_shot(windows(**{k: 9}), SHARP) for k in ("no_cones", "blur", "good")
    )
    assert retaking_is_futile([empty, blurred, empty])
    assert not retaking_is_futile([empty, blurred, blurred])
    assert not retaking_is_futile([empty, empty, good])
