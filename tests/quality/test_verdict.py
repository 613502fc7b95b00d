import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aocore.quality.status import WindowStatus
from aocore.quality.verdict import SHARP_STREHL, Decision, judge_shot, retaking_is_futile

SHARP, BLURRED = 1.5 * SHARP_STREHL, 0.5 * SHARP_STREHL


def windows(**counts):
    kinds = [kind.replace("_", "-") for kind, count in counts.items() for _ in range(count)]
    category = np.array([{"good": 3, "truncated": 1}.get(kind, 2) for kind in kinds])
    cause, count = np.where(category == 2, kinds, ""), np.where(category == 3, 40, np.nan)
    return pd.DataFrame({"category": category, "cause": cause, "cone_count": count})


def test_the_threshold_is_a_setting():
    shot = windows(good=60, blur=40)
    assert judge_shot(shot, SHARP).decision is Decision.KEEP
    assert judge_shot(shot, SHARP, keep_share=0.7).decision is Decision.RETAKE


@pytest.mark.parametrize("problem", ["blur", "noise", "unclear", "truncated"])
def test_a_retake_names_the_commonest_problem(problem):
    verdict = judge_shot(windows(good=30, vessel=40, **{problem: 30}), SHARP)
    assert verdict.problem == problem.replace("_", "-")
    assert verdict.advice


def test_vessels_are_excused_up_to_15_percent():
    assert judge_shot(windows(good=85, vessel=15), SHARP).usable_share == pytest.approx(1)
    shadowed = judge_shot(windows(good=34, vessel=66), SHARP)
    assert shadowed.usable_share == pytest.approx(34 / 85)
    assert shadowed.problem is WindowStatus.VESSEL


@given(st.integers(0, 100))
def test_cones_too_fine_to_see_do_not_count_against_a_shot(count):
    verdict = judge_shot(windows(good=40, blur=10, too_fine=count), BLURRED)
    assert verdict.usable_share == pytest.approx(0.8)


def test_a_sharp_shot_of_atrophy_is_kept_and_says_so():
    verdict = judge_shot(windows(good=15, no_cones=80, blur=5), SHARP)
    assert (verdict.decision, verdict.advice) == (Decision.KEEP, "")
    assert "no cones" in verdict.reason


@pytest.mark.parametrize(
    ("strehl", "problem"),
    [(SHARP, None), (BLURRED, WindowStatus.BLUR), (None, WindowStatus.UNCLEAR)],
)
def test_a_foveal_shot_is_judged_by_blur(strehl, problem):
    verdict = judge_shot(windows(too_fine=79, blur=21), strehl)
    assert (verdict.usable_share, verdict.problem) == (None, problem)
    assert (verdict.decision is Decision.KEEP) == (problem is None)


def test_a_sharp_sliver_of_the_fovea_is_not_kept():
    verdict = judge_shot(windows(too_fine=30, truncated=70), SHARP)
    assert verdict.problem is WindowStatus.TRUNCATED


def test_a_vessel_shot_is_not_judged():
    verdict = judge_shot(windows(vessel=30, blur=70), SHARP, aimed_at_vessels=True)
    assert verdict.decision is Decision.NOT_CONES


def test_blur_ranks_shots_with_the_same_usable_area():
    sharp, soft = (judge_shot(windows(good=100), strehl) for strehl in (0.6, 0.4))
    assert sharp.rank > soft.rank
    assert not sharp.is_about_as_good(soft)
    assert sharp.is_about_as_good(judge_shot(windows(good=100), 0.59))


def test_retaking_is_futile_only_after_two_unclear_shots():
    unclear, blurred, good = (
        judge_shot(windows(**{k: 9}), SHARP) for k in ("unclear", "blur", "good")
    )
    assert retaking_is_futile([unclear, blurred, unclear])
    assert not retaking_is_futile([unclear, blurred, blurred])
    assert not retaking_is_futile([unclear, unclear, good])
