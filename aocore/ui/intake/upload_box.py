"""The Analyse page's drop zone, with the scale for files that need one."""

from collections.abc import Mapping
from dataclasses import replace

import streamlit as st

from aocore.errors import AocoreError
from aocore.geometry import UM_PER_PX_RANGE
from aocore.io.cells import typed_number
from aocore.io.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from aocore.io.names import public_stem
from aocore.services.auth.access import Actor
from aocore.services.intake import uploads
from aocore.ui.common.text import escape


def upload_box(actor: Actor) -> Mapping[int, uploads.Upload]:
    """Show the page's top row and any refused files. Return this browser's uploads by image id."""
    state = st.session_state
    uploaded: dict[int, uploads.Upload] = state.setdefault("uploads", {})
    refused: list = state.setdefault("refused files", [])

    def take_files() -> None:
        """Store the new files, and try those refused before, which may have lacked only a scale."""
        files = [*(file for file, _ in refused), *state.get(f"files {state.batch}", [])]
        refused.clear()
        state.batch += 1  # A new key empties the uploader, so a later scale cannot touch these.
        taken: list[uploads.Upload] = []
        progress = st.empty()
        for done, file in enumerate(files):
            progress.progress(done / len(files), f"Reading file {done + 1} of {len(files)}")
            try:
                um_per_px = typed_number(state.scale, "The scale", UM_PER_PX_RANGE)
                data = file.getvalue()
                taken.append(uploads.upload(actor, data, file.name, um_per_px, live=not taken))
            except AocoreError as error:
                refused.append((file, str(error)))
        progress.empty()
        uploaded.update({upload.image_id: upload for upload in taken})
        if taken:
            st.query_params["image"] = str(taken[0].image_id)
            state.scale = ""  # It was for these files, and the next may be of another eye.

    title, drop, scale, sample = st.columns([0.75, 2.4, 1.2, 1.2], vertical_alignment="bottom")
    title.title("Analyse", anchor=False)
    drop.file_uploader(
        "Images",
        list(IMAGE_SUFFIXES + VIDEO_SUFFIXES),
        accept_multiple_files=True,
        key=f"files {state.setdefault('batch', 0)}",
        on_change=take_files,
        label_visibility="collapsed",
    )
    # Text, since a browser's number field reads 0,775 as 775.
    scale.text_input(
        "Scale (µm per pixel)",
        key="scale",
        on_change=take_files,
        placeholder="rtx1: not needed",
        autocomplete="off",
        help="For the files that you drop next, or that were refused. An export with the camera's "
        "own file name needs none, and neither does a TIFF that is calibrated in ImageJ.",
    )
    if sample.button("Try a simulated sample", width="stretch"):
        with st.spinner("Simulating a retina"):
            st.query_params["image"] = str(uploads.add_sample(actor))
    for file, reason in refused:
        st.error(f"**{escape(public_stem(file.name))}**: {escape(reason)}")
    if refused:
        st.button("Dismiss these files", on_click=refused.clear)
    return uploaded


def forget_notes(image_id: int) -> None:
    """Drop what was said of an upload's scale, once a person has set it."""
    uploaded = st.session_state["uploads"]
    if image_id in uploaded:
        uploaded[image_id] = replace(uploaded[image_id], notes=())
