"""Comparing a cohort's groups on one measure of their cones, and saying what was found."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from aocore.cohort.comparison import Design, GroupComparison, compare
from aocore.cohort.cone_outcomes import SHARES, Measure, Place
from aocore.cohort.factors import ModelFactor
from aocore.cohort.terms import NoEstimateError, as_levels, leave_out, with_first_level

DAYS_PER_YEAR = 365.25
EVERYONE = "All subjects"


@dataclass(frozen=True)
class Question:
    """`group_column` and the covariates are columns of the table of visits."""

    measure: Measure
    place: Place
    over_time: bool
    group_column: str = "group"
    reference: str | None = None
    covariates: Sequence[ModelFactor] = ()


@dataclass(frozen=True, eq=False)
class GroupStudy:
    """Either a fit or the reason for none, and in both cases what went in."""

    question: Question
    rows: pd.DataFrame
    """A row for each visit: visit_id, subject, eye, group, years, value, and the shares."""
    left_out: pd.DataFrame
    """reason, rows (visits), and the subjects who then had none left."""
    fit: GroupComparison | None = None
    refusal: str | None = None

    @property
    def by_group(self) -> pd.DataFrame:
        """Count each group's subjects, eyes and visits, beside its subjects' mean shares."""
        rows = self.rows
        subjects = rows.groupby(["group", "subject"]).agg(
            eyes=("eye", "nunique"), visits=("eye", "size"), **{s: (s, "mean") for s in SHARES}
        )
        return subjects.groupby("group").agg(
            subjects=("eyes", "size"),
            eyes=("eyes", "sum"),
            visits=("visits", "sum"),
            **{share: (share, "mean") for share in SHARES},
        )


def study_groups(values: pd.DataFrame, question: Question) -> GroupStudy:
    """Fit the mixed model to visits that have a `value`.

    An eye's group and covariates are its earliest recorded ones. Age at each visit would rise with
    time, and so take over part of the change.
    """
    values = values.sort_values("visit_date", kind="stable")
    names = {factor.column: factor.name for factor in question.covariates}
    eye = values.groupby(["subject", "eye"]).ngroup()
    baseline = values[[question.group_column, *names]].groupby(eye).transform("first")
    days = (values.visit_date - values.groupby("subject").visit_date.transform("min")).dt.days
    group = as_levels(baseline[question.group_column]).astype("str")
    table = values[["visit_id", "subject", "eye", "value", *SHARES]].assign(
        group=group if group.notna().any() else EVERYONE,
        years=days / DAYS_PER_YEAR,
    )
    exclusions = {
        "Not imaged there": table.value.isna() & table.measured_share.isna(),
        "No usable value there": table.value.isna(),
        "Group not recorded": table.group.isna(),
        **{f"{name} not recorded": baseline[column].isna() for column, name in names.items()},
    }
    rows, left_out = leave_out(table, "subject", exclusions)
    study = GroupStudy(question, rows, left_out)

    factors = {}
    for column, name in names.items():
        known = baseline[column][rows.index]
        # Brackets keep a study's own heading apart from the names that the model itself uses.
        factors[f"[{name}]"] = known if pd.api.types.is_numeric_dtype(known) else as_levels(known)
    groups = as_levels(rows.group.astype("str"))
    if question.reference in groups.cat.categories:
        groups = with_first_level(groups, str(question.reference))
    design = Design(
        "value",
        "subject",
        "eye",
        "group" if groups.nunique() > 1 else None,
        "years" if question.over_time else None,
        tuple(factors),
    )
    try:
        return replace(study, fit=compare(rows.assign(group=groups, **factors), design))
    except NoEstimateError as error:
        return replace(study, refusal=str(error))


def explain_groups(study: GroupStudy, fit: GroupComparison) -> pd.DataFrame:
    """Return the estimates that answer the question: `finding`, its figures, and a `sentence`."""
    measure, over_time = study.question.measure, study.question.over_time
    groups = fit.groups or [study.rows.group.iloc[0]]
    terms = fit.terms.set_index("term")
    findings = []
    for group in groups[1:]:
        pair = f"{group} minus {groups[0]}"
        if over_time:
            gap = terms.loc[f"group{group}:years"]
            sentence = _faster(measure, group, groups[0], gap)
            findings.append((f"{pair}: change per year", gap, sentence))
        gap = terms.loc[f"group{group}"]
        when = " at the first visit" if over_time else ""
        findings.append((pair + when, gap, _difference(measure, group, groups[0], gap, when)))
    for group in groups:
        if over_time:
            slope = fit.slope_of(group)
            findings.append((f"{group}: change per year", slope, _change(measure, group, slope)))
        else:
            mean = fit.mean_of(group, np.zeros(1)).iloc[0].copy()
            mean["p"] = np.nan  # Nobody asks whether a mean is zero.
            sentence = f"The mean of {group} is {_with_interval(measure, mean)}."
            findings.append((f"{group}: mean", mean, sentence))
    for name, term in terms[terms.index.str.startswith("[")].iterrows():
        findings.append((name, term, _covariate(study.question, name, term)))
    return pd.DataFrame(
        {"finding": finding, **estimate, "sentence": sentence}
        for finding, estimate, sentence in findings
    )[["finding", "estimate", "se", "ci_low", "ci_high", "p", "df", "sentence"]]


def _is_clear(estimate: pd.Series) -> bool:
    return bool(estimate.ci_low > 0 or estimate.ci_high < 0)


def _with_interval(measure: Measure, estimate: pd.Series, per: str = "") -> str:
    value, low, high = (
        measure.number(estimate[name], fine=bool(per)) for name in ("estimate", "ci_low", "ci_high")
    )
    return f"{value} {measure.unit}{per} (95% interval {low} to {high})"


def _size(measure: Measure, estimate: pd.Series, per: str = "") -> str:
    """Word a clear estimate without its sign, for a sentence that gives the direction."""
    low, high = sorted((abs(estimate.ci_low), abs(estimate.ci_high)))
    sizes = pd.Series({"estimate": abs(estimate.estimate), "ci_low": low, "ci_high": high})
    return _with_interval(measure, sizes, per)


def _either_way(measure: Measure, estimate: pd.Series, per: str = "") -> str:
    low, high = (
        measure.number(abs(estimate[end]), fine=bool(per)) for end in ("ci_low", "ci_high")
    )
    return f"anything from {low} lower to {high} higher ({measure.unit}{per})"


def _direction(estimate: pd.Series) -> str:
    return "higher" if estimate.estimate > 0 else "lower"


def _change(measure: Measure, group: str, slope: pd.Series) -> str:
    if not _is_clear(slope):
        return f"No clear change in {group}: it could be {_either_way(measure, slope, ' a year')}."
    verb = "rises" if slope.estimate > 0 else "falls"
    return f"In {group} it {verb} by {_size(measure, slope, ' a year')}."


def _faster(measure: Measure, group: str, reference: str, gap: pd.Series) -> str:
    if not _is_clear(gap):
        return (
            f"No clear difference in the rate of change: against {reference}, {group} could be "
            f"{_either_way(measure, gap, ' a year')}."
        )
    verb = "gains on" if gap.estimate > 0 else "drops against"
    return f"{group} {verb} {reference} by {_size(measure, gap, ' a year')}."


def _difference(measure: Measure, group: str, reference: str, gap: pd.Series, when: str) -> str:
    if not _is_clear(gap):
        return (
            f"No clear difference{when}: against {reference}, {group} could be "
            f"{_either_way(measure, gap)}."
        )
    return f"{group} is {_direction(gap)} than {reference}{when}, by {_size(measure, gap)}."


def _covariate(question: Question, term: str, estimate: pd.Series) -> str:
    factor = next(f for f in question.covariates if term.startswith(f"[{f.name}]"))
    level = term.removeprefix(f"[{factor.name}]")
    step = f"{factor.name} “{level}”, against its first level," if level else factor.step
    if not _is_clear(estimate):
        return f"No clear link: {step} could go with {_either_way(question.measure, estimate)}."
    size = _size(question.measure, estimate)
    return (
        f"{step[0].upper()}{step[1:]} goes with a value that is {_direction(estimate)} by {size}."
    )
