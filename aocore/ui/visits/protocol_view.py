"""Choosing the site's protocol, and saving an eye's regions as a new one."""

from functools import partial

import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.visits import protocol_changes
from aocore.services.visits.eyes import Eye
from aocore.services.visits.protocols import chosen_protocol, list_protocols
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors
from aocore.visit.protocol import PlaceUnit
from aocore.visit.regions import RegionKind
from aocore.visit.shapes import LONGEST_NAME
from aocore.wording import counted


def choose_protocol(actor: Actor) -> None:
    """Say which protocol every eye is measured with, and let an administrator change it."""
    protocols, chosen = list_protocols(actor), chosen_protocol(actor)
    st.markdown(f"Every eye is measured with the protocol **{escape(chosen.name)}**.")
    others = [name for name in protocols if name != chosen.name]
    if others and not actor.can(Permission.CONFIGURE):
        st.caption(f"An administrator can switch to: {escape(', '.join(others))}.")
    elif others:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.selectbox("Another protocol", others, width=320)
            regions = counted(len(protocols[name].regions), "region")
            confirm_button(
                "Use it for every eye",
                f'Measure every visit that is not signed off with "{name}" ({regions}), in place '
                f'of "{chosen.name}"? Check will follow it too.',
                partial(protocol_changes.use_protocol, actor, name),
                key="use protocol",
            )
            if not protocols[name].is_built_in:
                confirm_button(
                    "Delete it",
                    f'Delete the protocol "{name}"?',
                    partial(protocol_changes.delete_protocol, actor, name),
                    key="delete protocol",
                )


def offer_saving(actor: Actor, eye: Eye, visit_id: int) -> None:
    regions = [r for r in eye.regions_in(visit_id) if r.kind is not RegionKind.OUTLINE]
    drawn = [region.name for region in regions if region.kind is RegionKind.DRAWN]
    if not drawn:
        st.caption("To make a protocol of your own, draw its regions on the montage first.")
        return
    with st.form(f"protocol from {visit_id} {len(drawn)}", border=False):
        chosen = st.multiselect("Regions for a new protocol", [r.name for r in regions], drawn)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            name = st.text_input("Its name", max_chars=LONGEST_NAME, width=320)
            unit = st.radio("Keep their place and size in", list(PlaceUnit), horizontal=True)
            is_saved = st.form_submit_button("Save the protocol")
    if is_saved:
        with showing_errors():
            protocol_changes.save_protocol(actor, visit_id, name, chosen, PlaceUnit(str(unit)))
            st.rerun()
