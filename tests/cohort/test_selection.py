from datetime import date

import pandas as pd
import pytest

from aocore.cohort.selection import NO_GROUP, ColumnFilter, Selection, StudyColumn

VISITS = pd.DataFrame(
    {
        "visit_id": [1, 2, 3, 4],
        "subject": ["a", "a", "a", "b"],
        "eye": ["OD", "OD", "OS", "OD"],
        "group": ["HCQ", "HCQ", "HCQ", None],
        "age": [51, 50, 51, None],
        "signed_off": [True, False, False, False],
        "own 1": ["x", "y", None, "x"],
        "own 2": [1.0, 2.0, 3.0, None],
        "first_visit": [False, True, True, True],
        "visit_date": pd.to_datetime(["2025-01-01", "2024-01-01", "2025-01-01", "2024-06-01"]),
    }
)

SITE = StudyColumn("own 1", "site", is_number=False, free_of_identity=False)
DOSE = StudyColumn("own 2", "dose", is_number=True, free_of_identity=True)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        (Selection(), [1, 2, 3, 4]),
        (Selection(groups=(NO_GROUP,)), [4]),
        (Selection(eyes=("OS",)), [3]),
        (Selection(age_years=(None, 50)), [2]),
        (Selection(dates=(date(2024, 6, 1), date(2025, 1, 1))), [1, 3, 4]),
        (Selection(signed_off_only=True), [1]),
        (Selection(by_column=(ColumnFilter(SITE, ("x",)),)), [1, 4]),
        (Selection(by_column=(ColumnFilter(DOSE, bounds=(2, None)),)), [2, 3]),
        (Selection(first_visit_only=True), [2, 3, 4]),
        (Selection(first_visit_only=True, dates=(date(2025, 1, 1), None)), [3]),
    ],
)
def test_visits(selection, expected):
    assert selection.visits(VISITS).visit_id.tolist() == expected


def test_an_export_s_filters_hold_no_date_and_no_unmarked_value():
    by_column = (ColumnFilter(SITE, ("x",)), ColumnFilter(DOSE, bounds=(2.0, None)))
    selection = Selection(dates=(date(2024, 6, 1), None), by_column=by_column)
    assert selection.in_words() == ["dates from 2024-06-01", "site x", "dose from 2"]
    assert selection.in_words(for_export=True) == ["dates limited", "site limited", "dose from 2"]
