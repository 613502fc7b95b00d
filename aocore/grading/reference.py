"""The reference grade: the one all graders gave, or the one they agreed on afterwards."""

from enum import StrEnum

import numpy as np
import pandas as pd


class Basis(StrEnum):
    UNANIMOUS = "unanimous"
    ADJUDICATED = "adjudicated"
    DISPUTED = "disputed"
    WAITING = "waiting"


def settle(panel_sizes: pd.Series, grades: pd.DataFrame, adjudicated: pd.Series) -> pd.DataFrame:
    """Each window's `basis` and reference `category`, which is missing until it is settled.

    `panel_sizes` gives, by window, how many graders are asked to grade it, and `adjudicated` the
    adjudicated categories. `grades` holds those graders' first grades as `window` and `category`.
    A majority is not a reference: a disputed window waits for adjudication.
    """
    windows = panel_sizes.index
    given = grades.groupby("window").category.agg(["size", "min", "max"]).reindex(windows)
    given = given.astype(float)
    adjudicated = adjudicated.reindex(windows).astype(float)
    complete = given["size"] >= panel_sizes
    unanimous = complete & (given["min"] == given["max"])
    basis = np.select(
        [adjudicated.notna(), unanimous, complete],
        [Basis.ADJUDICATED.value, Basis.UNANIMOUS.value, Basis.DISPUTED.value],
        Basis.WAITING.value,
    )
    category = adjudicated.fillna(given["min"].where(unanimous)).astype("Int64")
    return pd.DataFrame({"basis": basis, "category": category}, index=windows)
