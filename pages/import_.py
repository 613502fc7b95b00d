"""Import: the camera's folder and a subject sheet, previewed and then run in the background."""

from dataclasses import replace
from functools import partial

import streamlit as st

from aocore.services.auth.access import Permission
from aocore.services.intake.import_account import Outcome
from aocore.services.intake.import_jobs import latest_import, start_import
from aocore.services.intake.import_plan import names_in, plan_import
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.sheet_memory import SheetError
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.intake import import_account_view, import_sheet_view, import_view

actor = current_actor()
st.title("Import")
job_id, last_import = latest_import(actor), st.container()

# New keys after each import leave the form empty for the next.
round_key = f"after import {job_id}"
left, right = st.columns(2, gap="large")
with left:
    files = import_view.choose_files(actor, round_key)
with right:
    subject_sheet = import_view.choose_subject_sheet(actor, round_key)
has_input = bool(files) or subject_sheet is not None
if job_id is not None:
    with last_import:
        its_names = st.session_state.get(f"names {job_id}", {})
        import_account_view.show_outcome(actor, job_id, its_names, is_brief=has_input)
if not has_input:
    st.caption("You see what becomes of every file and column before anything is imported.")
    st.stop()

form, image_sheet, id_part = import_view.describe_files(actor, files, round_key)
move_key = f"move {round_key} {hash(tuple(files))}"
request = import_sheet_view.with_explanations(
    ImportRequest(files, form, image_sheet, subject_sheet, id_part=id_part)
)
request = replace(request, move=st.session_state.get(move_key, False))
try:
    with import_view.reading_progress() as show_progress:
        plan = plan_import(actor, request, show_progress)
except SheetError as error:
    import_sheet_view.show_fault(actor, request, error)
    st.stop()

account = plan.account()
names = names_in(actor, plan) if files and actor.can(Permission.VIEW_IDENTITY) else {}
button, headline = st.columns([1, 9], vertical_alignment="center")
has_work = bool(account.visits) or subject_sheet is not None
go = button.button("Import", type="primary", disabled=not has_work, width="stretch")
headline.markdown(f"**{escape(import_account_view.summary(account))}**")
if request.move or Outcome.ELSEWHERE in account.counts:
    if actor.can(Permission.CORRECT_RECORDS):
        st.checkbox("Move the stored images to where these files say", key=move_key)
    else:
        st.caption("A clinician or an administrator can move images that are filed elsewhere.")
explain = partial(import_sheet_view.explain_columns, actor, request)
import_account_view.show_account(account, names, explain)
if go:
    st.session_state[f"names {start_import(actor, request)}"] = names
    st.rerun()
