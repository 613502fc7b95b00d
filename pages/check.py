"""Check: keep or retake, while the patient is still seated."""

import streamlit as st

from aocore.services.auth.accounts import keep_signed_in
from aocore.services.check.checked_shots import SHOWN_FOR, latest_shot, sitting_of
from aocore.services.check.watcher import watch_status
from aocore.services.intake.folders import allowed_folders
from aocore.store.tables import utc_now
from aocore.ui.check import check_view as view
from aocore.ui.check.check_controls import choose_folder, edit_settings, take_dropped_file
from aocore.ui.common.session import current_actor

POLL_S = 0.2

actor = current_actor()
latest = latest_shot(actor)
sitting = sitting_of(actor, latest[0]) if latest else None


@st.fragment(run_every=POLL_S)
def banner() -> None:
    status = watch_status(actor)
    if latest_shot(actor) != latest:
        keep_signed_in(actor)
        st.rerun()
    if not status.is_present:
        view.show_banner(
            "FOLDER NOT FOUND",
            "New shots are not being checked",
            "Check the network or the disk. Watching resumes by itself when the folder returns.",
        )
    elif status.is_checking:
        view.show_banner("Checking…", "A new shot has arrived")
    elif status.failure and status.failure[0] > (latest[1] if latest else utc_now() - SHOWN_FOR):
        view.show_banner("NOT CHECKED", "The last file could not be used", status.failure[1])
    elif sitting:
        view.show_verdict(sitting)
    elif status.folder:
        view.show_banner("Ready", "Take a shot", "Its verdict shows here, and the shot is stored.")
    else:
        where = "above" if allowed_folders(actor) else "under Settings"
        view.show_banner(
            "Not watching", f"Choose the camera's folder {where}", "Or drop a file below."
        )


with st.container(horizontal=True, vertical_alignment="center"):
    st.title("Check", width="content", anchor=False)
    choose_folder(actor)
    with st.popover("Settings"):
        edit_settings(actor)
banner()

if sitting is None:
    take_dropped_file(actor)
else:
    picture, coverage, side = st.columns([4, 4, 3], gap="medium")
    with side:
        view.show_repeats(sitting)
        take_dropped_file(actor)
    with coverage:
        view.show_coverage(actor, sitting)
    with picture:
        view.show_quality_map(actor, sitting.latest)
