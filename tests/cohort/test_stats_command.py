from io import StringIO

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError
from aocore.io.spreadsheets import workbook_bytes
from aocore.validation.factors import simulate_cohort
from aocore.validation.trial import Trial, simulate_trial

FACTORS = ["--outcome", "poor", "--subject", "subject", "--factor", "age"]
DENSITY = ["--outcome", "density", "--subject", "subject"]
TRIAL = [*DENSITY, "--eye", "eye", "--group", "group", "--time", "years", "--factor", "age"]


@pytest.fixture(scope="module")
def cohort():
    table = simulate_cohort(np.random.default_rng(0), subjects=20).iloc[::10]
    return table.assign(
        poor=table.poor.astype(int),
        age=table.age.round(1),
        group=np.where(table.healthy, "control", "disease"),
    )


@pytest.fixture
def stats(tmp_path):
    def run(command, text, *options):
        (tmp_path / "table.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        arguments = ["stats", command, str(tmp_path / "table.csv"), *options]
        result = CliRunner().invoke(build_app(), arguments, catch_exceptions=False)
        return pd.read_csv(StringIO(result.stdout)), result.stderr

    return run


def test_factors_prints_a_row_a_term(stats, cohort):
    table, notes = stats("factors", cohort.to_csv(index=False), *FACTORS, "--factor", "group")
    assert ",".join(table.columns) == "term,estimate,se,odds_ratio,ci_low,ci_high,p"
    assert table.term.tolist() == ["(Intercept)", "age", "groupdisease", "sd_random_intercept"]
    assert "Fitted 410 rows of 20 subjects" in notes


def test_numeric_levels_are_in_numeric_order(stats, cohort):
    text = cohort.assign(ring=np.resize([10, 2, 9], len(cohort))).to_csv(index=False)
    table, _ = stats("factors", text, *FACTORS, "--categorical", "ring")
    assert table.term.tolist()[2:4] == ["ring9", "ring10"]


def test_a_table_as_people_save_it_gives_the_same_fit(stats, cohort):
    clean, _ = stats("factors", cohort.to_csv(index=False), *FACTORS)
    worded = cohort.assign(poor=cohort.poor.map({1: "Yes", 0: "no"})).rename(columns=str.upper)
    messy, _ = stats("factors", "Title\n\n" + worded.to_csv(sep=";", decimal=","), *FACTORS)
    pd.testing.assert_frame_equal(clean, messy)


def test_a_category_column_is_2_against_3(stats, cohort):
    clean, _ = stats("factors", cohort.to_csv(index=False), *FACTORS)
    graded = cohort.assign(category=3 - cohort.poor)
    extra = [graded[:5].assign(category=1), graded[:3].assign(age=np.nan)]
    text = pd.concat([graded, *extra]).to_csv(index=False)
    table, notes = stats("factors", text, "--outcome", "category", *FACTORS[2:])
    pd.testing.assert_frame_equal(clean, table)
    assert "Left out 5 rows (0 subjects): category 1" in notes
    assert "Left out 3 rows (0 subjects): age is empty" in notes


@pytest.mark.parametrize(("column", "value"), [("age", "forty"), ("poor", "2")])
def test_a_bad_cell_is_named(stats, cohort, column, value):
    table = cohort.astype(str)
    table.loc[table.index[3], column] = value
    with pytest.raises(InputError, match=f"Row 5, column {column}"):
        stats("factors", table.to_csv(index=False), *FACTORS)


def test_agreement_prints_kappas(stats):
    pairs = [(2, 2)] * 20 + [(2, 3)] * 5 + [(3, 2)] * 10 + [(3, 3)] * 15
    rows = "".join(f"w{i},A,{a}\nw{i},B,{b}\n" for i, (a, b) in enumerate(pairs))
    table, notes = stats("agreement", f"window,grader,category\n{rows}w99,a,\nw99,B.,2\n")
    assert "1 row: nobody else graded that window" in notes
    assert ",".join(table.columns[:6]) == "statistic,grader_a,grader_b,value,ci_low,ci_high"
    assert table.set_index("statistic").value["cohen_kappa"] == pytest.approx(0.4)
    assert "Left out 1 row:" in notes


@pytest.fixture(scope="module")
def trial():
    return simulate_trial(np.random.default_rng(0), Trial()).round(2)


def test_compare_gives_lmertest_s_fit(stats, real_data):
    table, notes = stats(
        "compare", (real_data / "reference/stats_progression.csv").read_text(), *TRIAL
    )
    expected = pd.read_csv(real_data / "reference/stats_progression_expected.csv")
    assert ",".join(table.columns) == "term,estimate,se,ci_low,ci_high,p"
    assert table.term.tolist() == expected.term.tolist()
    for column in ("estimate", "se"):
        assert ((table[column] - expected[column]).abs() / expected.se).max() < 1e-4
    np.testing.assert_allclose(table.p, expected.p, rtol=1e-3)
    assert "density ~ group * years + age + (1 + years | subject) + (1 | subject:eye)" in notes


def test_compare_reads_every_tab_and_any_spelling_of_an_eye(stats, trial):
    clean, _ = stats("compare", trial.to_csv(index=False), *TRIAL)
    spelt = trial.assign(eye=trial.eye.mask((trial.eye == "OD") & (trial.years > 2), "Right"))
    tabs = {str(name): rows for name, rows in spelt.groupby("group")}
    table, notes = stats("compare", workbook_bytes(tabs), *TRIAL)
    pd.testing.assert_frame_equal(clean, table, rtol=1e-4)
    assert "control" in notes
    assert "patient" in notes


def test_compare_says_when_it_pools_visits(stats, trial):
    _, notes = stats("compare", trial.to_csv(index=False), *DENSITY, "--eye", "eye")
    visits_after_the_first = (trial.years > 0).sum()
    assert f"Taken as repeats of an earlier row: {visits_after_the_first} rows" in notes


def test_another_reference_group_turns_the_difference_round(stats, trial):
    usual, _ = stats("compare", trial.to_csv(index=False), *TRIAL)
    turned, _ = stats("compare", trial.to_csv(index=False), *TRIAL, "--reference", "Patient")
    assert turned.term[4] == "groupcontrol:years"
    assert turned.estimate[4] == pytest.approx(-usual.estimate[4], rel=1e-4)
    with pytest.raises(InputError, match="The groups are control and patient"):
        stats("compare", trial.to_csv(index=False), *TRIAL, "--reference", "sham")


def test_repeatability_keeps_eyes_apart_or_compares_them(stats, trial):
    table, notes = stats("repeatability", trial.to_csv(index=False), *DENSITY)
    assert ",".join(table.columns) == "statistic,value,ci_low,ci_high"
    assert "--eye eye" in notes
    by_eye, _ = stats("repeatability", trial.to_csv(index=False), *DENSITY, "--eye", "eye")
    assert by_eye.value[1] < table.value[1]

    baseline = trial[trial.years == 0].sample(frac=1, random_state=0)
    fellows, notes = stats(
        "repeatability", baseline.to_csv(index=False), *DENSITY, "--order", "eye"
    )
    wide = baseline.pivot(index="subject", columns="eye", values="density")
    difference = fellows.set_index("statistic").value["mean_difference"]
    assert difference == pytest.approx((wide.OD - wide.OS).mean())
    assert "no repeat" in notes
