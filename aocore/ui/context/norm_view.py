"""Choosing the normal values that a site's eyes are judged against."""

import streamlit as st

from aocore.errors import InputError
from aocore.services.auth.access import Actor, Permission
from aocore.services.context import norms
from aocore.services.context.norms import NormKind
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors
from aocore.visit.norms import FEWEST_SUBJECTS

_LABELS = {
    NormKind.PUBLISHED: "Published rtx1 values",
    NormKind.SITE: "This site's healthy subjects",
    NormKind.IMPORTED: "A table of your own",
}
_NOTES = "notes on the norm table"
_SAVE = "Use these for the whole site"
_TABLE_HELP = (
    "Columns: eccentricity_deg, then mean_per_mm2 and sd_per_mm2 (or the same per deg2). "
    "Optional: meridian and subjects."
)


def show_norm_choice(actor: Actor) -> None:
    """Name the norm in use, and let an administrator change it for the whole site."""
    st.markdown(f"**Normal values:** {escape(norms.norm_for(actor, None).source)}")
    st.caption(
        "A z-score is the number of standard deviations from the healthy mean. About 1 healthy "
        "measurement in 20 lies beyond 2."
    )
    if notes := st.session_state.pop(_NOTES, None):
        st.info(escape(" ".join(notes)))
    if not actor.can(Permission.CONFIGURE):
        st.caption("An administrator can choose other normal values.")
        return
    in_use, healthy_groups = norms.norm_choice(actor)
    kind = st.radio(
        "Judge every eye against",
        list(NormKind),
        list(NormKind).index(in_use),
        _LABELS.__getitem__,
        horizontal=True,
    )
    if kind is in_use is NormKind.PUBLISHED:
        return
    with st.form("norm", border=False), showing_errors():
        if kind is NormKind.SITE:
            _choose_groups(actor, healthy_groups)
        elif kind is NormKind.IMPORTED:
            _choose_table(actor)
        elif st.form_submit_button(_SAVE):
            norms.use_published_norm(actor)
            st.rerun()


def _choose_groups(actor: Actor, healthy_groups: list[str]) -> None:
    offered = norms.list_groups(actor)
    groups = st.multiselect(
        "Groups whose eyes are healthy",
        offered,
        [group for group in healthy_groups if group in offered],
        help=f"A place on the retina gets a norm once {FEWEST_SUBJECTS} subjects have a density "
        "there. The subject being judged is left out.",
        select_all=False,
    )
    if st.form_submit_button(_SAVE):
        norms.use_site_norm(actor, groups)
        st.rerun()


def _choose_table(actor: Actor) -> None:
    table = st.file_uploader("Table of normal values")
    st.caption(escape(_TABLE_HELP))
    source = st.text_input("Source, as reports will cite it", max_chars=norms.LONGEST_SOURCE)
    if st.form_submit_button(_SAVE):
        if table is None:
            raise InputError("Choose the table first.")
        st.session_state[_NOTES] = norms.use_imported_norm(actor, table.getvalue(), source)
        st.rerun()
