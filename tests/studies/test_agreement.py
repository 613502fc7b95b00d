import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from aocore.errors import InputError
from aocore.studies.agreement import agreement_table, confusion_matrices


def long_form(**graders):
    wide = pd.DataFrame(graders).rename_axis("window").reset_index()
    return wide.melt("window", var_name="grader", value_name="category")


def row(table, statistic, grader_a="", grader_b=""):
    return table.set_index(["statistic", "grader_a", "grader_b"]).T[statistic, grader_a, grader_b]


@given(st.lists(st.tuples(*[st.integers(1, 3)] * 3), max_size=30))
def test_kappas_match_scikit_learn_and_statsmodels(rows):
    marks = np.array([(1, 1, 1), (2, 3, 2), (3, 2, 3), *rows])
    table = agreement_table(long_form(a=marks[:, 0], b=marks[:, 1], c=marks[:, 2]))
    for name, weights in [("cohen", None), ("linear", "linear"), ("quadratic", "quadratic")]:
        expected = cohen_kappa_score(marks[:, 0], marks[:, 1], weights=weights)
        assert row(table, f"{name}_kappa", "a", "b").value == pytest.approx(expected)
    fleiss = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(marks)[0])
    assert row(table, "fleiss_kappa").value == pytest.approx(fleiss)
    assert row(table, "complete_agreement").value == pytest.approx((np.ptp(marks, 1) == 0).mean())


def test_interval_over_windows_matches_the_large_sample_one():
    rng = np.random.default_rng(1)
    a = rng.integers(1, 4, 2000)
    b = np.where(rng.random(2000) < 0.7, a, rng.integers(1, 4, 2000))
    found = row(agreement_table(long_form(a=a, b=b)), "cohen_kappa", "a", "b")
    expected = inter_rater.cohens_kappa(pd.crosstab(a, b).to_numpy())
    assert found.ci_low == pytest.approx(expected.kappa_low, abs=0.003)
    assert found.ci_high == pytest.approx(expected.kappa_upp, abs=0.003)


def test_copying_windows_within_subjects_does_not_narrow_the_interval():
    rng = np.random.default_rng(2)
    a, b = rng.integers(1, 4, (2, 20))
    once = long_form(a=a, b=b).assign(subject=lambda t: t.window)
    copied = pd.concat([once.assign(window=copy) for copy in range(50)])
    intervals = [agreement_table(t)[["ci_low", "ci_high"]] for t in (once, copied)]
    pd.testing.assert_frame_equal(*intervals)


def test_too_few_subjects_give_a_value_but_no_interval():
    grades = long_form(a=[1, 2, 3, 3] * 5, b=[1, 2, 3, 2] * 5).assign(subject=[1, 2] * 20)
    found = row(agreement_table(grades), "accuracy", "a", "b")
    assert found.value == 0.75
    assert np.isnan(found.ci_low)


def test_reference_models_and_repeats_stay_out_of_the_panel():
    people = long_form(a=[1, 2, 3, 3], b=[1, 2, 2, 3])
    others = long_form(Reference=[1, 2, 3, 3], cnn=[3, 3, 3, 3])
    repeats = long_form(a=[1, 3])
    table = agreement_table(pd.concat([people, others, repeats]), models=["cnn"])
    assert row(table, "fleiss_kappa").value == row(agreement_table(people), "fleiss_kappa").value
    assert set(table[table.grader_a == "cnn"].grader_b) == {"reference"}
    assert row(table, "accuracy", "a", "reference").value == 1
    assert row(table, "repeat_agreement", "a", "a")[["value", "windows"]].tolist() == [0.5, 2]


def test_each_pair_uses_the_windows_both_graded():
    table = agreement_table(long_form(a=[1, 2, 3, 3], b=[1, 2, 3, 2], c=[1, 2, None, None]))
    assert row(table, "cohen_kappa", "a", "b").windows == 4
    assert row(table, "cohen_kappa", "a", "c").windows == 2
    assert row(table, "fleiss_kappa").windows == 2


def test_kappa_is_missing_when_everyone_used_one_category():
    table = agreement_table(long_form(a=["ok"] * 6, b=["ok"] * 6))
    assert np.isnan(row(table, "cohen_kappa", "a", "b").value)
    assert row(table, "complete_agreement").value == 1
    assert "linear_kappa" not in set(table.statistic)


def test_confusion_has_the_reference_in_rows():
    grades = long_form(reference=[1, 2, 2, 3, None], a=[1, 3, 3, None, 2])
    assert confusion_matrices(grades, [1, 2, 3])["a"].tolist() == [[1, 0, 0], [0, 0, 2], [0, 0, 0]]


@pytest.mark.parametrize(
    ("grades", "message"),
    [
        (long_form(a=[1, 2]).drop(columns="grader"), "no column named grader"),
        (long_form(a=[1, 2]), "graded twice"),
        (long_form(a=[None]), "no grades"),
        (long_form(a=[1], b=[2]).assign(window=None), "window is empty"),
        (long_form(a=range(40), b=range(40)), "limit is 12"),
    ],
)
def test_unusable_tables_are_explained(grades, message):
    with pytest.raises(InputError, match=message):
        agreement_table(grades)


@pytest.mark.parametrize("repeated", [[2] * 5, [3] * 5, [3] * 9 + [2]])
def test_a_share_s_interval_is_absent_or_at_least_wilson_s(repeated):
    first = pd.DataFrame({"window": range(len(repeated)), "grader": "A", "category": 3})
    table = agreement_table(pd.concat([first, first.assign(category=repeated)]))
    found = table.set_index("statistic").loc["repeat_agreement"]
    if len(set(repeated)) == 1:
        assert np.isnan([found.ci_low, found.ci_high]).all()
    else:
        assert found.ci_low < 0.5959  # Wilson's limit for 9 of 10.
