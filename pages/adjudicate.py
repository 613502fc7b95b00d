from functools import partial

import streamlit as st

from aocore.grading.reference import Basis
from aocore.services.grading import disputed_deck, save_adjudications
from aocore.services.studies import study_status
from aocore.ui.grading_pad import grading_pad
from aocore.ui.session import current_actor
from aocore.ui.study_widgets import choose_study
from aocore.ui.widgets import link_to

actor = current_actor()
st.title("Adjudicate")
study_id = choose_study(actor)
st.caption(
    "Discuss each window on which the graders differ, the most experienced speaking last, and "
    "press the category you settle on. It becomes the reference; their own grades stay as given."
)
grading_pad(
    f"adjudicate {study_id}",
    partial(disputed_deck, actor, study_id),
    partial(save_adjudications, actor, study_id),
    finished="No disagreement is left.",
)
with st.container(horizontal=True, vertical_alignment="center"):
    link_to("agreement", "See the agreement", study=study_id)
    if waiting := study_status(actor, study_id).bases.get(Basis.WAITING):
        st.caption(f"{waiting:,} windows are still being graded, and may come here later.")
