from functools import partial

import streamlit as st

from aocore.services.studies.grading import my_deck, my_studies, save_grades
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import choose_id, link_to
from aocore.ui.studies.grading_pad import grading_pad
from aocore.ui.studies.grading_pad.tutorial import tutorial

actor = current_actor()
names = my_studies(actor)
heading = st.container(horizontal=True, vertical_alignment="bottom", gap="medium")
heading.title("Grade", width="content")
if not names:
    st.info(f"{escape(actor.name)} has nothing to grade. Ask to be added to a study's graders.")
    link_to("studies", "Start a study")
    tutorial()
    st.stop()

with heading:
    study_id = choose_id("Study", names, "study", width=340, label_visibility="collapsed")
deck = my_deck(actor, study_id)
if st.session_state.setdefault("in tutorial", deck is None or deck.done == 0):
    leave = {"in tutorial": False}
    heading.button("Start grading", type="primary", on_click=st.session_state.update, args=[leave])
    tutorial()
else:
    with heading:
        st.space("stretch")  # Or the second of two clicks on "Start grading" would land here.
        back = {"in tutorial": True}
        st.button("Show the examples", on_click=st.session_state.update, args=[back])
    grading_pad(
        f"grade {study_id}",
        partial(my_deck, actor, study_id),
        partial(save_grades, actor, study_id),
        finished="You have graded every window. Thank you.",
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            "Press 1, 2 or 3. Stop whenever you like: you will resume at the same window. Once you "
            "have finished and seen the others' grades, yours are locked."
        )
        link_to("adjudicate", "Next, when all have finished: adjudicate", study=study_id)
