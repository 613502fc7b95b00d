import numpy as np
import pytest

from aocore.cohort.factors import (
    ECCENTRICITY,
    FACTORS,
    HEALTHY,
    PATIENT_FACTORS,
    explain_odds,
    study_factors,
)
from aocore.validation.factors import simulate_cohort

AGE = PATIENT_FACTORS[0]


@pytest.fixture(scope="module")
def windows():
    rng = np.random.default_rng(3)
    table = simulate_cohort(rng)
    table = table.assign(
        visit_id=table.subject,
        group=np.where(table.healthy, "Control", "HCQ"),
        category=np.where(table.eccentricity_deg == 10, 1, np.where(table.poor, 2, 3)),
        age=table.age.where(table.subject != 7),
        **{factor.column: rng.normal(size=50)[table.subject] for factor in PATIENT_FACTORS[1:]},
    )
    return table.assign(group=table.group.where(table.subject != 8)).drop(columns="healthy")


def test_accounts_for_every_window(windows):
    study = study_factors(windows, [HEALTHY, ECCENTRICITY, AGE], ["Control"])
    assert study.left_out.to_numpy().tolist() == [
        ["Category 1 (truncated)", 50 * 20, 0],
        ["Nearer the fovea than 2°", 50 * 25, 0],
        ["Group not recorded", 160, 1],
        ["Age not recorded", 160, 1],
    ]
    assert (study.subjects, study.windows) == (48, 48 * 160)


def test_the_user_says_who_is_healthy(windows):
    control, hcq = (
        study_factors(windows, [HEALTHY], [group]).fit.terms.iloc[1] for group in ("Control", "HCQ")
    )
    assert control.ci_low < 0.19 < control.ci_high
    assert hcq.odds_ratio == pytest.approx(1 / control.odds_ratio, rel=1e-4)


def test_each_factor_gets_a_sentence_that_follows_its_interval(windows):
    table = explain_odds(FACTORS, study_factors(windows, FACTORS, ["Control"]).fit)
    unclear = (table.ci_low <= 1) & (table.ci_high >= 1)
    assert unclear.any()
    assert table.sentence.str.startswith("No clear link").equals(unclear)
    assert f"goes with {100 * (1 - table.odds_ratio[0]):.0f}% lower odds" in table.sentence[0]


def test_a_refusal_still_says_what_went_in(windows):
    study = study_factors(windows[windows.subject < 4], [AGE], [], nearest_deg=0)
    assert study.fit is None
    assert "Too few subjects" in study.refusal
    assert (study.subjects, study.windows) == (4, 4 * 185)
