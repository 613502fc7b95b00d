import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats

from aocore.cohort.odds import fit_odds_ratios
from aocore.cohort.terms import NoEstimateError, leave_out
from aocore.validation.factors import against_lme4, interval_coverage, simulate_cohort


@pytest.fixture(scope="module")
def cohort():
    return simulate_cohort(np.random.default_rng(1), subjects=20)


def fit(table, *factors):
    return fit_odds_ratios(table, "poor", "subject", factors)


def test_matches_lme4(real_data):
    both = against_lme4(real_data / "reference")
    assert len(both) == 9
    np.testing.assert_allclose(both.estimate, both.estimate_lme4, atol=1e-4)
    np.testing.assert_allclose(both.se, both.se_lme4, atol=1e-4)


def test_likelihood_matches_direct_integration(cohort):
    table = cohort.iloc[::20]
    result = fit(table, "age")
    intercept, slope = result.terms.estimate

    def likelihood(z, poor, age):
        chance = special.expit(intercept + slope * age + result.subject_sd * z)
        return np.where(poor, chance, 1 - chance).prod() * np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)

    direct = sum(
        np.log(integrate.quad(likelihood, -8, 8, (rows.poor.values, rows.age.values), epsabs=0)[0])
        for _, rows in table.groupby("subject")
    )
    assert result.log_likelihood == pytest.approx(direct, abs=1e-6)


def test_identical_subjects_give_plain_logistic_regression(cohort):
    one = cohort[cohort.subject == 15]
    table = pd.concat((one.assign(subject=i) for i in range(12)), ignore_index=True)
    result = fit(table, "eccentricity_deg")
    plain = sm.Logit(table.poor, sm.add_constant(table.eccentricity_deg)).fit(disp=False)
    assert result.subject_sd == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(result.terms.estimate, plain.params, atol=1e-5)
    np.testing.assert_allclose(result.terms.se, plain.bse, atol=1e-5)
    np.testing.assert_allclose(result.terms.p, plain.pvalues, atol=1e-4)
    np.testing.assert_allclose(result.terms[["ci_low", "ci_high"]], np.exp(plain.conf_int()), 1e-4)


def test_intervals_cover_the_truth():
    cohorts = 30
    covered = interval_coverage(np.random.default_rng(2), cohorts).covered
    assert (covered >= stats.binom.ppf(0.005, cohorts, 0.95) / cohorts).all()


@settings(max_examples=10)
@given(st.floats(1e-4, 1e4), st.floats(-1e3, 1e3))
def test_units_and_row_order_do_not_matter(cohort, gain, offset):
    table = cohort.iloc[::5]
    moved = table.assign(age=gain * (table.age + offset)).sample(frac=1, random_state=0)
    before, after = (fit(t, "age").terms.iloc[1] for t in (table, moved))
    assert after.estimate * gain == pytest.approx(before.estimate, rel=1e-4)
    assert after.p == pytest.approx(before.p, rel=1e-3)


@pytest.mark.parametrize(
    ("change", "factors", "message"),
    [
        (lambda t: t[t.subject < 9], ["age"], "Too few subjects: the model needs at least 10"),
        (lambda t: t[:0], ["age"], "Too few subjects"),
        (lambda t: t.assign(x=t.subject < 2), ["x"], "one side of “x” has only 2"),
        (
            lambda t: t[t.subject < 14].assign(x=t.age**2),
            ["age", "x", "healthy"],
            "takes at least 15 subjects",
        ),
        (lambda t: t.assign(x=3.0), ["age", "x"], "“x” is constant"),
        (lambda t: t.assign(x=12 * t.age + 1), ["age", "healthy", "x"], "^“age” and “x” are coll"),
        (lambda t: t.assign(poor=True), ["age"], "same in every row"),
        (lambda t: t.assign(poor=t.subject % 2), ["age"], "never varies within a subject"),
        (
            lambda t: t.assign(poor=t.poor | (t.healthy == 0)),
            ["age", "healthy"],
            "of “healthy” the",
        ),
        (lambda t: t.assign(poor=t.eccentricity_deg > 4), ["eccentricity_deg"], "Separation"),
        (
            lambda t: t.assign(poor=t.eccentricity_deg > t.subject % 9),
            ["eccentricity_deg"],
            "did not converge",
        ),
        (lambda t: t.assign(x=pd.Categorical(t.index)), ["x"], "the limit is 60"),
    ],
)
def test_unsupported_models_are_explained(cohort, change, factors, message):
    with pytest.raises(NoEstimateError, match=message):
        fit(change(cohort), *factors)


def test_a_row_is_left_out_under_its_first_reason():
    table = pd.DataFrame({"who": list("aabbc"), "x": range(5)})
    reasons = {"odd": table.x % 2 == 1, "none": table.x > 9, "high": table.x > 1}
    kept, costs = leave_out(table, "who", reasons)
    assert kept.x.tolist() == [0]
    assert costs.to_numpy().tolist() == [["odd", 2, 0], ["high", 2, 2]]
