"""The list of patients that the dashboard opens on."""

from math import ceil
from typing import Any

import pandas as pd
import streamlit as st

from aocore.services.patients.worklist import Need
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import link_to
from aocore.wording import counted

_ROWS_PER_PAGE = 15
_COLUMN_WIDTHS = (5, 2.2, 2.2, 3.2)
_PAGE_FOR_NEED = {
    Need.PATIENT: "subjects",
    Need.IMPORT: "visit",
    Need.MEASURING: "visit",
    Need.WORSE: "follow_up",
    Need.IMAGE: "subjects",
    Need.AXIAL_LENGTH: "subjects",
    Need.FOVEA: "visit",
}


def patient_list(rows: pd.DataFrame, labels: dict[int, str], key: str) -> None:
    """Show rows of the worklist, a page at a time. A new `key` starts at the first page."""
    listing = st.container(key="patients", gap=None)
    pages = ceil(len(rows) / _ROWS_PER_PAGE)
    number = st.pagination(pages, key=f"page {key} of {pages}") if pages > 1 else 1
    with listing:
        headings = ("Patient", "Latest visit", "Over time", "Needs attention")
        for column, heading in zip(st.columns(_COLUMN_WIDTHS), headings, strict=True):
            column.caption(heading)
        for row in rows[(number - 1) * _ROWS_PER_PAGE : number * _ROWS_PER_PAGE].itertuples():
            _show_row(row, labels)


def _show_row(row: Any, labels: dict[int, str]) -> None:
    who, latest, over_time, attention = st.columns(_COLUMN_WIDTHS, vertical_alignment="center")
    with who:
        if pd.isna(row.subject_id):
            link_to("subjects", "Unassigned sitting", visit=row.visit_id)
        else:
            link_to("subjects", escape(labels[row.subject_id]), subject=row.subject_id)
    with latest:
        if row.visits:
            link_to("visit", f"{row.date:%Y-%m-%d}", visit=row.visit_id)
    with over_time:
        if row.visits > 1:
            link_to("follow_up", counted(row.visits, "visit"), visit=row.visit_id)
    with attention:
        if pd.notna(row.need):
            link_to(_PAGE_FOR_NEED[row.need], row.need, visit=row.need_visit_id)
