"""The descriptive results of Sampson et al. (2021), for any cohort.

A table of windows has a row a window, with its grade and its visit's subject and group.
"""

import numpy as np
import pandas as pd
from scipy import stats

from aocore.cohort.factors import PATIENT_FACTORS
from aocore.cohort.selection import NO_GROUP
from aocore.quality.categories import Category
from aocore.quality.windows import sharp_without_cones

EVERYONE = "All groups"


def demographics(visits: pd.DataFrame) -> pd.DataFrame:
    """Counts, and mean ± SD over subjects, with a column a group."""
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
    """group, category, windows, share."""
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
    """group, category, windows, and LAPE's mean, sd, minimum, quartiles and maximum."""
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


def lape_differences(windows: pd.DataFrame) -> pd.DataFrame:
    """group, kruskal_wallis_h and p of LAPE between categories, for groups that have two."""
    known = windows.loc[windows.lape.notna(), ["group", "category", "lape"]]
    tests = [
        (group, *stats.kruskal(*(lape.to_numpy() for _, lape in rows.groupby("category").lape)))
        for group, rows in _groups_and_everyone(known)
        if rows.category.nunique() > 1 and rows.lape.nunique() > 1
    ]
    return pd.DataFrame(tests, columns=["group", "kruskal_wallis_h", "p"])


def poor_share(windows: pd.DataFrame, *by: str) -> pd.DataFrame:
    """Category 2 as a share of categories 2 and 3: group, the columns `by`, windows, poor_share."""
    whole = _with_group(windows[windows.category != Category.TRUNCATED])
    poor = whole.category == Category.UNRESOLVED
    poor = poor.groupby([whole[key] for key in ("group", *by)], dropna=False)
    return poor.agg(windows="size", poor_share="mean").reset_index()


def by_eccentricity(windows: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Mean and SD over subjects, beside how many windows gave a value and how many could not.

    Patchy disease makes windows category 2, so that those left look normal: a density means little
    without the count of windows that were sharp and showed no cones.
    """
    whole = _with_group(windows[windows.category != Category.TRUNCATED])
    whole = whole.assign(sharp_no_cones=sharp_without_cones(whole))
    subjects = whole.groupby(["group", "eccentricity_deg", "subject"]).agg(
        value=(measure, "mean"),
        windows=(measure, "size"),
        measured=(measure, "count"),
        sharp_no_cones=("sharp_no_cones", "sum"),
    )
    return (
        subjects.groupby(["group", "eccentricity_deg"])
        .agg(
            mean=("value", "mean"),
            sd=("value", "std"),
            subjects=("value", "count"),
            windows=("windows", "sum"),
            measured=("measured", "sum"),
            sharp_no_cones=("sharp_no_cones", "sum"),
        )
        .reset_index()
    )


def _with_group(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(group=table.group.fillna(NO_GROUP))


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
