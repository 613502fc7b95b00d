"""Agreement between graders, from a table with one row per grade."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from aocore.errors import InputError
from aocore.studies import kappa
from aocore.studies.kappa import Statistic

REFERENCE = "reference"
MAX_CATEGORIES = 12
MAX_GRADERS = 30
COLUMNS = ["statistic", "grader_a", "grader_b", "value", "ci_low", "ci_high", "windows"]

_BETWEEN_TWO: dict[str, Statistic] = {"cohen_kappa": kappa.cohen_kappa, "accuracy": kappa.accuracy}
_WEIGHTED: dict[str, Statistic] = {
    "linear_kappa": partial(kappa.cohen_kappa, power=1),
    "quadratic_kappa": partial(kappa.cohen_kappa, power=2),
}
_WITH_OWN_REPEATS: dict[str, Statistic] = {
    "repeat_kappa": kappa.cohen_kappa,
    "repeat_agreement": kappa.accuracy,
}


class _Comparison(NamedTuple):
    statistics: dict[str, Statistic]
    grader_a: str
    grader_b: str
    # One entry per window compared, in order of subject.
    subjects: np.ndarray
    counts: np.ndarray


def agreement_table(
    grades: pd.DataFrame,
    *,
    models: Collection[str] = (),
    rng: np.random.Generator | None = None,
) -> pd.DataFrame:
    """Return kappas and shares of agreement, with 95% intervals, as a table of `COLUMNS`.

    `grades` has `window`, `grader`, `category` and, optionally, `subject`; intervals resample
    subjects, or windows without that column. A grader's second row for a window is a repeat. The
    grader named "reference" is compared with every other, and `models` with the reference alone.
    Weighted kappas are given when the categories are numbers.
    """
    bootstrap = kappa.Bootstrap(rng or np.random.default_rng(0))
    grades = _checked(grades)
    subject_count = grades.subject.nunique()
    rows = []
    for statistics, grader_a, grader_b, subjects, counts in _comparisons(grades, models):
        if len(subjects) == 0:
            continue
        starts = np.flatnonzero(np.diff(subjects, prepend=-1))
        by_subject = np.zeros((subject_count, *counts.shape[1:]))
        by_subject[subjects[starts]] = np.add.reduceat(counts, starts, dtype=float)
        intervals = bootstrap.intervals(by_subject, statistics.values())
        for (name, statistic), interval in zip(statistics.items(), intervals, strict=True):
            value = float(statistic(by_subject.sum(0)))
            if np.isclose(*interval):  # Subjects who are all alike say nothing of the uncertainty.
                interval = (np.nan, np.nan)
            elif statistic in (kappa.accuracy, kappa.share):
                interval = _at_least_binomial(interval, value, len(subjects))
            rows.append((name, grader_a, grader_b, value, *interval, len(subjects)))
    if not rows:
        raise InputError("No window was graded twice, so there is no agreement to measure.")
    return pd.DataFrame(rows, columns=COLUMNS)


def confusion_matrices(grades: pd.DataFrame, categories: list[int]) -> dict[str, np.ndarray]:
    """Count each grader's first grades (columns) against the reference (rows)."""
    wide = grades.drop_duplicates(["window", "grader"]).pivot(
        index="window", columns="grader", values="category"
    )
    if REFERENCE not in wide:
        return {}
    is_category = {name: wide[[name]].to_numpy(float) == categories for name in wide}
    reference = is_category.pop(REFERENCE).T.astype(int)
    return {
        name: reference @ is_category[name] for name in grades.grader.unique() if name != REFERENCE
    }


def _at_least_binomial(
    interval: tuple[float, float], share: float, windows: int
) -> tuple[float, float]:
    """Widen a share's interval to Wilson's, which resampling falls short of near 0 and 100%."""
    wilson = stats.binomtest(round(share * windows), windows).proportion_ci(method="wilson")
    return np.minimum(interval[0], wilson.low), np.maximum(interval[1], wilson.high)


def _checked(grades: pd.DataFrame) -> pd.DataFrame:
    if missing := [name for name in ("window", "grader", "category") if name not in grades]:
        raise InputError(
            f"The table has no column named {' or '.join(missing)}. It needs one row per grade, "
            "with the columns window, grader and category."
        )
    grades = grades.dropna(subset="category")
    if grades.empty:
        raise InputError("The table holds no grades.")
    if "subject" not in grades:
        grades = grades.assign(subject=grades.window)
    for column in ("window", "grader", "subject"):
        if blank := grades[column].isna().sum():
            raise InputError(f"The {column} is empty for {blank} of the grades.")
    for column, limit in (("category", MAX_CATEGORIES), ("grader", MAX_GRADERS)):
        if (found := grades[column].nunique()) > limit:
            raise InputError(f"The {column} column has {found} values; the limit is {limit}.")
    graders = grades.grader.astype(str)
    return grades.assign(grader=graders.mask(graders.str.casefold() == REFERENCE, REFERENCE))


def _comparisons(grades: pd.DataFrame, models: Collection[str]) -> Iterator[_Comparison]:
    # Window names may start again with each subject.
    window = grades.groupby(["subject", "window"]).ngroup().to_numpy()
    subject_of = np.empty(window.max() + 1, int)
    subject_of[window] = pd.factorize(grades.subject, sort=True)[0]
    category, labels = pd.factorize(grades.category, sort=True)
    grader, names = pd.factorize(grades.grader)
    attempt = grades.groupby([window, grader]).cumcount().to_numpy()

    # One row per window, all zeros where that grader gave no such grade.
    marks = np.zeros((2, len(names), len(subject_of), len(labels)), np.int16)
    kept = attempt < 2
    marks[attempt[kept], grader[kept], window[kept], category[kept]] = 1
    first, repeat = (dict(zip(names, layer, strict=True)) for layer in marks)

    def crossed(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        both = a.any(1) & b.any(1)
        return subject_of[both], a[both, :, None] * b[both, None, :]

    people = [name for name in names if name != REFERENCE and name not in models]
    pairs = list(combinations(people, 2))
    if REFERENCE in first:
        pairs += product(names.drop(REFERENCE), [REFERENCE])
    statistics = _BETWEEN_TWO | (_WEIGHTED if pd.api.types.is_numeric_dtype(labels) else {})
    for a, b in pairs:
        yield _Comparison(statistics, a, b, *crossed(first[a], first[b]))

    if len(people) > 1:
        votes = np.sum([first[name] for name in people], axis=0)
        # Fleiss' kappa needs the same number of grades for every window.
        panel = max(votes.sum(1).max(), 2)
        complete = votes.sum(1) == panel
        subjects, votes = subject_of[complete], votes[complete]
        pair_counts = kappa.grade_pairs(votes)
        yield _Comparison({"fleiss_kappa": kappa.fleiss_kappa}, "", "", subjects, pair_counts)
        unanimous = np.column_stack([votes.max(1) == panel, np.ones(len(votes), int)])
        yield _Comparison({"complete_agreement": kappa.share}, "", "", subjects, unanimous)

    for name in people:
        yield _Comparison(_WITH_OWN_REPEATS, name, name, *crossed(first[name], repeat[name]))
