"""The Visit page's control for signing a visit off and reopening it."""

import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.cohort import sign_off as service
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors


def sign_off_control(actor: Actor, visit_id: int) -> bool:
    """Show one small button that signs the visit off or reopens it. Return whether it is signed."""
    sign_off = service.sign_off_of(actor, visit_id)
    may_change = actor.can(Permission.EDIT_VISIT)
    # Each state has keys of its own, so that a double click cannot land on the opposite action.
    if sign_off is None:
        with st.popover("Sign off", disabled=not may_change, key=f"open visit {visit_id}"):
            _offer_signing_off(actor, visit_id)
    else:
        with st.popover("Signed off", type="primary", key=f"signed visit {visit_id}"):
            st.markdown(escape(service.describe_sign_off(sign_off)))
            if may_change:
                _offer_reopening(actor, visit_id)
    return sign_off is not None


def _offer_signing_off(actor: Actor, visit_id: int) -> None:
    if obstacle := service.obstacle_to_signing_off(actor, visit_id):
        st.info(escape(obstacle))
        return
    st.markdown(
        "Freeze this visit's results under your name. They then stay as they are through "
        "upgrades and model switches, until someone reopens the visit."
    )
    if st.button("Sign off this visit", type="primary", key=f"sign off {visit_id}"):
        with showing_errors():
            service.sign_off_visit(actor, visit_id)
            st.rerun()


def _offer_reopening(actor: Actor, visit_id: int) -> None:
    reason = st.radio(
        "Reason for reopening",
        service.REASONS_TO_REOPEN,
        index=None,
        format_func=str.capitalize,
        key=f"reason to reopen {visit_id}",
    )
    st.caption("Reopening is audited. The visit is analysed again, so its numbers may change.")
    if st.button("Reopen this visit", disabled=reason is None, key=f"reopen {visit_id}"):
        with showing_errors():
            service.reopen_visit(actor, visit_id, str(reason))
            st.rerun()
