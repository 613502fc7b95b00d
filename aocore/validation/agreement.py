"""Kappas against R, how often their intervals hold the truth, and adapting to simulated sites."""

from pathlib import Path

import numpy as np
import pandas as pd

from aocore.studies.agreement import agreement_table
from aocore.validation.adaptation import adaptation_table
from aocore.validation.table import ResultTable

_STUDIES = 400
_WINDOWS_PER_SUBJECT = 40
# Each subject's chance that the second grader copies the first, and does not guess.
_COPYING_BETA = (4.0, 2.0)


def validate(data_dir: Path) -> list[ResultTable]:
    kappas = against_r(data_dir / "reference")
    kappas["gap"] = (kappas.value - kappas.estimate).abs().map("{:.0e}".format)
    kappas["value"] = kappas.value.map("{:.6f}".format)
    kappas = kappas[["dataset", "term", "value", "gap"]]
    rng = np.random.default_rng(0)
    coverage = [(n, f"{interval_coverage(rng, n, _STUDIES):.1%}") for n in (5, 10, 27)]
    return [
        ResultTable(
            "Kappas against R",
            "Fleiss' 1971 diagnoses and Stuart's 1953 vision grades, here and in R's irr package.",
            kappas.set_axis(["Data set", "Kappa", "Value", "Gap to R"], axis=1),
        ),
        ResultTable(
            "How often 95% intervals hold the true kappa",
            f"{_STUDIES} simulated studies of each size, with {_WINDOWS_PER_SUBJECT} windows a "
            "subject and two graders whose agreement differs from subject to subject.",
            pd.DataFrame(coverage, columns=["Subjects", "Intervals that cover"]),
        ),
        adaptation_table(),
    ]


def against_r(reference_dir: Path) -> pd.DataFrame:
    """Our `value` beside R's `estimate`, by `dataset` and `term`."""
    diagnoses = _kappas(pd.read_csv(reference_dir / "stats_fleiss1971_diagnoses.csv"))
    eyes = pd.read_csv(reference_dir / "stats_stuart1953_vision.csv")
    vision = _kappas(eyes.loc[eyes.index.repeat(eyes["count"]), ["right_eye", "left_eye"]])
    ours = {
        "fleiss": diagnoses.value["fleiss_kappa"],
        "cohen_rater1_rater2": diagnoses.value["cohen_kappa"],
        **{term: vision.value[f"{term}_kappa"] for term in ("cohen", "linear", "quadratic")},
    }
    expected = pd.read_csv(reference_dir / "stats_expected.csv").query("model == 'kappa'")
    return expected.assign(value=expected.term.map(ours))


def interval_coverage(rng: np.random.Generator, subjects: int, studies: int) -> float:
    """With equally common categories, the true kappa is the mean chance of copying."""
    true_kappa = _COPYING_BETA[0] / sum(_COPYING_BETA)
    subject = np.repeat(np.arange(subjects), _WINDOWS_PER_SUBJECT)
    covered = 0
    for _ in range(studies):
        first, guess = rng.choice(list("abc"), (2, len(subject)))
        copies = rng.random(len(subject)) < rng.beta(*_COPYING_BETA, subjects)[subject]
        wide = pd.DataFrame({"subject": subject, "A": first, "B": np.where(copies, first, guess)})
        kappa = _kappas(wide).loc["cohen_kappa"]
        covered += kappa.ci_low <= true_kappa <= kappa.ci_high
    return covered / studies


def _kappas(wide: pd.DataFrame) -> pd.DataFrame:
    """The statistics of a table with a column for each grader; of pairs, the first."""
    keys = ["window", *wide.columns.intersection(["subject"])]
    wide = wide.assign(window=np.arange(len(wide)))
    table = agreement_table(wide.melt(keys, var_name="grader", value_name="category"))
    return table.drop_duplicates("statistic").set_index("statistic")
