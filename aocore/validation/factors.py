"""The random-intercept model against lme4, and how often its intervals hold the truth."""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy import special

from aocore.cohort.odds import OddsRatios, fit_odds_ratios
from aocore.validation.table import ResultTable
from aocore.visit.protocol import WINDOWS

TRUE_ODDS_RATIOS = pd.Series({"healthy": 0.19, "age": 1.03, "eccentricity_deg": 1.03})
_HEALTHY_SHARE = 28 / 50
_COHORTS = 200


def validate(data_dir: Path) -> list[ResultTable]:
    coverage = interval_coverage(np.random.default_rng(0), _COHORTS).reset_index()
    coverage["covered"] *= 100
    coverage.columns = ["Factor", "True odds ratio", "Median estimate", "Intervals that cover (%)"]
    lme4 = against_lme4(data_dir / "reference")
    gaps = (lme4[["estimate", "se"]] - lme4[["estimate_lme4", "se_lme4"]].to_numpy()).abs()
    worst = gaps.groupby(lme4.dataset).max().map("{:.0e}".format).reset_index()
    worst.columns = ["Data set", "Largest gap in an estimate", "Largest gap in a standard error"]
    return [
        ResultTable(
            "Odds ratios against lme4",
            "R's cbpp and ohio examples, fitted here and by `glmer` with 25 quadrature nodes. "
            "Gaps are in log odds, and the estimates include the SD between subjects.",
            worst,
        ),
        ResultTable(
            "How often 95% intervals hold the true odds ratio",
            f"{_COHORTS} simulated cohorts of 50 subjects x 205 windows, with a subject SD of 1.",
            coverage,
        ),
    ]


def against_lme4(reference_dir: Path) -> pd.DataFrame:
    """Each term's estimate and standard error beside `glmer`'s with 25 nodes."""
    cbpp = pd.read_csv(reference_dir / "stats_cbpp_bernoulli.csv", dtype={"period": "category"})
    ohio = pd.read_csv(reference_dir / "stats_ohio.csv")
    fits = {
        "cbpp": fit_odds_ratios(cbpp, "y", "herd", ["period"]),
        "ohio": fit_odds_ratios(ohio, "resp", "id", ["age", "smoke"]),
    }
    ours = pd.concat(fit.with_subject_sd().assign(dataset=name) for name, fit in fits.items())
    expected = pd.read_csv(reference_dir / "stats_expected.csv").query("model == 'glmer_nAGQ25'")
    both = ours.merge(expected, on=["dataset", "term"], suffixes=("", "_lme4"))
    return both[["dataset", "term", "estimate", "estimate_lme4", "se", "se_lme4"]]


def simulate_cohort(rng: np.random.Generator, subjects: int = 50) -> pd.DataFrame:
    """Windows of a cohort shaped like Sampson's, with a subject SD of 1 and known odds ratios."""
    people = pd.DataFrame(
        {
            "subject": np.arange(subjects),
            "healthy": (np.arange(subjects) < _HEALTHY_SHARE * subjects).astype(float),
            "age": rng.uniform(20, 80, subjects),
            "intercept": rng.normal(0, 1, subjects),
        }
    )
    loci = pd.DataFrame({"eccentricity_deg": [locus.eccentricity_deg for locus, _ in WINDOWS]})
    windows = people.merge(loci, how="cross")
    logit = windows.intercept + windows[TRUE_ODDS_RATIOS.index] @ np.log(TRUE_ODDS_RATIOS)
    return windows.assign(poor=rng.random(len(windows)) < special.expit(logit))


def fit_simulated(windows: pd.DataFrame) -> OddsRatios:
    return fit_odds_ratios(windows, "poor", "subject", list(TRUE_ODDS_RATIOS.index))


def interval_coverage(rng: np.random.Generator, cohorts: int, subjects: int = 50) -> pd.DataFrame:
    """For each factor: the true and the median odds ratio, and the share of intervals that hold."""
    terms = pd.concat(fit_simulated(simulate_cohort(rng, subjects)).terms for _ in range(cohorts))
    terms = terms.assign(truth=terms.term.map(TRUE_ODDS_RATIOS)).dropna()
    terms["covered"] = terms.truth.between(terms.ci_low, terms.ci_high)
    return terms.groupby("term", sort=False).agg(
        truth=("truth", "first"), median=("odds_ratio", "median"), covered=("covered", "mean")
    )
