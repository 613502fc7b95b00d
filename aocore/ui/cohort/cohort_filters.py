"""The filters that the Cohort and Statistics pages share. They hold from one page to the other."""

from collections.abc import Sequence
from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from aocore.cohort.selection import NO_GROUP, ColumnFilter, Selection, StudyColumn
from aocore.errors import InputError
from aocore.services.patients.subjects import EYES
from aocore.ui.common.text import escape

_WHICH_VISITS = ("All", "Each eye's first", "Signed off")


def groups_of(visits: pd.DataFrame) -> list[str]:
    return sorted(visits.group.fillna(NO_GROUP).unique())


def choose_selection(visits: pd.DataFrame, columns: Sequence[StudyColumn]) -> Selection:
    left, middle, right, last = st.columns([3, 2, 2, 1.7], vertical_alignment="bottom")
    groups = left.multiselect("Groups", groups_of(visits), placeholder="All", **kept("groups"))
    eye = middle.selectbox(
        "Eye", ["", *EYES], format_func=lambda eye: EYES.get(eye, "Both"), **kept("eye")
    )
    which = right.selectbox("Visits", _WHICH_VISITS, **kept("which visits"))
    with last.popover("More filters", width="stretch"):
        whole_numbers = {"min_value": 0, "step": 1, "placeholder": "any"}
        age_years = _range(st.number_input, "Age", **whole_numbers)
        eccentricity_deg = _range(st.number_input, "Eccentricity (°)", **whole_numbers)
        dates = _range(st.date_input, "Date", min_value=date(2000, 1, 1))
        models = visits.model.dropna().unique().tolist()
        if len(models) > 1:
            models = st.multiselect("Model", models, placeholder="All", **kept("models"))
        else:
            models = []
        by_column = _column_filters(visits, columns) if columns else ()
    return Selection(
        groups=tuple(groups),
        eyes=(eye,) if eye else (),
        age_years=age_years,
        dates=dates,
        eccentricity_deg=eccentricity_deg,
        first_visit_only=which == "Each eye's first",
        signed_off_only=which == "Signed off",
        models=tuple(models),
        by_column=by_column,
    )


def show_filters(selection: Selection, *, by_place: bool) -> None:
    """Name the filters that are folded away. Eccentricity applies only to tables `by_place`."""
    in_sight = Selection(
        groups=selection.groups,
        eyes=selection.eyes,
        first_visit_only=selection.first_visit_only,
        signed_off_only=selection.signed_off_only,
    ).in_words()
    applied = selection.in_words(by_place=by_place)
    folded = [words for words in applied if words not in in_sight]
    notes = [f"Also filtered: {escape(' · '.join(folded))}."] if folded else []
    if applied != selection.in_words():
        notes.append("The eccentricity filter does not apply here.")
    if notes:
        st.caption(" ".join(notes))


def kept(name: str) -> dict[str, Any]:
    """Return the options that make a widget hold its value while it is out of sight."""
    return {"key": f"cohort filter {name}", "persist_state": "session"}


def _column_filters(
    visits: pd.DataFrame, columns: Sequence[StudyColumn]
) -> tuple[ColumnFilter, ...]:
    by_key = {column.key: column for column in columns}
    keys = st.multiselect(
        "Your study's columns",
        by_key,
        format_func=lambda key: by_key[key].heading,
        placeholder="Choose a column to filter by",
        **kept("columns"),
    )
    filters = []
    for column in map(by_key.__getitem__, keys):
        if column.is_number:
            bounds = _range(st.number_input, column.heading, format="%g", placeholder="any")
            filters.append(ColumnFilter(column, bounds=bounds))
        else:
            options = sorted(visits[column.key].dropna().unique())
            label = escape(column.heading)
            values = st.multiselect(label, options, placeholder="All", **kept(column.key))
            filters.append(ColumnFilter(column, tuple(values)))
    return tuple(each for each in filters if each != ColumnFilter(each.column))


def _range(widget: Any, name: str, **options: Any) -> tuple[Any, Any]:
    ends = []
    for column, end in zip(st.columns(2), ("from", "to"), strict=True):
        with column:
            # The options tell a study's own "Age" from the usual one.
            key = kept(f"{name} {end} {sorted(options)}")
            ends.append(widget(f"{escape(name)} {end}", value=None, **options, **key))
    low, high = ends
    if low is not None and high is not None and low > high:
        raise InputError(f"{name}: “from” comes after “to”. Change one under More filters.")
    return low, high
