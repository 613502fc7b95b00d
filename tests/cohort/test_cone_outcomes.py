from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from aocore.cohort import cone_outcomes
from aocore.cohort.cone_outcomes import OVERALL_PER_MM2, SHARES, Place
from aocore.cohort.factors import PATIENT_FACTORS
from aocore.cohort.group_study import Question, explain_groups, study_groups
from aocore.cohort.methods_text import describe_group_study
from aocore.validation.trial import Trial, simulate_trial

START = pd.Timestamp("2024-01-01")
OVER_TIME = Question(OVERALL_PER_MM2, Place("4T", "protocol", ("4T",)), over_time=True)


def visits_of(*rows):
    visits = pd.DataFrame(rows, columns=["subject", "eye", "day"])
    return visits.assign(visit_id=visits.index, visit_date=START + pd.to_timedelta(visits.day, "D"))


def regions_of(*rows):
    table = pd.DataFrame(rows, columns=["visit_id", "region", "value"])
    return table.assign(**dict.fromkeys(SHARES, 0.5))


@pytest.fixture(scope="module")
def values():
    trial = simulate_trial(np.random.default_rng(0), Trial()).reset_index(drop=True)
    return trial.assign(
        visit_id=trial.index,
        visit_date=START + pd.to_timedelta(trial.years * 365.25, "D"),
        value=trial.density,
        group=trial.group.astype("str"),
        **dict.fromkeys(SHARES, 1 / 3),
    )


def test_a_meridian_that_drops_out_makes_no_change():
    visits = visits_of(("a", "OD", 0), ("a", "OD", 365), ("a", "OD", 730))
    regions = regions_of((0, "4T", 20.0), (0, "4S", 16.0), (1, "4T", 20.0), (1, "4S", np.nan))
    values = cone_outcomes.visit_values(regions, visits).value
    assert values.tolist() == pytest.approx([20, 20, np.nan], nan_ok=True)


def test_repeats_are_close_visits_of_one_eye_or_both_eyes_of_one_day():
    days = [("a", "OD", 0), ("a", "OD", 400), ("a", "OD", 410), ("a", "OD", 420), ("a", "OS", 410)]
    visits = visits_of(*days, ("b", "OD", 415))
    close = cone_outcomes.close_visit_pairs(visits.assign(value=1.0), within_days=30)
    assert close.visit_id.tolist() == [1, 2]
    regions = regions_of(
        (0, "4T", 1.0), (2, "4T", 2.0), (2, "4S", 9.0), (4, "4T", 3.0), (5, "4T", 4.0)
    )
    fellows = cone_outcomes.fellow_eye_pairs(regions, visits)
    assert fellows[["eye", "value"]].to_numpy().tolist() == [["OD", 2], ["OS", 3]]


def test_the_sentences_follow_the_estimates(values):
    study = study_groups(values, replace(OVER_TIME, covariates=PATIENT_FACTORS[:1]))
    findings = explain_groups(study, study.fit).set_index("finding")
    slope = findings.loc["patient: change per year"]
    terms = study.fit.terms.set_index("term").estimate
    assert slope.estimate == pytest.approx(terms["years"] + terms["grouppatient:years"])
    assert slope.sentence == (
        f"In patient it falls by {-slope.estimate:,.0f} cones/mm² a year "
        f"(95% interval {-slope.ci_high:,.0f} to {-slope.ci_low:,.0f})."
    )
    is_unclear = (findings.ci_low <= 0) & (findings.ci_high >= 0)
    assert is_unclear.any()
    assert findings.sentence.str.startswith("No clear").equals(is_unclear)
    assert "random slope for each subject" in describe_group_study(study)


def test_ageing_takes_none_of_the_change_and_a_baseline_group_holds(values):
    question = replace(OVER_TIME, covariates=PATIENT_FACTORS[:1])
    as_recorded = values.assign(
        age=values.age + values.years, group=values.group.where(values.years == 0)
    )
    fits = [study_groups(table, question).fit.terms for table in (values, as_recorded)]
    pd.testing.assert_frame_equal(*fits)


def test_the_methods_name_only_what_was_fitted(values):
    one_eye = cone_outcomes.earliest_visits(values).drop_duplicates("subject")
    text = describe_group_study(study_groups(one_eye, replace(OVER_TIME, over_time=False)))
    assert "a linear model with fixed effects of group." in text
    assert "random" not in text
