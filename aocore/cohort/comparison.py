"""Comparing groups, and following them over time, with eyes nested in subjects."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import special

from aocore.cohort.mixed_linear import MixedLinear, fit_mixed_linear
from aocore.cohort.terms import (
    FEWEST_SUBJECTS_AT_A_LEVEL,
    INTERCEPT,
    NoEstimateError,
    check_both_sides_have_subjects,
    check_not_collinear,
    count_subject_terms,
    term_columns,
)

FEWEST_SUBJECTS = 5
# Beyond one for each term that describes a whole subject.
SPARE_SUBJECTS = 3
MOST_EYES = 2
# One variance serves all groups. That misleads when a small group varies far more than a large one.
_UNEQUAL_SPREAD = 2.0
_UNEQUAL_SIZE = 1.5


@dataclass(frozen=True)
class Design:
    """The columns of a table that play each part. Groups and categorical factors are categories."""

    outcome: str
    subject: str
    eye: str | None = None
    group: str | None = None
    time: str | None = None
    factors: tuple[str, ...] = ()

    @property
    def columns(self) -> list[str]:
        parts = (self.outcome, self.subject, self.eye, self.group, self.time, *self.factors)
        return [name for name in parts if name]


@dataclass(frozen=True)
class RandomParts:
    """Those that the table can tell apart from the residual."""

    subject: bool
    slope: bool
    eye: bool


@dataclass(frozen=True, eq=False)
class GroupComparison:
    """Every table here has the columns estimate, se, ci_low, ci_high (95%), p and df."""

    design: Design
    random_parts: RandomParts
    groups: list[str]
    """The first is the one that the others are set against."""
    subjects: int
    rows: int
    caution: str | None
    _fit: MixedLinear
    _term_means: pd.Series
    _unscale: np.ndarray

    @property
    def terms(self) -> pd.DataFrame:
        """The model's terms, named and ordered as in R."""
        names = [INTERCEPT, *self._term_means.index]
        return self._combine(np.eye(len(names))).assign(term=names).set_index("term").reset_index()

    @property
    def formula(self) -> str:
        """The model that was fitted, in lme4's notation."""
        design, random = self.design, self.random_parts
        group_by_time = " * ".join(name for name in (design.group, design.time) if name)
        parts = [part for part in (group_by_time, *design.factors) if part] or ["1"]
        if random.subject:
            parts.append(f"({f'1 + {design.time}' if random.slope else 1} | {design.subject})")
        if random.eye:
            parts.append(f"(1 | {design.subject}:{design.eye})")
        return f"{design.outcome} ~ {' + '.join(parts)}"

    def mean_of(self, group: str | None, times: np.ndarray) -> pd.DataFrame:
        """Estimate a group's mean at each time, with the other factors at their means."""
        return self._combine(np.array([self._weights(group, time) for time in times]))

    def slope_of(self, group: str | None) -> pd.Series:
        """Estimate a group's change for each unit of time."""
        return self._combine((self._weights(group, 1) - self._weights(group, 0))[None]).iloc[0]

    def _weights(self, group: str | None, time: float) -> np.ndarray:
        design, weights = self.design, self._term_means.copy()
        if design.time:
            weights[design.time] = time
        for other in self.groups[1:]:
            weights[f"{design.group}{other}"] = float(other == group)
            if design.time:
                weights[f"{design.group}{other}:{design.time}"] = float(other == group) * time
        return np.append(1, weights)

    def _combine(self, weights: np.ndarray) -> pd.DataFrame:
        estimate, se, df = self._fit.combine(weights @ self._unscale)
        reach = special.stdtrit(df, 0.975) * se
        return pd.DataFrame(
            {
                "estimate": estimate,
                "se": se,
                "ci_low": estimate - reach,
                "ci_high": estimate + reach,
                "p": 2 * special.stdtr(df, -np.abs(estimate / se)),
                "df": df,
            }
        )


def compare(table: pd.DataFrame, design: Design) -> GroupComparison:
    """Fit `outcome ~ group * time + factors + (1 + time | subject) + (1 | subject:eye)` by REML.

    The table's rows must be complete. Raises `NoEstimateError` if they cannot support the model.
    """
    table = table.reset_index(drop=True)
    subject = pd.Series(pd.factorize(table[design.subject])[0])
    outcome = table[design.outcome].to_numpy(float)
    _check_outcome(outcome, subject)
    terms = _fixed_terms(table, design, subject)
    means, sds = terms.mean(), terms.std(ddof=0)
    scaled = ((terms - means) / sds).to_numpy()
    check_not_collinear(scaled, terms.columns)

    fixed = np.column_stack([np.ones(len(table)), scaled])
    random_parts, random, pattern = _random_terms(table, design, subject)
    # Fitting what ordinary least squares leaves over keeps the cross-products well conditioned.
    plain_coefficients = np.linalg.lstsq(fixed, outcome)[0]
    leftover = outcome - fixed @ plain_coefficients
    fit = None
    if leftover.std() > 1e-9 * outcome.std():
        fit = fit_mixed_linear(
            leftover / leftover.std(), fixed, random, subject.to_numpy(), pattern
        )
    if fit is None:
        raise NoEstimateError(
            "The model did not converge. This happens when the outcome follows exactly from the "
            "factors, or when rows repeat a subject's value with no measurement error."
        )

    unscale = np.diag(np.append(1, 1 / sds)) * leftover.std()
    unscale[0, 1:] = -means / sds * leftover.std()
    fit = replace(fit, coefficients=fit.coefficients + plain_coefficients / leftover.std())
    return GroupComparison(
        design,
        random_parts,
        _levels(table, design),
        subject.nunique(),
        len(table),
        _unequal_spread_caution(leftover, subject, table[design.group]) if design.group else None,
        fit,
        means,
        unscale,
    )


def _levels(table: pd.DataFrame, design: Design) -> list[str]:
    if design.group is None:
        return []
    return table[design.group].cat.remove_unused_categories().cat.categories.tolist()


def _check_outcome(outcome: np.ndarray, subject: pd.Series) -> None:
    if subject.nunique() < FEWEST_SUBJECTS:
        raise NoEstimateError(
            f"Too few subjects: the model needs at least {FEWEST_SUBJECTS}, and has "
            f"{subject.nunique()}. More eyes or visits of the same people cannot make up for that."
        )
    if np.ptp(outcome) == 0:
        raise NoEstimateError("The outcome is the same in every row: there is nothing to explain.")


def _fixed_terms(table: pd.DataFrame, design: Design, subject: pd.Series) -> pd.DataFrame:
    """Return one column for each term but the intercept, if there are subjects enough for them."""
    _check_groups(table, design, subject)
    named = [name for name in (design.group, design.time, *design.factors) if name]
    terms = term_columns(table, named)
    check_both_sides_have_subjects(terms, subject)
    if design.time:
        for level in _levels(table, design)[1:]:
            name = f"{design.group}{level}"
            terms[f"{name}:{design.time}"] = terms[name] * terms[design.time]
    subject_terms = count_subject_terms(terms, subject)
    if subject.nunique() < (needed := 1 + subject_terms + SPARE_SUBJECTS):
        raise NoEstimateError(
            f"Too few subjects: {subject_terms} terms describe a whole subject, which takes at "
            f"least {needed} subjects, and there are {subject.nunique()}. Choose fewer factors."
        )
    if len(table) < 1 + terms.shape[1] + SPARE_SUBJECTS:
        raise NoEstimateError(
            f"Too few rows: {len(table)} cannot support {terms.shape[1]} terms. "
            "Choose fewer factors."
        )
    return terms


def _check_groups(table: pd.DataFrame, design: Design, subject: pd.Series) -> None:
    """Check that each group has subjects enough, and enough who were seen at two times."""
    group = table[design.group] if design.group else pd.Series("", table.index)
    for name, members in subject.groupby(group, observed=True):
        where = f"“{name}”" if design.group else "the table"
        if members.nunique() < FEWEST_SUBJECTS_AT_A_LEVEL:
            raise NoEstimateError(
                f"Too few subjects: {where} has only {members.nunique()}, and each group needs at "
                f"least {FEWEST_SUBJECTS_AT_A_LEVEL}. Leave it out, or merge groups."
            )
        if design.time:
            followed = (table[design.time][members.index].groupby(members).nunique() > 1).sum()
            if followed < FEWEST_SUBJECTS_AT_A_LEVEL:
                raise NoEstimateError(
                    f"Too few subjects were followed over time: {where} has {followed} seen more "
                    f"than once, and a rate of change needs at least {FEWEST_SUBJECTS_AT_A_LEVEL}."
                )


def _random_terms(
    table: pd.DataFrame, design: Design, subject: pd.Series
) -> tuple[RandomParts, np.ndarray, np.ndarray]:
    """Return the random parts that can be estimated, their columns, and their factor's pattern."""
    eye = pd.Series(0, table.index)
    if design.eye:
        labels = pd.Series(pd.factorize(table[design.eye])[0])
        eye = labels.groupby(subject).rank(method="dense").astype(int) - 1
        if eye.max() >= MOST_EYES:
            raise NoEstimateError(
                f"A subject has {eye.max() + 1} different values of “{design.eye}”. "
                "Spell each eye in one way."
            )
    most_rows = subject.value_counts().max()
    parts = RandomParts(
        subject=most_rows > 1,
        # A line fits any two points exactly.
        slope=design.time is not None and most_rows > 2,
        eye=eye.max() > 0 and subject.groupby([subject, eye]).size().max() > 1,
    )
    columns: list[np.ndarray] = []
    places: list[list[tuple[int, int]]] = []  # For each variance parameter.
    if parts.subject:
        columns.append(np.ones(len(table)))
        places.append([(0, 0)])
    if parts.slope:
        time = table[design.time].to_numpy(float)
        columns.append((time - time.mean()) / time.std())
        places += [[(1, 0)], [(1, 1)]]
    if parts.eye:
        places.append([(len(columns) + side,) * 2 for side in range(MOST_EYES)])
        columns += [(eye == side).to_numpy(float) for side in range(MOST_EYES)]
    pattern = np.zeros((len(places), len(columns), len(columns)))
    for marks, cells in zip(pattern, places, strict=True):
        for cell in cells:
            marks[cell] = 1
    return parts, np.reshape(columns, (len(columns), len(table))).T, pattern


def _unequal_spread_caution(
    leftover: np.ndarray, subject: pd.Series, group: pd.Series
) -> str | None:
    subject_means = pd.Series(leftover).groupby([group, subject], observed=True).mean()
    groups = subject_means.groupby(level=0, observed=True).agg(["std", "size"])
    smallest, largest = groups.loc[groups["size"].idxmin()], groups.loc[groups["size"].idxmax()]
    if (
        smallest["std"] > _UNEQUAL_SPREAD * largest["std"]
        and largest["size"] > _UNEQUAL_SIZE * smallest["size"]
    ):
        return (
            f"The subjects of “{smallest.name}” are fewer than those of “{largest.name}”, and "
            "differ far more among themselves. The model gives all groups one spread, so its "
            "intervals for that group are too narrow."
        )
    return None
