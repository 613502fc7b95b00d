"""The reference grade: the one all graders gave, or the one they agreed on afterwards."""

from enum import StrEnum

import numpy as np
import pandas as pd


class Basis(StrEnum):
    UNANIMOUS = "unanimous"
    ADJUDICATED = "adjudicated"
    DISPUTED = "disputed"
    WAITING = "waiting"


def settle(tallies: pd.DataFrame) -> pd.DataFrame:
    """Each window's `basis` and reference `category`, which is missing until it is settled.

    `tallies` says how many graders were `asked` and have `answered`, their `lowest` and `highest`
    category, and the `adjudicated` one. A majority is no reference: it waits for adjudication.
    """
    tallies = tallies.astype(float)
    complete = (tallies.answered == tallies.asked) & (tallies.asked > 0)
    unanimous = complete & (tallies.lowest == tallies.highest)
    basis = np.select(
        [tallies.adjudicated.notna(), unanimous, complete],
        [Basis.ADJUDICATED.value, Basis.UNANIMOUS.value, Basis.DISPUTED.value],
        Basis.WAITING.value,
    )
    category = tallies.adjudicated.fillna(tallies.lowest.where(unanimous)).astype("Int64")
    return pd.DataFrame({"basis": basis, "category": category}, index=tallies.index)
