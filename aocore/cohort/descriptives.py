"""The descriptive results of Sampson et al. (2021), for any cohort.

A table of windows has a row a window, with its grade and its visit's subject and group.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import stats

from aocore.cohort.cone_outcomes import SHARES
from aocore.cohort.factors import PATIENT_FACTORS
from aocore.cohort.selection import NO_GROUP
from aocore.quality.categories import Category

EVERYONE = "All groups"
# With fewer, a signed-rank test cannot reach a p of 0.05.
FEWEST_PAIRED_SUBJECTS = 6


def demographics(visits: pd.DataFrame) -> pd.DataFrame:
    """Tabulate counts, and mean ± SD over subjects, with a column a group."""
    columns = {}
    for group, rows in _groups_and_everyone(visits):
        # A subject who came often must not weigh more than one who came once.
        subjects = rows.groupby("subject")[[f.column for f in PATIENT_FACTORS]].mean()
        columns[group] = {
            "Subjects": str(len(subjects)),
            "Eyes": str(len(rows[["subject", "eye"]].drop_duplicates())),
            "Visits": str(len(rows)),
            **{factor.label: _mean_and_sd(subjects[factor.column]) for factor in PATIENT_FACTORS},
        }
    return pd.DataFrame(columns)


def categories_by_group(windows: pd.DataFrame) -> pd.DataFrame:
    """Return group, category, windows and share."""
    counts = pd.concat(
        {
            group: rows.category.value_counts().reindex([c.value for c in Category], fill_value=0)
            for group, rows in _groups_and_everyone(windows[["group", "category"]])
        },
        names=["group", "category"],
    )
    share = counts / counts.groupby("group").transform("sum")
    return pd.DataFrame({"windows": counts, "share": share}).reset_index()


def lape_by_category(windows: pd.DataFrame) -> pd.DataFrame:
    """Return group, category, windows, and LAPE's mean, sd, minimum, quartiles and maximum."""
    known = windows.loc[windows.lape.notna(), ["group", "category", "lape"]]
    table = pd.concat(
        {
            group: rows.groupby("category").lape.describe()
            for group, rows in _groups_and_everyone(known)
        },
        names=["group"],
    )
    table.columns = ["windows", "mean", "sd", "minimum", "q1", "median", "q3", "maximum"]
    return table.astype({"windows": int}).reset_index()


def lape_steps(windows: pd.DataFrame) -> pd.DataFrame:
    """Test LAPE between neighbouring categories on subjects' means, by Wilcoxon's signed ranks.

    Returns group, from_category, to_category, the subjects who have both, their mean step and p.
    """
    means = _with_group(windows).groupby(["group", "subject", "category"]).lape.mean()
    means = means.unstack().reindex(columns=[c.value for c in Category]).reset_index()
    tests = []
    for group, subjects in _groups_and_everyone(means):
        for lower, higher in pairwise(c.value for c in Category):
            steps = (subjects[higher] - subjects[lower]).groupby(subjects.subject).mean().dropna()
            if len(steps) >= FEWEST_PAIRED_SUBJECTS and steps.any():
                p = stats.wilcoxon(steps).pvalue
                tests.append((group, lower, higher, len(steps), steps.mean(), p))
    columns = ["group", "from_category", "to_category", "subjects", "mean_step", "p"]
    return pd.DataFrame(tests, columns=columns)


def lape_test_of_the_paper(windows: pd.DataFrame) -> pd.DataFrame:
    """Return group, kruskal_wallis_h and p of LAPE between categories, as Sampson et al. test it.

    That takes windows as independent, which those of one eye are not, so its p is too small.
    """
    known = windows.loc[windows.lape.notna(), ["group", "category", "lape"]]
    tests = [
        (group, *stats.kruskal(*(lape.to_numpy() for _, lape in rows.groupby("category").lape)))
        for group, rows in _groups_and_everyone(known)
        if rows.category.nunique() > 1 and rows.lape.nunique() > 1
    ]
    return pd.DataFrame(tests, columns=["group", "kruskal_wallis_h", "p"])


def poor_share(windows: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Return group, the columns `by`, windows, and poor_share: category 2, out of 2 and 3."""
    whole = _with_group(windows[windows.category != Category.TRUNCATED])
    poor = whole.category == Category.UNRESOLVED
    poor = poor.groupby([whole[key] for key in ("group", *by)], dropna=False)
    return poor.agg(windows="size", poor_share="mean").reset_index()


def by_eccentricity(rows: pd.DataFrame) -> pd.DataFrame:
    """Summarise `value` over subjects, for each group and eccentricity.

    Returns mean, sd, its 95% ci_low and ci_high, the subjects with a value, and the mean of each
    share that the rows have. A subject's rows are averaged first, so that each counts once.
    """
    shares = [name for name in SHARES if name in rows]
    keys = ["group", "eccentricity_deg"]
    subjects = _with_group(rows).groupby([*keys, "subject"])[["value", *shares]].mean()
    table = subjects.groupby(keys).agg(
        mean=("value", "mean"),
        sd=("value", "std"),
        subjects=("value", "count"),
        **{name: (name, "mean") for name in shares},
    )
    reach = stats.t.ppf(0.975, table.subjects - 1) * table.sd / np.sqrt(table.subjects)
    table.insert(2, "ci_low", table["mean"] - reach)
    table.insert(3, "ci_high", table["mean"] + reach)
    return table.reset_index()


def _with_group(table: pd.DataFrame) -> pd.DataFrame:
    groups = table.group.astype("category")
    if groups.hasnans:
        groups = groups.cat.set_categories(sorted({*groups.cat.categories, NO_GROUP}))
    return table.assign(group=groups.fillna(NO_GROUP) if groups.hasnans else groups)


def _groups_and_everyone(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    groups = list(_with_group(table).groupby("group"))
    return groups if len(groups) == 1 else [*groups, (EVERYONE, table)]


def _mean_and_sd(values: pd.Series) -> str:
    known = values.dropna()
    if known.empty:
        return "not recorded"
    text = (
        f"{known.mean():.1f}"
        if np.isnan(known.std())
        else f"{known.mean():.1f} ± {known.std():.1f}"
    )
    return text if len(known) == len(values) else f"{text} (n = {len(known)})"
