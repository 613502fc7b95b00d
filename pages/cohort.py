"""Cohort: filter the store's tables, and download them without identities."""

import streamlit as st

from aocore.cohort.codebook import TABLES, codebook
from aocore.io.results import zip_bytes
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.cohort import exports
from aocore.services.cohort.cohort_tables import cohort_visits
from aocore.services.cohort.study_columns import usable_columns
from aocore.services.studies.study_setup import is_masked
from aocore.ui.cohort.cohort_filters import choose_selection, kept, show_filters
from aocore.ui.cohort.cohort_table import show_cohort_table
from aocore.ui.cohort.study_columns_view import show_study_columns
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import download, job_progress, link_to

actor = current_actor()
st.title("Cohort")
visits = cohort_visits(actor)
if visits.empty:
    st.info("There are no visits yet. Import a folder, or analyse an image and save it.")
    link_to("import_", "Import the camera's folder")
    link_to("analyse", "Analyse an image")
    st.stop()

selection = choose_selection(visits, usable_columns(actor))
job_progress(actor)
name = st.segmented_control(
    "Table",
    [name for name in TABLES if name != "provenance"],
    default="visits",
    required=True,
    format_func=str.capitalize,
    label_visibility="collapsed",
    **kept("table"),
)
show_filters(selection, by_place=name in exports.TABLES_BY_PLACE)
if name in ("windows", "grades") and is_masked(actor):
    st.info("You are a masked grader, so that study's grades are left out until you finish.")
table, is_whole = exports.preview_table(actor, name, visits, selection)
show_cohort_table(name, table, is_whole, selection.visits(visits))

with st.container(horizontal=True):
    download(
        "Download this table",
        lambda: exports.export_table(actor, name, selection),
        f"{name}.csv",
        type="primary",
    )
    download(
        "All tables (CSV)",
        lambda: zip_bytes(exports.csv_files(exports.export_tables(actor, selection))),
        "cohort.zip",
        help="With a codebook, the provenance and a methods paragraph.",
    )
    download(
        "All tables (Excel)",
        lambda: workbook_bytes(exports.export_tables(actor, selection)),
        "cohort.xlsx",
        help="A workbook of hundreds of subjects takes about a minute. CSV is much quicker.",
    )
show_study_columns(actor, visits)
with st.expander("What the columns mean"):
    entries = codebook().query("table == @name").drop(columns="table")
    st.table(entries.fillna("").rename(columns={"empty_when": "empty when"}), hide_index=True)
