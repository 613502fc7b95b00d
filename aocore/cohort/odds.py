"""Odds ratios for the factors in a table whose rows cluster within subjects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import special

from aocore.cohort.mixed_logit import Trials, fit_mixed_logit, separating_direction
from aocore.errors import InputError

INTERCEPT = "(Intercept)"
FEWEST_SUBJECTS = 10
SUBJECTS_PER_SUBJECT_TERM = 5
FEWEST_SUBJECTS_AT_A_LEVEL = 3
MOST_TERMS = 60
# With fewer subjects than this, 95% Wald intervals cover the truth noticeably less often.
_AMPLE_SUBJECTS = 30
# The other factors explain all but this share of a collinear factor's variance.
_COLLINEAR_VARIANCE = 1e-4
_Z_95 = special.ndtri(0.975)


class NoEstimateError(InputError):
    """The data cannot support the model. The message says why."""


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


def leave_out(
    table: pd.DataFrame, subject: str, exclusions: Mapping[str, pd.Series]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows that no mask excludes, and for each reason the rows and whole subjects it cost.

    A row counts under the first reason that applies.
    """
    kept = pd.Series(True, table.index)
    costs = []
    for reason, excluded in exclusions.items():
        if rows := (kept & excluded).sum():
            subjects_before = table[subject][kept].nunique()
            kept &= ~excluded
            costs.append((reason, rows, subjects_before - table[subject][kept].nunique()))
    return table[kept], pd.DataFrame(costs, columns=["reason", "rows", "subjects"])


def fit_odds_ratios(
    table: pd.DataFrame, outcome: str, subject: str, factors: Sequence[str]
) -> OddsRatios:
    """Fit complete rows with a 0/1 outcome. A categorical factor is set against its first level."""
    subjects = table[subject].nunique()
    _check_outcome(table[outcome], table[subject])
    terms = _terms(table, factors)
    _check_enough_subjects(terms, table[subject])
    mean, sd = terms.mean().to_numpy(), terms.std(ddof=0).to_numpy()
    scaled = (terms.to_numpy() - mean) / sd
    _check_not_collinear(scaled, terms.columns)

    design = np.column_stack([np.ones(len(table)), scaled])
    data = Trials.pool(design, table[outcome].to_numpy(float), table[subject].to_numpy())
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
        pd.DataFrame(columns), fit.subject_sd, fit.log_likelihood, subjects, len(table)
    )


def _terms(table: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """One column a term, named as R names them."""
    categorical = [factor for factor in factors if table[factor].dtype == "category"]
    table = table.assign(**{f: table[f].cat.remove_unused_categories() for f in categorical})
    levels = {factor: table[factor].nunique() for factor in factors}
    for factor, count in levels.items():
        if count < 2:
            raise NoEstimateError(
                f"“{factor}” is constant: it has the same value in every row, so its effect "
                "cannot be estimated. Leave it out."
            )
    count = sum(levels[factor] - 1 if factor in categorical else 1 for factor in factors)
    if count > MOST_TERMS:
        raise NoEstimateError(
            f"These factors make {count} terms, and the limit is {MOST_TERMS}. "
            "Each level of a categorical factor is a term."
        )
    blocks = [
        pd.get_dummies(table[factor], prefix=factor, prefix_sep="", drop_first=True)
        if factor in categorical
        else table[factor]
        for factor in factors
    ]
    return pd.concat([table[[]], *blocks], axis=1).astype(float)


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
    by_subject = terms.groupby(subject, observed=True)
    # Eyes and visits differ a little within a person, but people are still the evidence.
    subject_terms = int((by_subject.transform("mean").var() > 0.9 * terms.var()).sum())
    if by_subject.ngroups < (needed := SUBJECTS_PER_SUBJECT_TERM * subject_terms):
        raise NoEstimateError(
            f"Too few subjects: {subject_terms} terms describe a whole subject, which takes at "
            f"least {needed} subjects, and there are {by_subject.ngroups}. Choose fewer factors."
        )
    for name, values in terms.loc[:, terms.nunique() == 2].items():
        fewest = subject.groupby(values).nunique().min()
        if fewest < FEWEST_SUBJECTS_AT_A_LEVEL:
            raise NoEstimateError(
                f"Too few subjects: one side of “{name}” has only {fewest}, and each side needs "
                f"at least {FEWEST_SUBJECTS_AT_A_LEVEL}. Leave it out, or merge levels."
            )


def _check_not_collinear(scaled: np.ndarray, names: pd.Index) -> None:
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    if variances.size and variances[0] < _COLLINEAR_VARIANCE:
        raise NoEstimateError(
            f"{_involved(names, directions[:, 0])} are collinear: one follows from the rest, so "
            "their effects cannot be told apart. Leave one out."
        )


def _why_no_maximum(data: Trials, names: pd.Index) -> str:
    direction = separating_direction(data)
    if direction is None:
        return (
            "The model did not converge. This happens when nearly every subject has only one of "
            "the two outcomes, or when a factor decides the outcome within each subject."
        )
    return (
        f"Separation: for some values of {_involved(names, direction[1:])} the outcome is always "
        "the same, so the odds ratio would be zero or infinite. Leave the factor out, or merge "
        "levels."
    )


def _involved(names: pd.Index, weights: np.ndarray) -> str:
    return " and ".join(f"“{name}”" for name in names[np.abs(weights) > np.abs(weights).max() / 20])
