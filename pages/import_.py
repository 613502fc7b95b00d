"""Import: the camera's folder and a subject sheet, previewed and then run in the background."""

import streamlit as st

from aocore.services.intake.import_jobs import latest_import, start_import
from aocore.services.intake.import_plan import ImportRequest, preview
from aocore.ui.common.session import current_actor
from aocore.ui.intake import import_view

actor = current_actor()
st.title("Import")
if (job_id := latest_import(actor)) is not None:
    import_view.show_outcome(actor, job_id)

# New keys after each import leave the form empty for the next.
round_key = f"after import {job_id}"
left, right = st.columns(2, gap="large")
with left:
    files = import_view.choose_files(actor, round_key)
with right:
    subject_sheet = import_view.choose_subject_sheet(actor, round_key)
if not files and subject_sheet is None:
    st.stop()

form, image_sheet = import_view.describe_other_files(actor, files, round_key)
request = ImportRequest(files, form, image_sheet, subject_sheet)
plan = request.plan()
if import_view.confirm(plan, preview(actor, plan)):
    start_import(actor, request)
    st.rerun()
