"""Who viewed an identity, changed, graded, exported or erased what."""

from typing import Any

import streamlit as st

from aocore.services.auth.audit import audit_csv, audit_entries
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import download

SHOWN = 1000
COLUMNS: dict[str, Any] = {
    "at": st.column_config.DatetimeColumn("When (UTC)", format="YYYY-MM-DD HH:mm:ss"),
    "actor": "Who",
    "role": "Role",
    "action": "Did what",
    "about": st.column_config.TextColumn("To what", width="large"),
}

actor = current_actor()
st.title("Audit trail")
words, day, saving = st.columns([3, 1, 1], vertical_alignment="bottom")
search = words.text_input("Search", placeholder="A person, an action, a study code or a visit")
since = day.date_input("Since", None, format="YYYY-MM-DD")
with saving:
    download("Download", lambda: audit_csv(actor, search, since), "audit.csv", width="stretch")
entries = audit_entries(actor, search, since, SHOWN)
if entries.empty:
    st.info("No entry matches." if search or since else "Nothing has been recorded yet.")
else:
    st.dataframe(
        entries,
        column_config=COLUMNS,
        hide_index=True,
        height=520 if len(entries) > 14 else "content",
    )
    if len(entries) == SHOWN:
        st.caption(f"The newest {SHOWN:,} are shown. Search, or download them all.")
