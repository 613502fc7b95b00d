"""Cohort: filter the store's tables, and download them without identities."""

import streamlit as st

from aocore.cohort.codebook import codebook
from aocore.io.results import zip_bytes
from aocore.io.spreadsheets import workbook_bytes
from aocore.services.cohort.cohort_tables import cohort_visits
from aocore.services.cohort.exports import cohort_table, csv_files, export_table, export_tables
from aocore.ui.cohort.cohort_filters import choose_selection
from aocore.ui.cohort.cohort_table import show_cohort_table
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

selection = choose_selection(visits)
job_progress(actor)
with st.container(horizontal=True, vertical_alignment="center"):
    name = st.segmented_control(
        "Table",
        ["subjects", "visits", "images", "windows", "grades"],
        default="images",
        required=True,
        format_func=str.capitalize,
        label_visibility="collapsed",
    )
    st.space("stretch")
    download(
        "Download this table",
        lambda: csv_files({name: export_table(actor, name, selection)})[f"{name}.csv"],
        f"{name}.csv",
        type="primary",
    )
    download(
        "All tables (CSV)",
        lambda: zip_bytes(csv_files(export_tables(actor, selection))),
        "cohort.zip",
    )
    download(
        "All tables (Excel)",
        lambda: workbook_bytes(export_tables(actor, selection)),
        "cohort.xlsx",
        help="A workbook of hundreds of subjects takes about a minute. CSV is much quicker.",
    )

show_cohort_table(name, cohort_table(actor, name, selection), len(selection.visits(visits)))
with st.expander("What the columns mean"):
    entries = codebook().query("table == @name").drop(columns="table")
    st.table(entries.fillna("").rename(columns={"empty_when": "empty when"}), hide_index=True)
