import streamlit as st

from aocore.errors import InputError
from aocore.quality.categories import Category
from aocore.services.studies.agreement import agreement_csv, study_agreement
from aocore.studies.evidence import GRADER_LABELS
from aocore.studies.kappa import MIN_SUBJECTS_FOR_INTERVAL
from aocore.studies.reference import Basis
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import download, link_to
from aocore.ui.studies import grading_views as views
from aocore.ui.studies.study_widgets import choose_unmasked_study
from aocore.wording import counted

actor = current_actor()
st.title("Agreement")
study_id = choose_unmasked_study(actor)
try:
    agreement = study_agreement(actor, study_id)
except InputError as too_early:
    st.info(escape(too_early))
    link_to("studies", "See how far the graders are", study=study_id)
    st.stop()
overall, bases = agreement.overall, agreement.bases

settled = bases.get(Basis.UNANIMOUS, 0) + bases.get(Basis.ADJUDICATED, 0)
first, *others = st.columns(3)
first.metric(
    "Windows with a reference grade",
    f"{settled:,} of {sum(bases.values()):,}",
    delta_description=f"Subjects graded: {agreement.subjects}",
)
headlines = [
    ("complete_agreement", "All graders agree", views.PERCENT, None),
    ("fleiss_kappa", "Fleiss' kappa", views.KAPPA, "1 is perfect agreement, and 0 is chance."),
]
for column, (statistic, label, style, meaning) in zip(others, headlines, strict=True):
    for row in overall[overall.statistic == statistic].itertuples():
        span = views.interval(row, style) or "No interval"
        span += f", on {counted(row.windows, 'window')}"
        value = views.figure_text(row.value, style)
        column.metric(label, value, delta_description=span, help=meaning)
if disputed := bases.get(Basis.DISPUTED):
    st.warning(
        f"Still to adjudicate: {counted(disputed, 'window')}. Disputed windows are the hard ones, "
        "so nothing is scored against the reference until they are settled."
    )
    link_to("adjudicate", "Next: adjudicate", study=study_id)
elif waiting := bases.get(Basis.WAITING):
    scores = (
        f"scores against the reference use only the {agreement.scored:,} that all have graded"
        if agreement.scored
        else "nobody is scored against the reference"
    )
    st.info(f"Still being graded: {counted(waiting, 'window')}. Until then, {scores}.")
if agreement.sole_grader:
    st.info(
        f"{escape(agreement.sole_grader)} is the only grader. Their grades are the reference, so "
        "they are not scored against it."
    )

automatic = list(GRADER_LABELS.values())
people = [name for name in agreement.matrices if name not in automatic]
if agreement.matrices:
    categories = "; ".join(f"{category}: {category.label}" for category in Category)
    st.caption(f"Categories say what can be seen, not how ill the eye is. {categories}.")
note = "Accuracy and counts of windows. Graders help to make the reference, which favours them."
views.show_matrices("Graders against the reference", agreement, people, note)
note = f"Model: {agreement.model.label}."
if agreement.learnt:
    note += f" Not scored on subjects it learnt from: {counted(agreement.learnt, 'window')}."
note += "\nCNN is aocore's network. The others follow Sampson et al. (2021): another network, "
note += "and two rules on LAPE, a measure of fine detail."
views.show_matrices("Automatic graders against the reference", agreement, automatic, note)

st.subheader("Cohen's kappa")
if (kappas := views.kappa_table(agreement)).empty:
    st.caption("No two graders have graded the same window yet.")
else:
    st.table(kappas.rename(index=escape, columns=escape), border="horizontal")
if not (repeats := views.repeat_table(overall)).empty:
    st.subheader("Each grader against their own hidden repeats")
    st.table(repeats.rename(index=escape), border="horizontal")
st.caption(
    "Kappa is 1 for perfect agreement and 0 for chance. Ranges are 95% intervals from resampling "
    f"subjects. They need at least {MIN_SUBJECTS_FOR_INTERVAL} subjects, who do not all give the "
    "same figure."
)
with st.container(horizontal=True, vertical_alignment="center", gap="large"):
    download(
        "Download all figures", lambda: agreement_csv(actor, study_id), f"agreement-{study_id}.csv"
    )
    if not disputed:
        link_to("adapt", "Next: adapt the model to these grades")
