"""The administrator's list of folders that pages may read."""

from collections.abc import Callable
from pathlib import Path

import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.intake.folders import allow_folder, allowed_folders, disallow_folder
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors


def edit_allowed_folders(actor: Actor, on_allowed: Callable[[Path], None] = lambda _: None) -> None:
    if not actor.can(Permission.CONFIGURE):
        st.caption("An administrator chooses which folders may be read.")
        return
    for folder in allowed_folders(actor):
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(escape(folder), width="stretch")
            st.button("Remove", f"remove {folder}", on_click=disallow_folder, args=(actor, folder))
    with st.form("allow a folder", clear_on_submit=True, border=False):
        typed = st.text_input("Folder to allow", placeholder=r"Its full path, like D:\rtx1\Export")
        if st.form_submit_button("Allow"):
            with showing_errors():
                on_allowed(allow_folder(actor, typed))
                st.rerun()
