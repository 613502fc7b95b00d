from io import StringIO

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from aocore.cli import build_app
from aocore.errors import InputError
from aocore.validation.factors import simulate_cohort

FACTORS = ["--outcome", "poor", "--subject", "subject", "--factor", "age"]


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
        (tmp_path / "table.csv").write_text(text)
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
    table, notes = stats("agreement", f"window,grader,category\n{rows}w99,a,\n")
    assert ",".join(table.columns[:6]) == "statistic,grader_a,grader_b,value,ci_low,ci_high"
    assert table.set_index("statistic").value["cohen_kappa"] == pytest.approx(0.4)
    assert "Left out 1 rows" in notes
