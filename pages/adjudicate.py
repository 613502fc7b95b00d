from functools import partial

import streamlit as st

from aocore.services.studies.grading import disputed_deck, save_adjudications
from aocore.services.studies.study_setup import study_status
from aocore.studies.reference import Basis
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import link_to
from aocore.ui.studies.grading_pad import grading_pad
from aocore.ui.studies.study_widgets import choose_unmasked_study
from aocore.wording import counted

actor = current_actor()
st.title("Adjudicate")
study_id = choose_unmasked_study(actor)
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
    link_to("agreement", "Next: see the agreement", study=study_id)
    if waiting := (study_status(actor, study_id).bases or {}).get(Basis.WAITING):
        st.caption(
            f"Still being graded, and so perhaps disputed later: {counted(waiting, 'window')}."
        )
