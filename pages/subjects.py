"""Browse subjects and visits, enter their factors, and correct mistakes."""

from typing import Any

import pandas as pd
import streamlit as st

from aocore.services.analyse import images
from aocore.services.auth.access import Permission
from aocore.services.patients import subjects
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, link_to, showing_errors, subject_labels
from aocore.ui.patients import corrections
from aocore.ui.patients.factor_inputs import factor_inputs

COLUMNS: dict[str, Any] = {
    "subject": "Subject",
    "eye": "Eye",
    "date": st.column_config.DateColumn("Date", format="YYYY-MM-DD"),
    "images": "Images",
    "group": "Group",
    **{name: factor.label for name, factor in subjects.FACTORS.items()},
}

actor = current_actor()
st.title("Subjects")
if done := st.session_state.pop("done", None):
    st.success(escape(done))
labels = subject_labels(actor, "Subjects")
visits = subjects.list_visits(actor).reset_index()
# A subject whose only visit was moved or erased must stay within reach.
without_visits = pd.DataFrame(
    {"subject_id": sorted(labels.keys() - {*visits["subject_id"].dropna()})}
)
rows = visits.merge(without_visits, "outer", sort=False).sort_values(
    ["date", "id"], ascending=False
)
if rows.empty:
    st.info("There are no subjects yet. They are added when images are imported or saved.")
    link_to("import_", "Import the camera's folder")
    link_to("analyse", "Analyse single images")
    st.stop()

rows["subject"] = rows["subject_id"].map(labels).fillna("Unassigned sitting")
hint = (
    "Study code, name, ID or group"
    if actor.can(Permission.VIEW_IDENTITY)
    else "Study code or group"
)
search = st.text_input("Search", placeholder=hint, label_visibility="collapsed", autocomplete="off")
searched = (rows["subject"] + " " + rows["group"].fillna("").astype(str)).str.casefold()
for word in search.casefold().split():
    rows = rows[searched[rows.index].str.contains(word, regex=False)]
rows = rows.reset_index(drop=True)
if rows.empty:
    st.info("No subject matches this search.")
    st.stop()

asked = rows.index[rows["id"].map("{:.0f}".format) == st.query_params.get("visit")]
# The table keeps its selection by position, so it starts afresh whenever its rows change.
table = st.dataframe(
    rows[list(COLUMNS)],
    column_config=COLUMNS,
    hide_index=True,
    placeholder="",
    height=min(260, 33 * len(rows) + 36),
    row_height=33,
    on_select="rerun",
    selection_mode="single-row-required",
    selection_default={"selection": {"rows": [int(asked[0]) if len(asked) else 0]}},
    key=f"visits {pd.util.hash_pandas_object(rows[['id', 'subject_id']]).sum()}",
)
row = rows.iloc[table.selection.rows[0]]
subject_id = None if pd.isna(row["subject_id"]) else int(row["subject_id"])
visit = None if pd.isna(row["id"]) else subjects.get_visit(actor, int(row["id"]))
st.query_params.from_dict({"visit": str(visit.id)} if visit else {})

with st.container(horizontal=True, vertical_alignment="center"):
    when = f"{subjects.EYES[visit.eye]} · {visit.date}" if visit else "no visits"
    st.markdown(f"**{escape(row['subject'])}** · {when}")
    if visit and (its_images := images.visit_images(actor, visit.id)):
        link_to("visit", "Open the visit", visit=visit.id)
        link_to("analyse", "See its images", image=its_images[0].id)
if visit:
    job_progress(actor, visit_id=visit.id)

may_correct = actor.can(Permission.CORRECT_RECORDS)
offered = {
    "Factors": visit,
    "Identity": may_correct and subject_id,
    "Move" if subject_id else "Assign to a subject": may_correct and visit,
    "Merge": may_correct and subject_id and len(labels) > 1,
    "Erase": actor.can(Permission.ERASE),
}
names = [name for name, is_offered in offered.items() if is_offered]
for name, tab in zip(names, st.tabs(names) if names else [], strict=True):
    with tab:
        if name == "Factors" and visit:
            with st.form(f"factors {visit.id}", border=False):
                values = factor_inputs(vars(visit), f"visit {visit.id}")
                if st.form_submit_button("Save factors", type="primary"):
                    with showing_errors():
                        subjects.set_factors(actor, visit.id, values)
                        corrections.finish("The factors are saved.", visit.id)
        elif name == "Identity" and subject_id:
            corrections.identity_form(actor, subject_id, visit.id if visit else None)
        elif name == "Merge" and subject_id:
            corrections.merge_form(actor, subject_id, labels)
        elif name == "Erase":
            code = subjects.list_subjects(actor).get(subject_id or 0, "unassigned")
            corrections.erase_form(actor, visit, subject_id, code)
        elif visit:
            corrections.move_form(actor, visit, labels)
