"""Choosing, starting and running a grading study."""

import numpy as np
import streamlit as st

from aocore.services.auth.access import Actor
from aocore.services.auth.accounts import people
from aocore.services.patients.subjects import describe_visit
from aocore.services.studies import grade_sheets, study_setup
from aocore.services.studies.study_setup import StudyStatus
from aocore.studies.reference import Basis
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import choose_id, download, link_to, showing_errors
from aocore.wording import counted

_DEFAULT_SAMPLE = 600
_BASIS_LABELS = {
    Basis.UNANIMOUS: "Unanimous",
    Basis.ADJUDICATED: "Adjudicated",
    Basis.DISPUTED: "To adjudicate",
    Basis.WAITING: "Still being graded",
}


def choose_study(actor: Actor) -> int:
    """Return the chosen study's id. With none, say what to do and end the page."""
    names = study_setup.list_studies(actor)
    if not names:
        st.info("There is no grading study yet.")
        link_to("studies", "Start a study")
        st.stop()
    return choose_id("Study", names, "study", width=480)


def choose_unmasked_study(actor: Actor) -> int:
    """Return the chosen study's id. For one of its masked graders, say why not and end the page."""
    study_id = choose_study(actor)
    if study_setup.is_masked(actor, study_id):
        st.info("You are a masked grader in this study. This page opens when you have finished.")
        link_to("grade", "Next: grade your windows", study=study_id)
        st.stop()
    return study_id


def new_study_form(actor: Actor) -> int | None:
    """Show the form, and return the study's id on the run that starts it."""
    visits = study_setup.gradable_visits(actor)
    if visits.empty:
        st.info("A study draws its windows from analysed visits, and there are none yet.")
        link_to("import_", "Import the camera's folder")
        return None
    left, right = st.columns(2, gap="large")
    name = left.text_input("Name", max_chars=study_setup.MAX_NAME_LENGTH, help="Graders see it.")
    graders = right.multiselect(
        "Graders",
        people(actor),
        placeholder="Choose, or leave empty to import a sheet",
        help="Anyone with an account. Without accounts, add a name by Change in the sidebar.",
    )
    groups = left.multiselect("Groups", sorted(visits.group.dropna().unique()), placeholder="All")
    if groups:
        visits = visits[visits.group.isin(groups)]
    labels = {v.Index: describe_visit(v.code, v.eye, v.date) for v in visits.itertuples()}
    chosen = left.multiselect(
        "Visits", list(labels), format_func=labels.__getitem__, placeholder=f"All {len(labels)}"
    ) or list(labels)
    available = int(visits.windows[chosen].sum())
    repeats = right.slider(
        "Hidden repeats",
        max_value=round(100 * study_setup.MAX_REPEAT_SHARE),
        value=10,
        step=5,
        format="%d%%",
        help="Shown a second time, unannounced, to measure each grader's own consistency.",
    )
    sampled = right.toggle(
        "A stratified sample, not all windows",
        value=True,
        help="Each visit, model grade and eccentricity keeps its share.",
    )
    size = right.number_input(
        "Windows in the sample",
        1,
        study_setup.MAX_WINDOWS,
        _DEFAULT_SAMPLE,
        50,
        disabled=not sampled,
    )
    count = min(size, available) if sampled else available
    st.markdown(
        f"**{count:,}** of {counted(available, 'window')}, "
        f"from {counted(visits.code[chosen].nunique(), 'subject')}. "
        f"Each grader gives {counted(count + round(count * repeats / 100), 'grade')}."
    )
    if st.button("Start the study", type="primary"):
        with showing_errors():
            rng = np.random.default_rng()
            return study_setup.create_study(actor, name, chosen, graders, rng, count, repeats / 100)
    return None


def study_progress(status: StudyStatus) -> None:
    if status.bases is None:
        st.info("You are a masked grader here. How far the graders agree shows when you finish.")
    else:
        for column, (basis, label) in zip(st.columns(4), _BASIS_LABELS.items(), strict=True):
            column.metric(label, f"{status.bases.get(basis, 0):,}", border=True)
    for grader in status.panel.itertuples():
        note = " (withdrawn)" if grader.withdrawn else ""
        text = f"{escape(grader.name)}{note}: {grader.done:,} of {grader.total:,}"
        st.progress(grader.done / max(grader.total, 1), text)


def next_step(status: StudyStatus) -> None:
    """Link to what this study needs next."""
    study_id, bases = status.study.id, status.bases
    if bases is None:
        link_to("grade", "Next: grade your windows", study=study_id)
    elif disputed := bases.get(Basis.DISPUTED):
        link_to("adjudicate", f"Next: adjudicate {counted(disputed, 'window')}", study=study_id)
    elif waiting := bases.get(Basis.WAITING):
        step = "add graders, or import grades" if status.panel.empty else "each grader opens Grade"
        st.caption(f"Next: {step}. Still to be graded: {counted(waiting, 'window')}.")
    else:
        link_to("agreement", "Next: see the agreement", study=study_id)


def graders_form(actor: Actor, status: StudyStatus) -> None:
    panel = status.panel
    with st.form(f"graders of {status.study.id} {panel.name.tolist()}", border=False):
        st.caption(
            "A window has a reference grade once every grader has graded it. Remove someone who "
            "cannot finish: their grades are kept, but no longer count. Adding someone makes the "
            "unanimous windows wait for them."
        )
        names = st.multiselect(
            "Graders of this study",
            list(dict.fromkeys([*panel.name, *people(actor)])),
            [grader.name for grader in panel.itertuples() if not grader.withdrawn],
        )
        if st.form_submit_button("Save graders"):
            with showing_errors():
                study_setup.set_graders(actor, status.study.id, names, np.random.default_rng())
                st.rerun()


def sheet_form(actor: Actor, status: StudyStatus) -> None:
    study_id = status.study.id
    st.markdown(
        "One row for each grade, with `grader` and `category`; the grader `reference` gives a "
        "consensus, or corrects one. Name each window by `window`, from the sheet that comes "
        "with the pictures. "
        f"Or name it by `{'`, `'.join(grade_sheets.PLACE_COLUMNS)}`, but only if it was cut "
        "around the same fovea: otherwise the grades are of other pixels."
    )
    download(
        "Download the pictures and a blank sheet",
        lambda: grade_sheets.picture_pack(actor, study_id),
        f"study-{study_id}-windows.zip",
        disabled=not status.prepared,
    )
    sheet = st.file_uploader("Sheet of grades (CSV or Excel)", key=f"sheet of {study_id}")
    if st.button("Import grades", disabled=sheet is None) and sheet:
        with showing_errors(), st.spinner("Importing"):
            earlier = st.session_state.setdefault("grade sheets imported", {})
            done = grade_sheets.import_grades(actor, study_id, sheet.getvalue())
            if done.added or done.corrected:
                earlier[sheet.file_id] = done
            done = earlier.get(sheet.file_id, done)  # A second click finds all of it there.
            st.success(_describe_import(done))
            for note in done.notes:
                st.warning(escape(note))


def _describe_import(done: grade_sheets.SheetImport) -> str:
    others = {
        "References corrected": done.corrected,
        "Already there": done.already_there,
        "Rows without a category": done.empty_rows,
    }
    counts = [f"{what}: {count:,}." for what, count in others.items() if count]
    return " ".join([f"Imported {counted(done.added, 'grade')}.", *counts])
