"""When the last good backup was made, and the schedule on which the server makes them."""

import datetime as dt
from functools import partial

import streamlit as st

from aocore.services.upkeep import backups
from aocore.ui.common.confirmation import confirm_button, show_done
from aocore.ui.common.session import current_actor
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import job_progress, showing_errors

DEFAULT_HOUR = 19
DEFAULT_DAYS_KEPT = 7

actor = current_actor()
st.title("Backups")
show_done()
state = backups.backup_state(actor)
schedule, last = state.schedule, state.last_good

if last is None:
    st.warning("There is no good backup yet. If this computer's disk fails, everything is lost.")
else:
    made_at = last.made_at.astimezone()
    days = (dt.date.today() - made_at.date()).days
    ago = {0: "today", 1: "yesterday"}.get(days, f"{days} days ago")
    is_within_reach = last.is_within_reach()
    say = st.success if is_within_reach and not state.is_overdue else st.warning
    say(f"**The last good backup was made {ago}**, on {made_at:%Y-%m-%d at %H:%M}.")
    st.caption(f"It was read back whole, and holds every original image: {escape(last.folder)}")
    if not is_within_reach:
        st.warning("That backup cannot be found now. Its disk is away, or it has been deleted.")
if state.failure:
    st.error(escape(state.failure))
if state.erasure_is_unfinished:
    st.warning(
        "An erasure is not finished: a backup is running, another program holds a file in the "
        "data folder, or the disk is full. aocore keeps trying."
    )
if state.job_id:
    job_progress(actor, job_id=state.job_id)
elif schedule:
    st.button("Back up now", on_click=backups.back_up_now, args=[actor])

with st.form("schedule", enter_to_submit=False):
    st.subheader("Every day")
    where, when, how_long = st.columns([3, 1, 1])
    folder = where.text_input(
        "Folder",
        str(schedule.folder) if schedule else "",
        placeholder="On another disk of the computer that runs aocore",
        autocomplete="off",
    )
    hour = when.selectbox(
        "At", range(24), schedule.hour if schedule else DEFAULT_HOUR, "{:02d}:00".format
    )
    days_kept = how_long.number_input(
        "Days kept",
        1,
        backups.MOST_DAYS_KEPT,
        schedule.days_kept if schedule else DEFAULT_DAYS_KEPT,
    )
    st.caption(
        "If aocore is not running at that hour, it backs up when it next starts. After each good "
        "backup it deletes its own older ones, and keeps one for each of these days. "
        "A backup holds patients' names, so choose an encrypted disk."
    )
    if st.form_submit_button("Save" if schedule else "Start daily backups", type="primary"):
        with showing_errors():
            backups.schedule_backups(actor, folder, hour, days_kept)
            st.session_state.done = f"aocore backs up every day at {hour:02d}:00."
            st.rerun()
if schedule:
    confirm_button(
        "Stop daily backups",
        f"Stop the daily backups to {schedule.folder}? Those that exist stay.",
        partial(backups.stop_backups, actor),
        key="stop backups",
        done="Daily backups are stopped.",
    )

st.caption(f"The data folder is {escape(actor.store.folder)}")
if state.earlier_copies:
    names = ", ".join(str(path.relative_to(actor.store.folder)) for path in state.earlier_copies)
    st.caption(f"It holds earlier copies, which the next erasure deletes: {escape(names)}")
st.caption("To recover, stop aocore and run `aocore backup recover` with a backup's folder.")
