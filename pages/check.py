"""Check: keep or retake, while the patient is still seated."""

import streamlit as st

from aocore.services.auth.accounts import keep_signed_in
from aocore.services.check.sittings import LatestShot, latest_shot, sitting_of
from aocore.services.check.watcher import WatchStatus, await_change, watch_status
from aocore.ui.check import check_view as view
from aocore.ui.check.banner import choose_banner, show_banner
from aocore.ui.check.check_controls import DROPPED, choose_folder, edit_settings, take_dropped_file
from aocore.ui.common.session import current_actor

POLL_S = 0.2
# While a shot is checked the banner waits for it, and does not take time from it by polling.
LONGEST_WAIT_S = 1.5

actor = current_actor()
drawn, latest = watch_status(actor), latest_shot(actor)
sitting = sitting_of(actor, latest.image_id) if latest else None
st.session_state["whole page is running"] = True


def draw(status: WatchStatus, now: LatestShot | None) -> None:
    shown = sitting if now == latest else now and sitting_of(actor, now.image_id)
    was_dropped = now is not None and now.image_id == st.session_state.get(DROPPED)
    show_banner(choose_banner(status, shown, was_dropped))


@st.fragment(run_every=POLL_S)
def banner() -> None:
    status, now = watch_status(actor), latest_shot(actor)
    # Waiting, or starting again, would keep the rest of the page from being drawn.
    runs_alone = not st.session_state.pop("whole page is running", False)
    with st.empty():
        draw(status, now)
        if status.is_checking and runs_alone:
            status, now = await_change(actor, status, LONGEST_WAIT_S), latest_shot(actor)
            draw(status, now)
    has_news = now != latest or status.files_done != drawn.files_done
    if has_news:
        keep_signed_in(actor)
    is_busy = status.is_checking or status.is_storing
    if runs_alone and not is_busy and (has_news or status.folder != drawn.folder):
        st.rerun()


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
        view.show_repeats(actor, sitting)
        take_dropped_file(actor)
    with coverage:
        view.show_coverage(actor, sitting)
    with picture:
        view.show_quality_map(actor, sitting.latest)
