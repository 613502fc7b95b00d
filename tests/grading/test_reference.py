import pandas as pd

from aocore.grading.reference import settle


def test_only_unanimous_and_adjudicated_windows_have_a_reference():
    given = {"same": [3, 3, 3], "split": [2, 3, 3], "ruled": [2, 3, 3], "early": [3, 3], "new": []}
    grades = pd.DataFrame(
        [(window, category) for window, marks in given.items() for category in marks],
        columns=["window", "category"],
    )
    settled = settle(pd.Series(3, index=list(given)), grades, pd.Series({"ruled": 2}))
    assert settled.basis.tolist() == ["unanimous", "disputed", "adjudicated", "waiting", "waiting"]
    assert settled.category.dropna().to_dict() == {"same": 3, "ruled": 2}
