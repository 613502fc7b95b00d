"""What surrounds every page: navigation, who is working, and the one place errors are shown."""

import streamlit as st

from aocore.errors import AocoreError
from aocore.services.workers import log_failure
from aocore.store.site import SIMULATED, get_setting
from aocore.ui.navigation import pages_for
from aocore.ui.session import ASSETS_DIR, current_actor
from aocore.ui.text import escape

_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding-inline: 2.5rem }
[data-testid=stSidebarNavLink] span { line-height: 1.6 }
[data-testid=stSidebarHeader] { margin-bottom: 0 }
[data-testid=stSidebarUserContent] { padding-block: 0.5rem }
[data-testid=stHeader] { background: none; pointer-events: none }
[data-testid=stHeader] button { pointer-events: auto }
</style>"""


def main() -> None:
    st.set_page_config(page_icon=ASSETS_DIR / "icon.svg", layout="wide", initial_sidebar_state=200)
    actor = current_actor()
    sections: dict[str, list] = {}
    for page in pages_for(actor):
        entry = st.Page(page.path, title=page.title, url_path=page.url_path)
        sections.setdefault(page.section, []).append(entry)
    # As the default, the first page would lose its own address, so a hidden page leads to it.
    first = pages_for(actor)[0]
    home = st.Page(
        lambda: st.switch_page(first.path), title="aocore", default=True, visibility="hidden"
    )
    sections[first.section].append(home)
    chosen = st.navigation(sections, expanded=True)
    st.logo(ASSETS_DIR / "logo.svg")
    st.html(_STYLE)
    with st.sidebar:
        label = "Change" if actor.login is None else "Sign out"
        st.caption(
            f'{escape(actor.name)} · <a href="/login" target="_self">{label}</a>',
            unsafe_allow_html=True,
        )
        st.components.v2.component("presence", js=(ASSETS_DIR / "presence.js").read_text())()
    with actor.store.read() as db:
        if get_setting(db, SIMULATED):
            st.badge("Simulated data: no image or subject in this store is real", color="orange")

    chosen.run()


def show_error(error: Exception) -> bool:
    """Stand in for Streamlit's traceback, in pages, fragments and callbacks alike."""
    if isinstance(error, AocoreError):
        st.error(escape(error))
    else:
        log_failure(error)
        st.error("Something unforeseen went wrong. Reload the page; the server's log says where.")
    return True
