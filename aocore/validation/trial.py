"""The mixed model against lmerTest and over simulated trials; repeatability against two papers."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cohort.comparison import Design, compare
from aocore.cohort.repeatability import measure_repeatability
from aocore.cohort.terms import NoEstimateError
from aocore.validation.table import ResultTable

DESIGN = Design("density", "subject", "eye", "group", "years", ("age",))
TRUE_TERMS = pd.Series(
    {
        "(Intercept)": 24_000.0,
        "grouppatient": -3_000.0,
        "years": -50.0,
        "age": -30.0,
        "grouppatient:years": -800.0,
    }
)
_TRIALS = 500
# Shrout and Fleiss (1979), Table 2: six targets, each rated by four judges.
_JUDGES = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
# The values are the paper's. The intervals are those that R's psych::ICC prints for its table.
_PUBLISHED_ICCS = {
    "icc": (0.17, -0.133, 0.72),
    "icc_agreement": (0.29, 0.019, 0.76),
    "icc_consistency": (0.71, 0.342, 0.95),
}
# Bland and Altman (1986), Table 1: each person's first peak flow by two meters, in l/min.
_WRIGHT = [494, 395, 516, 434, 476, 557, 413, 442, 650, 433, 417, 656, 267, 478, 178, 423, 427]
_MINI = [512, 430, 520, 428, 500, 600, 364, 380, 658, 445, 432, 626, 260, 477, 259, 350, 451]
_PUBLISHED_LIMITS = {
    "mean_difference": (-2.1, -22.0, 17.8),
    "lower_limit_of_agreement": (-79.7, -114.3, -45.1),
    "upper_limit_of_agreement": (75.5, 40.9, 110.1),
}
_ESTIMATE = ["value", "ci_low", "ci_high"]


@dataclass(frozen=True)
class Trial:
    """How a simulated trial is run. SDs are in cones/mm², and those of slopes are for each year."""

    subjects: int = 20
    patient_share: float = 0.5
    visits: int = 5
    missed_share: float = 0.15
    second_eye_share: float = 0.6
    subject_sd: float = 2_500
    slope_sd: float = 300
    eye_sd: float = 800
    eye_slope_sd: float = 0
    noise_sd: float = 600


_SCENARIOS = {
    "As described": Trial(),
    "All subjects change alike": Trial(slope_sd=0),
    "Each eye has its own slope too": Trial(eye_slope_sd=300),
    "Two visits, one eye": Trial(visits=2, missed_share=0, second_eye_share=0),
    "Three visits, 30% missed": Trial(visits=3, missed_share=0.3),
    "5 patients, 15 controls": Trial(patient_share=0.25),
    "10 subjects": Trial(subjects=10),
}


def validate(data_dir: Path) -> list[ResultTable]:
    fit = against_lmertest(data_dir / "reference")
    gaps = fit[["term"]].assign(
        **{
            "Gap in the estimate": fit.estimate_gap.map("{:.4%}".format),
            "Gap in the standard error": fit.se_gap.map("{:.4%}".format),
            "Degrees of freedom": fit.df.map("{:.2f}".format),
            "In lmerTest": fit.df_lmertest.map("{:.2f}".format),
        }
    )
    rng = np.random.default_rng(0)
    coverage = pd.DataFrame(
        {name: interval_coverage(rng, trial, _TRIALS) for name, trial in _SCENARIOS.items()}
    )
    usual = Trial()
    return [
        ResultTable(
            "The mixed model against lmerTest",
            "A simulated trial, fitted here and in R. Gaps are shares of R's standard error.",
            gaps.rename(columns={"term": "Term"}),
        ),
        ResultTable(
            "How often 95% intervals hold the truth",
            f"{_TRIALS:,} simulated trials of each kind. As described, a trial has "
            f"{usual.subjects} subjects, half of them patients, and {usual.second_eye_share:.0%} "
            f"give both eyes. Of {usual.visits} yearly visits, {usual.missed_share:.0%} of the "
            f"later ones are missed. The SDs in cones/mm² are {usual.subject_sd:,} between "
            f"subjects, {usual.eye_sd} between eyes, {usual.noise_sd} between visits, and "
            f"{usual.slope_sd} a year between subjects' slopes.",
            coverage.T.map("{:.1%}".format).reset_index(names="Trial"),
        ),
        ResultTable(
            "Repeatability against published examples",
            "The ICCs are of Shrout and Fleiss's (1979) six targets and four judges; their "
            "intervals are R's `psych::ICC`. The limits are of Bland and Altman's (1986) peak "
            "flows. That paper rounds the mean and the SD, and sets its limits at 2 SD; aocore "
            "uses 1.96 SD, so its limits are widened to 2 SD for this table.",
            against_published().round(3).reset_index(),
        ),
    ]


def against_lmertest(reference_dir: Path) -> pd.DataFrame:
    """Return each term beside lmerTest's, with gaps as shares of lmerTest's standard error."""
    table = pd.read_csv(reference_dir / "stats_progression.csv", dtype={"group": "category"})
    expected = pd.read_csv(reference_dir / "stats_progression_expected.csv")
    both = compare(table, DESIGN).terms.merge(expected, on="term", suffixes=("", "_lmertest"))
    return both.assign(
        estimate_gap=(both.estimate - both.estimate_lmertest).abs() / both.se_lmertest,
        se_gap=(both.se - both.se_lmertest).abs() / both.se_lmertest,
    )


def against_published() -> pd.DataFrame:
    """Return each statistic and its interval, beside the published ones."""
    iccs = _statistics(np.array(_JUDGES))
    limits = _statistics(np.column_stack([_WRIGHT, _MINI]))
    from_mean = limits.value - limits.value["mean_difference"]
    limits_at_2_sd = limits.add(from_mean * (2 / 1.96 - 1), axis=0)
    ours = pd.concat([iccs.loc[[*_PUBLISHED_ICCS]], limits_at_2_sd.loc[[*_PUBLISHED_LIMITS]]])
    published = pd.DataFrame(_PUBLISHED_ICCS | _PUBLISHED_LIMITS, _ESTIMATE).T
    return ours.join(published.add_prefix("published_"))


def simulate_trial(rng: np.random.Generator, trial: Trial) -> pd.DataFrame:
    """Simulate yearly densities of patients and controls, with `TRUE_TERMS` as the truth."""
    count = trial.subjects
    people = pd.DataFrame(
        {
            "subject": np.arange(count),
            "is_patient": np.arange(count) < trial.patient_share * count,
            "age": rng.uniform(20, 70, count),
            "level": rng.normal(0, trial.subject_sd, count),
            "slope": rng.normal(0, trial.slope_sd, count),
        }
    )
    second_eyes = people[rng.random(count) < trial.second_eye_share]
    eyes = pd.concat([people.assign(eye="OD"), second_eyes.assign(eye="OS")], ignore_index=True)
    eyes["level"] += rng.normal(0, trial.eye_sd, len(eyes))
    eyes["slope"] += rng.normal(0, trial.eye_slope_sd, len(eyes))
    rows = eyes.merge(pd.DataFrame({"visit": np.arange(trial.visits)}), how="cross")
    rows = rows[(rows.visit == 0) | (rng.random(len(rows)) >= trial.missed_share)]
    years = rows.visit + (rows.visit > 0) * rng.normal(0, 0.08, len(rows))
    terms = [np.ones(len(rows)), rows.is_patient, years, rows.age, rows.is_patient * years]
    density = TRUE_TERMS.to_numpy() @ terms + rows.level + rows.slope * years
    return rows[["subject", "eye", "age"]].assign(
        group=pd.Categorical(np.where(rows.is_patient, "patient", "control")),
        years=years,
        density=density + rng.normal(0, trial.noise_sd, len(rows)),
    )


def interval_coverage(rng: np.random.Generator, trial: Trial, trials: int) -> pd.Series:
    """Return for each term the share of trials whose interval holds the truth.

    A trial that gets no estimate counts as a miss.
    """
    covered = pd.Series(0, TRUE_TERMS.index)
    for _ in range(trials):
        with suppress(NoEstimateError):
            terms = compare(simulate_trial(rng, trial), DESIGN).terms.set_index("term")
            covered += TRUE_TERMS.between(terms.ci_low, terms.ci_high)
    return covered / trials


def _statistics(grid: np.ndarray) -> pd.DataFrame:
    long = pd.DataFrame(grid).melt(ignore_index=False).reset_index(names="target")
    return measure_repeatability(long, "value", "target").statistics.set_index("statistic")
