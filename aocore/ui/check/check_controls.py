"""The Check page's inputs: the folder to watch, a dropped file, and the settings."""

from pathlib import Path, PurePath

import streamlit as st

from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.cells import typed_number
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.scales import GivenScale, UnknownScaleError
from aocore.io.watching import LARGEST_SHOT_MB
from aocore.services.auth.access import Actor
from aocore.services.check.checked_shots import check_shot
from aocore.services.check.settings import (
    check_settings,
    folder_to_watch,
    set_criteria,
    watch_folder,
)
from aocore.services.intake.folders import allowed_folders
from aocore.services.visits.protocols import chosen_protocol
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors
from aocore.ui.intake.folder_settings import edit_allowed_folders
from aocore.ui.visits.protocol_view import choose_protocol
from aocore.visit.protocol import FURTHEST_LOCUS_DEG

DROPPED = "image last dropped"
_NOTES = "notes on the dropped file"


def choose_folder(actor: Actor) -> None:
    folders = [str(folder) for folder in allowed_folders(actor)]
    watched = folder_to_watch(actor)
    # With one key, a browser that lags behind would send its old choice, and so end the watch.
    key = f"watched folder {watched}"
    st.session_state[key] = watched and str(watched)

    def watch() -> None:
        chosen = st.session_state[key]
        watch_folder(actor, chosen and Path(chosen))

    st.selectbox(
        "Folder to watch",
        folders,
        index=None,
        placeholder="Choose the folder to watch" if folders else "Allow a folder under Settings",
        key=key,
        on_change=watch,
        label_visibility="collapsed",
    )


def edit_settings(actor: Actor) -> None:
    settings = check_settings(actor)
    choose_protocol(actor)
    with st.form("criteria", border=False):
        percent = st.slider(
            "Keep a shot when this much of it is usable",
            *(10, 95, round(100 * settings.keep_share), 5),
            format="%d%%",
            help="Of the area that could show cones. At 50%, a place in the shot is as likely to "
            "be measurable as not.",
        )
        protocol, protocol_deg = (
            chosen_protocol(actor),
            (settings.nearest_deg, settings.furthest_deg),
        )
        if protocol.is_built_in:
            protocol_deg = st.slider(
                "Places to cover, in degrees from the fovea", 0, FURTHEST_LOCUS_DEG, protocol_deg
            )
        if st.form_submit_button("Save"):
            set_criteria(actor, percent / 100, protocol_deg)
            st.rerun()

    def watch_unless_watching(folder: Path) -> None:
        """Allowing a folder, say for an import, must not take the watch off the camera."""
        if folder_to_watch(actor) is None:
            watch_folder(actor, folder)

    st.markdown("**Folders that may be watched**")
    edit_allowed_folders(actor, on_allowed=watch_unless_watching)


def take_dropped_file(actor: Actor) -> None:
    """Check a dropped file, then empty the drop zone, which would show the patient's name."""
    drops = st.session_state.setdefault("shots dropped", 0)
    dropped = st.file_uploader(
        "Drop a file to check it",
        IMAGE_SUFFIXES + VIDEO_SUFFIXES,
        key=f"drop {drops}",
        max_upload_size=LARGEST_SHOT_MB,
    )
    for note in st.session_state.pop(_NOTES, ()):
        st.caption(escape(note))
    if dropped is None:
        return
    with showing_errors():
        file = _read_asking_for_scale(dropped.getvalue(), dropped.name, f"scale {drops}")
        if file is None:
            return
        with st.spinner("Checking…"):
            st.session_state[DROPPED] = check_shot(actor, file, PurePath(dropped.name))
        st.session_state[_NOTES] = file.notes
        st.session_state["shots dropped"] += 1
        st.rerun()


def _read_asking_for_scale(data: bytes, name: str, key: str) -> ImageFile | None:
    try:
        return read_image_file(data, name)
    except UnknownScaleError:
        typed = st.text_input(
            "This is not a whole rtx1 export, so give its scale (µm per pixel)",
            key=key,
            placeholder="An rtx1 export has about 0.77",
        )
    um_per_px = typed_number(typed, "The scale", UM_PER_PX_RANGE)
    return None if um_per_px is None else read_image_file(data, name, GivenScale(um_per_px))
