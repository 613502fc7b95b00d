"""Marking a study's own columns as free of identity, so that exports may hold them."""

from functools import partial

import pandas as pd
import streamlit as st

from aocore.cohort.selection import StudyColumn
from aocore.services.auth.access import Actor, Permission
from aocore.services.cohort import study_columns as service
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.wording import counted, listed

_VALUES_SHOWN = 6


def show_study_columns(actor: Actor, visits: pd.DataFrame) -> None:
    columns = service.study_columns(actor)
    if not columns:
        return
    held_back = [column for column in columns if not column.free_of_identity]
    title = "Your study's columns"
    if held_back:
        title += f": {counted(len(held_back), 'column')} held back from downloads"
    fold = st.expander(title, key="study columns", on_change="rerun")
    if not fold.open:
        return
    with fold:
        st.caption(
            "A column from your sheets is downloaded only once someone has marked it as free of "
            "identity: no names, hospital numbers, dates or free notes. With the trial ID and the "
            "visit label marked, every table joins to your trial's database under its own headings."
        )
        if not actor.can(Permission.VIEW_IDENTITY):
            names = listed([column.heading for column in held_back]) or "none"
            st.info(
                f"Held back: {escape(names)}. Marking a column means reading its values, so ask a "
                "clinician or an administrator."
            )
            return
        by_key = {column.key: column for column in columns}
        key = st.radio(
            "Column",
            by_key,
            format_func=lambda key: escape(by_key[key].heading),
            captions=["Downloaded" if c.free_of_identity else "Held back" for c in columns],
            horizontal=True,
            label_visibility="collapsed",
        )
        _offer_mark(actor, by_key[key], visits[key])


def _offer_mark(actor: Actor, column: StudyColumn, values: pd.Series) -> None:
    different = values.dropna().unique()
    examples = ", ".join(map(str, different[:_VALUES_SHOWN]))
    st.markdown(f"{counted(len(different), 'different value')}, such as: {escape(examples)}")
    if signs := service.signs_of_identity(actor, values):
        st.warning(f"This column has {signs}.")
    mark = partial(service.mark_columns, actor, [column.key])
    if column.free_of_identity:
        hold_back = partial(mark, free_of_identity=False)
        st.button("Hold it back again", key=f"hold back {column.key}", on_click=hold_back)
    else:
        confirm_button(
            "Mark as free of identity",
            f"Let “{column.heading}” leave in every export from now on?"
            + (f" It has {signs}." if signs else ""),
            partial(mark, free_of_identity=True),
            key="mark column",
        )
