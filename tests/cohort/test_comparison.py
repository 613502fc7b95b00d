from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from aocore.cohort.comparison import Design, compare
from aocore.cohort.terms import NoEstimateError
from aocore.validation.trial import (
    DESIGN,
    Trial,
    against_lmertest,
    interval_coverage,
    simulate_trial,
)

BY_GROUP = Design("density", "subject", "eye", "group")


@pytest.fixture(scope="module")
def trial():
    return simulate_trial(np.random.default_rng(0), Trial())


def t_test(values, is_patient):
    return stats.ttest_ind(values[is_patient], values[~is_patient])


def assert_same_test(term, expected):
    interval = expected.confidence_interval()
    np.testing.assert_allclose(
        term[["ci_low", "ci_high", "p", "df"]].astype(float),
        [interval.low, interval.high, expected.pvalue, expected.df],
        rtol=1e-3,
    )


def test_matches_lmertest(real_data):
    both = against_lmertest(real_data / "reference")
    assert len(both) == 5
    assert both[["estimate_gap", "se_gap"]].max().max() < 1e-4
    np.testing.assert_allclose(both.df, both.df_lmertest, rtol=1e-4)


@pytest.mark.parametrize("second_eye_share", [0, 1])
def test_one_visit_gives_the_t_test_of_subjects_means(second_eye_share):
    table = simulate_trial(
        np.random.default_rng(1), Trial(visits=1, second_eye_share=second_eye_share)
    )
    fit = compare(table, BY_GROUP)
    means = table.groupby("subject").agg({"density": "mean", "group": "first"})
    assert_same_test(fit.terms.iloc[1], t_test(means.density, means.group == "patient"))
    assert fit.formula == "density ~ group" + " + (1 | subject)" * second_eye_share


@pytest.mark.parametrize("visits", [2, 5])
def test_a_balanced_trial_gives_the_t_test_of_subjects_slopes(visits):
    plan = Trial(visits=visits, missed_share=0, second_eye_share=0)
    table = simulate_trial(np.random.default_rng(2), plan)
    table["years"] = table.years.round()
    fit = compare(table, replace(BY_GROUP, time="years"))
    wide = table.pivot(index="years", columns="subject", values="density")
    slopes = np.polyfit(wide.index, wide, 1)[0]
    assert_same_test(fit.terms.iloc[3], t_test(slopes, wide.columns < 10))
    assert fit.slope_of("patient").estimate == pytest.approx(slopes[:10].mean())
    assert fit.mean_of("control", wide.index).estimate.mean() == pytest.approx(
        wide.loc[:, 10:].to_numpy().mean()
    )


@settings(max_examples=6)
@given(st.sampled_from([1e-6, 1e4]), st.sampled_from([1 / 12, 365.25]), st.integers(0, 99))
def test_units_and_row_order_change_no_conclusion(trial, outcome_unit, time_unit, seed):
    changed = trial.sample(frac=1, random_state=seed).assign(
        density=trial.density * outcome_unit, years=trial.years * time_unit
    )
    np.testing.assert_allclose(
        compare(changed, DESIGN).terms.p, compare(trial, DESIGN).terms.p, rtol=1e-3
    )


def test_intervals_cover_the_truth_in_trials_of_20_subjects():
    # Few trials, so the terms are pooled. `aocore validate` measures each on a thousand.
    assert interval_coverage(np.random.default_rng(0), Trial(), 50).mean() >= 0.92


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t[t.subject < 4], "needs at least 5, and has 4"),
        (lambda t: t[t.subject > 7], "“patient” has only 2"),
        (lambda t: t[(t.years == 0) | (t.subject > 7)], "“patient” has 2 seen more than once"),
        (lambda t: t[t.subject < 10], "“group” is constant"),
        (lambda t: t.assign(density=1.0), "same in every row"),
        (lambda t: t.assign(age=2 * t.years), "collinear"),
        (lambda t: t.assign(density=t.age), "follows exactly"),
        (lambda t: t.assign(density=t.subject**2), "no measurement error"),
        (lambda t: t.assign(eye=t.years.round()), "different values of “eye”"),
    ],
)
def test_too_little_data_gets_an_explanation(trial, change, message):
    with pytest.raises(NoEstimateError, match=message):
        compare(change(trial), DESIGN)


def test_a_small_group_that_varies_most_gets_a_caution(trial):
    few = trial[trial.subject >= 6]
    assert compare(few, DESIGN).caution is None
    spread = pd.Series([-2e4, -1e4, 1e4, 2e4], range(6, 10))
    wild = few.assign(density=few.density + few.subject.map(spread).fillna(0))
    assert "too narrow" in compare(wild, DESIGN).caution
