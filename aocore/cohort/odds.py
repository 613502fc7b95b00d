"""Odds ratios for the factors in a table whose rows cluster within subjects."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from aocore.cohort.mixed_logit import Trials, fit_mixed_logit, separating_direction
from aocore.cohort.terms import (
    INTERCEPT,
    NoEstimateError,
    check_both_sides_have_subjects,
    check_not_collinear,
    count_subject_terms,
    name_involved,
    term_columns,
)

FEWEST_SUBJECTS = 10
SUBJECTS_PER_SUBJECT_TERM = 5
# With fewer subjects than this, 95% Wald intervals cover the truth noticeably less often.
_AMPLE_SUBJECTS = 30
_Z_95 = special.ndtri(0.975)


@dataclass(frozen=True, eq=False)
class OddsRatios:
    terms: pd.DataFrame
    """term, estimate and se (log odds), odds_ratio with its 95% ci_low and ci_high, and p."""
    subject_sd: float
    log_likelihood: float
    subjects: int
    rows: int

    def with_subject_sd(self) -> pd.DataFrame:
        """The terms, and a last row for the SD of the subjects' intercepts."""
        spread = pd.DataFrame({"term": ["sd_random_intercept"], "estimate": [self.subject_sd]})
        return pd.concat([self.terms, spread], ignore_index=True)

    @property
    def caution(self) -> str | None:
        if self.subjects >= _AMPLE_SUBJECTS:
            return None
        return (
            f"With only {self.subjects} subjects, the intervals of factors that describe a whole "
            "subject are somewhat too narrow."
        )


def fit_odds_ratios(
    table: pd.DataFrame,
    outcome: str,
    subject: str,
    factors: Sequence[str],
    copies: pd.Series | int = 1,
) -> OddsRatios:
    """Fit complete rows with a 0/1 outcome. A categorical factor is set against its first level.

    Each row stands for as many as its `copies`.
    """
    trials = np.broadcast_to(copies, len(table))
    subjects = table[subject].nunique()
    _check_outcome(table[outcome], table[subject])
    terms = term_columns(table, factors)
    _check_enough_subjects(terms, table[subject])
    mean, sd = terms.mean().to_numpy(), terms.std(ddof=0).to_numpy()
    scaled = (terms.to_numpy() - mean) / sd
    check_not_collinear(scaled, terms.columns)

    design = np.column_stack([np.ones(len(table)), scaled])
    data = Trials.pool(design, table[outcome].to_numpy(float) * trials, trials, table[subject])
    fit = fit_mixed_logit(data)
    if fit is None:
        raise NoEstimateError(_why_no_maximum(data, terms.columns))

    unscale = np.diag(np.append(1, 1 / sd))
    unscale[0, 1:] = -mean / sd
    estimate = unscale @ fit.coefficients
    se = np.sqrt(np.diag(unscale @ fit.covariance @ unscale.T))
    with np.errstate(over="ignore"):  # The intercept is huge if a factor lies far from zero.
        ratios = np.exp([estimate, estimate - _Z_95 * se, estimate + _Z_95 * se])
    columns = {
        "term": [INTERCEPT, *terms.columns],
        "estimate": estimate,
        "se": se,
        **dict(zip(("odds_ratio", "ci_low", "ci_high"), ratios, strict=True)),
        "p": 2 * special.ndtr(-np.abs(estimate / se)),
    }
    return OddsRatios(
        pd.DataFrame(columns), fit.subject_sd, fit.log_likelihood, subjects, int(trials.sum())
    )


def _check_outcome(outcome: pd.Series, subject: pd.Series) -> None:
    by_subject = outcome.groupby(subject, observed=True)
    if by_subject.ngroups < FEWEST_SUBJECTS:
        raise NoEstimateError(
            f"Too few subjects: the model needs at least {FEWEST_SUBJECTS}, and has "
            f"{by_subject.ngroups}. More rows from the same people cannot make up for that."
        )
    if outcome.nunique() < 2:
        raise NoEstimateError("The outcome is the same in every row: there is nothing to explain.")
    if by_subject.nunique().max() < 2:
        raise NoEstimateError(
            "The outcome never varies within a subject, so the spread between subjects cannot be "
            "estimated. The model needs several rows a subject, with both outcomes in some."
        )


def _check_enough_subjects(terms: pd.DataFrame, subject: pd.Series) -> None:
    subject_terms = count_subject_terms(terms, subject)
    if subject.nunique() < (needed := SUBJECTS_PER_SUBJECT_TERM * subject_terms):
        raise NoEstimateError(
            f"Too few subjects: {subject_terms} terms describe a whole subject, which takes at "
            f"least {needed} subjects, and there are {subject.nunique()}. Choose fewer factors."
        )
    check_both_sides_have_subjects(terms, subject)


def _why_no_maximum(data: Trials, names: pd.Index) -> str:
    direction = separating_direction(data)
    if direction is None:
        return (
            "The model did not converge. This happens when nearly every subject has only one of "
            "the two outcomes, or when a factor decides the outcome within each subject."
        )
    return (
        f"Separation: for some values of {name_involved(names, direction[1:])} the outcome is "
        "always the same, so the odds ratio would be zero or infinite. Leave the factor out, or "
        "merge levels."
    )
