"""The administrator's list of folders that pages may read."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import streamlit as st

from aocore.services.auth.access import Actor, Permission
from aocore.services.intake.folders import allow_folder, allowed_folders, disallow_folder
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors


def edit_allowed_folders(actor: Actor, on_allowed: Callable[[Path], None] = lambda _: None) -> None:
    if not actor.can(Permission.CONFIGURE):
        st.caption("An administrator chooses which folders may be read.")
        return
    folders = allowed_folders(actor)
    for folder in folders:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown(escape(folder), width="stretch")
            confirm_button(
                "Remove",
                f"Stop allowing {folder}? If it is the camera's, new shots will not be checked.",
                partial(disallow_folder, actor, folder),
                key=f"remove {folder}",
            )
    # A new key empties the field. Emptied on submitting, a double click would send it blank.
    with st.form(f"allow folder {len(folders) + 1}", border=False):
        typed = st.text_input("Folder to allow", placeholder=r"Its full path, like D:\rtx1\Export")
        if st.form_submit_button("Allow"):
            with showing_errors():
                on_allowed(allow_folder(actor, typed))
                st.rerun()
