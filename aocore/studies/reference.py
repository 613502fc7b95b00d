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
    """Return each window's `basis`, reference `category` (missing until settled) and `is_typical`.

    `tallies` says how many graders were `asked` and have `answered`, their `lowest` and `highest`
    category, the `adjudicated` one, and the `study_id`. A majority is no reference: it waits for
    adjudication. A grader who joins late makes the unanimous windows wait again, while the hard,
    adjudicated ones stay settled. Those are not typical of the study until that grader is done.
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
    is_waiting = pd.Series(basis == Basis.WAITING, tallies.index)
    study_is_graded = ~is_waiting.groupby(tallies.study_id).transform("any").astype(bool)
    is_typical = category.notna() & ((tallies.answered == tallies.asked) | study_is_graded)
    return pd.DataFrame({"basis": basis, "category": category, "is_typical": is_typical})
