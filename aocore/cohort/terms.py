"""What every model here shares: its rows, its terms, and the checks that the data support them."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.wording import listed

INTERCEPT = "(Intercept)"
FEWEST_SUBJECTS_AT_A_LEVEL = 3
MOST_TERMS = 60
# The other factors explain all but this share of a collinear factor's variance.
_COLLINEAR_VARIANCE = 1e-4


class NoEstimateError(InputError):
    """The data cannot support the model. The message says why."""


def leave_out(
    table: pd.DataFrame,
    subject: str,
    exclusions: Mapping[str, pd.Series],
    copies: pd.Series | int = 1,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the rows that no mask excludes, and the rows and whole subjects each reason cost.

    A row counts under the first reason that applies, and as many times as its `copies`.
    """
    kept = pd.Series(True, table.index)
    costs = []
    for reason, excluded in exclusions.items():
        if rows := ((kept & excluded) * copies).sum():
            subjects_before = table[subject][kept].nunique()
            kept &= ~excluded
            costs.append((reason, rows, subjects_before - table[subject][kept].nunique()))
    return table[kept], pd.DataFrame(costs, columns=["reason", "rows", "subjects"])


def as_levels(values: pd.Series) -> pd.Series:
    """Make a categorical factor, with numbers in rising order and words in alphabetical order."""
    if pd.api.types.is_numeric_dtype(values):
        return values.astype("category").cat.rename_categories("{:.12g}".format)
    return values.astype(pd.CategoricalDtype(sorted(values.dropna().unique(), key=str.casefold)))


def with_first_level(levels: pd.Series, first: str) -> pd.Series:
    """Make `first`, in any letter case, the level that the others are set against."""
    names = levels.cat.remove_unused_categories().cat.categories.tolist()
    if first.casefold() not in map(str.casefold, names):
        raise InputError(f"There is no group “{first}”. The groups are {listed(names)}.")
    return levels.cat.set_categories(sorted(names, key=lambda n: n.casefold() != first.casefold()))


def term_columns(table: pd.DataFrame, factors: Sequence[str]) -> pd.DataFrame:
    """Return one column for each term, named as R names them."""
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


def count_subject_terms(terms: pd.DataFrame, subject: pd.Series) -> int:
    """Count the terms that describe a whole subject, for which people are the only evidence."""
    # Not all of the variance: eyes and visits differ a little within a person.
    between_subjects = terms.groupby(subject, observed=True).transform("mean").var()
    return int((between_subjects > 0.9 * terms.var()).sum())


def check_both_sides_have_subjects(terms: pd.DataFrame, subject: pd.Series) -> None:
    for name, values in terms.loc[:, terms.nunique() == 2].items():
        fewest = subject.groupby(values).nunique().min()
        if fewest < FEWEST_SUBJECTS_AT_A_LEVEL:
            raise NoEstimateError(
                f"Too few subjects: one side of “{name}” has only {fewest}, and each side needs "
                f"at least {FEWEST_SUBJECTS_AT_A_LEVEL}. Leave it out, or merge levels."
            )


def check_not_collinear(scaled: np.ndarray, names: pd.Index) -> None:
    variances, directions = np.linalg.eigh(scaled.T @ scaled / len(scaled))
    if variances.size and variances[0] < _COLLINEAR_VARIANCE:
        raise NoEstimateError(
            f"{name_involved(names, directions[:, 0])} are collinear: one follows from the rest, "
            "so their effects cannot be told apart. Leave one out."
        )


def name_involved(names: pd.Index, weights: np.ndarray) -> str:
    return " and ".join(f"“{name}”" for name in names[np.abs(weights) > np.abs(weights).max() / 20])
