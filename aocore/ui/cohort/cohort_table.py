"""An exported table on screen, under headings in words."""

import pandas as pd
import streamlit as st

from aocore.cohort.codebook import codebook
from aocore.cohort.factors import FACTORS
from aocore.ui.common.text import escape
from aocore.wording import counted, listed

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
    "overall_density_per_mm2": "Overall cones/mm²",
    "density_low_per_mm2": "95% from",
    "density_high_per_mm2": "95% to",
    "spacing_um": "Spacing (µm)",
    "area_mm2": "Area (mm²)",
    "measured_share": "Measured",
    "no_cones_share": "No cones seen",
    "not_judged_share": "Not judged",
    "ci_low": "95% from",
    "ci_high": "95% to",
    **{factor.column: factor.label for factor in FACTORS},
}
_SHARES = ("usable_share", "measured_share", "no_cones_share", "not_judged_share", "change")
_FORMATS = {
    **dict.fromkeys(_SHARES, "percent"),
    **{column: "%,.0f" for column in codebook().column if "density" in column},
    "spacing_um": "%.2f",
}
_WIDTHS_PX = {"region": 130}
# What a reader looks for first. The other columns follow in the order of the export.
_FIRST = (
    *("subject", "eye", "days_since_first_visit", "group", "age"),
    *("region", "measure", "locus", "position", "grader", "category", "status", "usable_share"),
    *("density_per_mm2", "density_low_per_mm2", "density_high_per_mm2", "spacing_um"),
    *("overall_density_per_mm2", "measured_share", "no_cones_share", "not_judged_share"),
    *("density_per_deg2", "windows", "measurable_windows", "sharp_no_cone_windows"),
    *("temporal_deg", "superior_deg", "change_per_year", "ci_low", "ci_high"),
    *("signed_off", "model"),
)
_WHERE_FROM = {
    "regions": "Regions come from a visit's montage. A lone image is under Images.",
    "progression": "A rate of change needs an eye with several visits.",
    "windows": "Protocol windows come from a visit's montage. A lone image is under Images.",
    "grades": "Human grades come from a grading study.",
}


def show_cohort_table(name: str, table: pd.DataFrame, is_whole: bool, visits: pd.DataFrame) -> None:
    if table.empty:
        st.info(f"No rows match these filters. {_WHERE_FROM.get(name, '')}")
        return
    meanings = codebook().query("table == @name").set_index("column").meaning
    config = {}
    for column, meaning in meanings.items():
        heading = _HEADINGS.get(column, column.replace("_", " ").capitalize())
        config[column] = (
            st.column_config.NumberColumn(heading, help=meaning, format=_FORMATS[column])
            if column in _FORMATS
            else st.column_config.Column(
                heading, help=meaning, width=_WIDTHS_PX.get(column), pinned=column == "subject"
            )
        )
    st.dataframe(
        table.round(dict.fromkeys(_SHARES, 2)),
        hide_index=True,
        height=min(400, 35 * len(table) + 45),
        column_order=[column for column in dict.fromkeys([*_FIRST, *table]) if column in table],
        column_config=config,
        placeholder="",
    )
    rows = counted(len(table), "row")
    models = visits.model.dropna().unique().tolist()
    notes = [
        f"{rows} of {counted(table.subject.nunique(), 'subject')}."
        if is_whole
        else f"The first {rows}; a download has all.",
        "Holds simulated data." if table.simulated.any() else "",
        f"Model: {escape(listed(models))}." if models else "",
        "Downloads hold no names, patient IDs, file names or calendar dates.",
    ]
    st.caption(" ".join(filter(None, notes)))
