"""The Check page's inputs: the folder to watch, a dropped file, and the settings."""

from pathlib import Path, PurePath

import streamlit as st

from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.images import IMAGE_SUFFIXES
from aocore.io.watching import LARGEST_SHOT_MB
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG
from aocore.services.auth.access import Actor
from aocore.services.check.checked_shots import (
    check_settings,
    check_shot,
    is_whole_export,
    set_criteria,
    watch_folder,
)
from aocore.services.intake.folders import allowed_folders
from aocore.ui.common.widgets import showing_errors
from aocore.ui.intake.folder_settings import edit_allowed_folders
from aocore.visit.protocol import FURTHEST_LOCUS_DEG


def choose_folder(actor: Actor) -> None:
    folders = [str(folder) for folder in allowed_folders(actor)]
    current = check_settings(actor).folder
    st.session_state["watched folder"] = current if current in folders else None

    def watch() -> None:
        chosen = st.session_state["watched folder"]
        watch_folder(actor, chosen and Path(chosen))

    st.selectbox(
        "Folder to watch",
        folders,
        index=None,
        placeholder="Choose the folder to watch" if folders else "Allow a folder under Settings",
        key="watched folder",
        on_change=watch,
        label_visibility="collapsed",
    )


def edit_settings(actor: Actor) -> None:
    settings = check_settings(actor)
    with st.form("criteria", border=False):
        percent = st.slider(
            "Keep a shot when this much of it is usable",
            *(10, 95, round(100 * settings.keep_share), 5),
            format="%d%%",
            help="Of the area that could show cones. At 50%, a locus in the shot is as likely to "
            "be measurable as not.",
        )
        protocol_deg = st.slider(
            "Loci to cover, in degrees from the fovea",
            *(int(UNRESOLVED_RADIUS_DEG), FURTHEST_LOCUS_DEG),
            (settings.nearest_deg, settings.furthest_deg),
        )
        if st.form_submit_button("Save"):
            set_criteria(actor, percent / 100, protocol_deg)
            st.rerun()
    st.markdown("**Folders that may be watched**")
    edit_allowed_folders(actor, on_allowed=lambda folder: watch_folder(actor, folder))


def take_dropped_file(actor: Actor) -> None:
    """Check a dropped file, then empty the drop zone, which would show the patient's name."""
    drops = st.session_state.setdefault("shots dropped", 0)
    dropped = st.file_uploader(
        "Drop a file to check it",
        IMAGE_SUFFIXES,
        key=f"drop {drops}",
        max_upload_size=LARGEST_SHOT_MB,
    )
    if dropped is None:
        return
    with showing_errors():
        data, name, um_per_px = dropped.getvalue(), PurePath(dropped.name), None
        if not is_whole_export(data, name):
            um_per_px = st.number_input(
                "This is not a whole rtx1 export, so give its scale (µm per pixel)",
                *UM_PER_PX_RANGE,
                value=None,
                format="%.4f",
                placeholder="An rtx1 export has about 0.77",
            )
            if um_per_px is None:
                return
        with st.spinner("Checking…"):
            check_shot(actor, data, name, um_per_px=um_per_px)
        st.session_state["shots dropped"] += 1
        st.rerun()
