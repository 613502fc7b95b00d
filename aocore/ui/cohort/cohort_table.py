"""An exported table on screen, under headings in words."""

import pandas as pd
import streamlit as st

from aocore.cohort.codebook import codebook
from aocore.cohort.factors import FACTORS
from aocore.services.cohort.exports import VISITS_WITH_WINDOWS_SHOWN

_HEADINGS = {
    "visit_id": "Visit",
    "image_id": "Image",
    "days_since_first_visit": "Day",
    "temporal_deg": "X (°)",
    "superior_deg": "Y (°)",
    "usable_share": "Usable",
    "density_per_mm2": "Cones/mm²",
    "density_per_deg2": "Cones/deg²",
    "measurable_windows": "Measurable",
    "sharp_no_cone_windows": "Sharp, no cones",
    "lape": "LAPE",
    **{factor.column: factor.label for factor in FACTORS},
}
_FORMATS = {"usable_share": "percent", "density_per_mm2": "%,.0f", "density_per_deg2": "%,.0f"}
# What a reader looks for first. The other columns follow in the order of the export.
_FIRST = (
    *("subject", "eye", "days_since_first_visit", "group", "age", "temporal_deg", "superior_deg"),
    *("locus", "position", "grader", "category", "cause", "usable_share", "density_per_mm2"),
    *("density_per_deg2", "windows", "measurable_windows", "sharp_no_cone_windows"),
)
_WHERE_FROM = {
    "windows": "Protocol windows come from a visit's montage. A lone image is under Images.",
    "grades": "Human grades come from a grading study.",
}


def show_cohort_table(name: str, table: pd.DataFrame, visit_count: int) -> None:
    if table.empty:
        st.info(f"No {name} match these filters. {_WHERE_FROM.get(name, '')}")
        return
    meanings = codebook().query("table == @name").set_index("column").meaning
    config = {}
    for column, meaning in meanings.items():
        heading = _HEADINGS.get(column, column.replace("_", " ").capitalize())
        config[column] = (
            st.column_config.NumberColumn(heading, help=meaning, format=_FORMATS[column])
            if column in _FORMATS
            else st.column_config.Column(heading, help=meaning, pinned=column == "subject")
        )
    st.dataframe(
        table.round({"usable_share": 2}),
        hide_index=True,
        height=min(440, 35 * len(table) + 45),
        column_order=[column for column in dict.fromkeys([*_FIRST, *table]) if column in table],
        column_config=config,
        placeholder="",
    )
    is_cut = name == "windows" and visit_count > VISITS_WITH_WINDOWS_SHOWN
    shown = f", from the first {VISITS_WITH_WINDOWS_SHOWN} visits; a download has all" * is_cut
    simulated = f" Simulated: {table.simulated.sum():,}." if table.simulated.any() else ""
    st.caption(
        f"Rows: {len(table):,}{shown}. Subjects: {table.subject.nunique():,}.{simulated} "
        "Downloads hold no names, patient IDs, file names or calendar dates."
    )
