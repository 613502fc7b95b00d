import numpy as np
import pandas as pd
import pytest

from aocore.cohort import descriptives
from aocore.cohort.factors import PATIENT_FACTORS


@pytest.fixture
def windows():
    rows = [
        ("a", "Control", 1, None, 1.0, np.nan),
        ("a", "Control", 3, None, 60.0, 10_000),
        ("a", "Control", 3, None, 70.0, 12_000),
        ("a", "Control", 2, "blur", 30.0, np.nan),
        ("b", "Control", 3, None, 65.0, 21_000),
        ("b", "Control", 2, "no-cones", 20.0, np.nan),
        ("c", None, 2, "no-cones", 25.0, np.nan),
    ]
    columns = ["subject", "group", "category", "cause", "lape", "density"]
    return pd.DataFrame(rows, columns=columns).assign(eccentricity_deg=3.0)


def test_demographics_weigh_each_subject_once():
    visits = pd.DataFrame(
        {
            "subject": ["a", "a", "a", "b", "c"],
            "eye": ["OD", "OS", "OD", "OD", "OD"],
            "group": ["Control"] * 4 + ["HCQ"],
            **{factor.column: np.nan for factor in PATIENT_FACTORS},
            "age": [30, 30, 30, 50, np.nan],
        }
    )
    table = descriptives.demographics(visits)
    assert table.Control[["Subjects", "Eyes", "Visits"]].tolist() == ["2", "3", "4"]
    ages = ["40.0 ± 14.1", "not recorded", "40.0 ± 14.1 (n = 2)"]
    assert table.loc["Age (years)"].tolist() == ages


def test_categories_count_ungrouped_subjects_too(windows):
    table = descriptives.categories_by_group(windows).set_index(["group", "category"])
    assert table.loc["Control"].share.tolist() == pytest.approx([1 / 6, 2 / 6, 3 / 6])
    assert table.loc["No group"].windows.tolist() == [0, 1, 0]
    assert table.loc["All groups"].windows.sum() == 7


def test_kruskal_wallis_follows_its_formula(windows):
    tests = descriptives.lape_test_of_the_paper(windows).set_index("group")
    h = 12 / (6 * 7) * (1**2 / 1 + 5**2 / 2 + 15**2 / 3) - 3 * 7
    assert tests.loc["Control"].tolist() == pytest.approx([h, np.exp(-h / 2)])
    assert "No group" not in tests.index
    table = descriptives.lape_by_category(windows)
    assert table[table.group == "Control"]["median"].tolist() == [1, 25, 65]


def test_poor_share_leaves_truncated_windows_out(windows):
    shares = descriptives.poor_share(windows, "subject").poor_share
    assert shares.tolist() == pytest.approx([1 / 3, 1 / 2, 1])


def test_lape_s_p_counts_subjects_and_not_their_windows():
    subjects = pd.DataFrame({"subject": range(6), "group": "Control"})
    once = pd.concat(
        [
            subjects.assign(category=2, lape=30.0),
            subjects.assign(category=3, lape=31.0 + subjects.subject),
        ]
    )
    for windows in (once, pd.concat([once] * 50)):
        [test] = descriptives.lape_steps(windows).itertuples()
        assert (test.from_category, test.subjects, test.mean_step) == (2, 6, 3.5)
        assert test.p == pytest.approx(2 / 2**6)  # All six steps have the same sign.


def test_a_mean_by_eccentricity_weighs_each_subject_once(windows):
    table = descriptives.by_eccentricity(windows.rename(columns={"density": "value"}))
    control, ungrouped = table.itertuples()
    assert (control.mean, control.subjects) == (16_000, 2)
    assert control.ci_high == pytest.approx(16_000 + 12.706 * 5_000, rel=1e-4)
    assert np.isnan(ungrouped.mean)
