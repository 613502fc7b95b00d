from datetime import date

import pandas as pd
import pytest

from aocore.cohort.selection import NO_GROUP, Selection

VISITS = pd.DataFrame(
    {
        "visit_id": [1, 2, 3, 4],
        "subject": ["a", "a", "a", "b"],
        "eye": ["OD", "OD", "OS", "OD"],
        "group": ["HCQ", "HCQ", "HCQ", None],
        "age": [51, 50, 51, None],
        "first_visit": [False, True, True, True],
        "visit_date": pd.to_datetime(["2025-01-01", "2024-01-01", "2025-01-01", "2024-06-01"]),
    }
)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (Selection(), [1, 2, 3, 4]),
        (Selection(groups=(NO_GROUP,)), [4]),
        (Selection(eyes=("OS",)), [3]),
        (Selection(age_years=(None, 50)), [2]),
        (Selection(dates=(date(2024, 6, 1), date(2025, 1, 1))), [1, 3, 4]),
        (Selection(first_visit_only=True), [2, 3, 4]),
        (Selection(first_visit_only=True, dates=(date(2025, 1, 1), None)), [3]),
    ],
)
def test_visits(selection, expected):
    assert selection.visits(VISITS).visit_id.tolist() == expected


def test_windows_follow_their_visit_and_their_eccentricity():
    windows = pd.DataFrame({"visit_id": [1, 1, 3], "eccentricity_deg": [1.0, 2.0, 2.0]})
    chosen = Selection(eyes=("OD",), eccentricity_deg=(2, None)).windows(windows, VISITS)
    assert chosen[["visit_id", "eccentricity_deg", "age"]].to_numpy().tolist() == [[1, 2, 51]]
