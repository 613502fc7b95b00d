"""The filters that the Cohort and Statistics pages share. They hold from one page to the other."""

from datetime import date
from typing import Any

import pandas as pd
import streamlit as st

from aocore.cohort.selection import NO_GROUP, Selection
from aocore.errors import InputError
from aocore.services.patients.subjects import EYES


def groups_of(visits: pd.DataFrame) -> list[str]:
    return sorted(visits.group.fillna(NO_GROUP).unique())


def choose_selection(visits: pd.DataFrame) -> Selection:
    left, middle, right, last = st.columns([3, 2, 2, 1.5], vertical_alignment="bottom")
    groups = left.multiselect("Groups", groups_of(visits), placeholder="All", **kept("groups"))
    eye = middle.selectbox(
        "Eye", ["", *EYES], format_func=lambda eye: EYES.get(eye, "Both"), **kept("eye")
    )
    first_visit_only = right.selectbox(
        "Visits",
        [False, True],
        format_func=lambda first: "Each eye's first" if first else "All",
        **kept("first visit"),
    )
    with last.popover("More filters", width="stretch"):
        ranges = {
            "Age": _range(st.number_input, "Age", min_value=0, step=1, placeholder="any"),
            "Window eccentricity": _range(
                st.number_input, "Window eccentricity (°)", min_value=0, step=1, placeholder="any"
            ),
            "Date": _range(st.date_input, "Date", min_value=date(2000, 1, 1)),
        }
    limits = []
    for name, (low, high) in ranges.items():
        if low is not None and high is not None and low > high:
            raise InputError(f"{name}: “from” comes after “to”. Change one under More filters.")
        ends = [f"{word} {end}" for word, end in (("from", low), ("to", high)) if end is not None]
        if ends:
            limits.append(" ".join([name, *ends]))
    if limits:
        st.caption(f"Also filtered: {' · '.join(limits)}")
    return Selection(
        groups=tuple(groups),
        eyes=(eye,) if eye else (),
        age_years=ranges["Age"],
        dates=ranges["Date"],
        eccentricity_deg=ranges["Window eccentricity"],
        first_visit_only=first_visit_only,
    )


def _range(widget: Any, name: str, **options: Any) -> tuple[Any, Any]:
    ends = []
    for column, label in zip(st.columns(2), (f"{name} from", f"{name} to"), strict=True):
        with column:
            ends.append(widget(label, value=None, **options, **kept(label)))
    return ends[0], ends[1]


def kept(name: str) -> dict[str, Any]:
    """Options that make a widget hold its value while it is out of sight."""
    return {"key": f"cohort filter {name}", "persist_state": "session"}
