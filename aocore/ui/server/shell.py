"""What surrounds every page: navigation, who is working, and the one place errors are shown."""

from typing import Any

import streamlit as st

from aocore.errors import AocoreError
from aocore.services.jobs.workers import log_failure
from aocore.store.site import SIMULATED, get_setting
from aocore.ui.common.navigation import Page, pages_for
from aocore.ui.common.session import ASSETS_DIR, current_actor
from aocore.ui.common.text import escape

_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding-inline: 2.5rem }
[data-testid=stSidebarNavLink] span { line-height: 1.6 }
[data-testid=stSidebarHeader] { margin-bottom: 0 }
[data-testid=stSidebarUserContent] { padding-block: 0.5rem }
[data-testid=stHeader] { background: none; pointer-events: none }
[data-testid=stHeader] button { pointer-events: auto }
[data-testid=stElementContainer]:has(.banner) { position: absolute }
.banner {
    position: fixed; top: 0; left: 50%; transform: translateX(-50%); z-index: 999999;
    padding: 0 1rem; border-radius: 0 0 6px 6px; background: #E69F00; color: #000; font-size: 13px;
}
</style>"""
_SIMULATED_BANNER = "<div class=banner>Simulated data: no image or subject here is real</div>"


def main() -> None:
    st.set_page_config(page_icon=ASSETS_DIR / "icon.svg", layout="wide", initial_sidebar_state=200)
    actor = current_actor()
    if st.session_state.setdefault("whose", (actor.name, actor.role)) != (actor.name, actor.role):
        st.session_state.clear()  # A tab that reconnects may now be someone else's.
    with actor.store.read() as db:
        is_simulated = get_setting(db, SIMULATED)
    chosen = _navigation(pages_for(actor), home="visit" if is_simulated else "analyse")
    st.logo(ASSETS_DIR / "logo.svg")
    st.html(_STYLE)
    with st.sidebar:
        label = "Change" if actor.login is None else "Sign out"
        st.caption(
            f'{escape(actor.name)} · <a href="/login" target="_self">{label}</a>',
            unsafe_allow_html=True,
        )
        st.components.v2.component("presence", js=(ASSETS_DIR / "presence.js").read_text())()
    if is_simulated:
        st.html(_SIMULATED_BANNER)
    chosen.run()


def _navigation(pages: list[Page], home: str) -> Any:
    sections: dict[str, list[Any]] = {}
    for page in pages:
        entry = st.Page(page.path, title=page.title, url_path=page.url_path)
        sections.setdefault(page.section, []).append(entry)
    first = next((page for page in pages if page.name == home), pages[0])
    # As the default, that page would lose its own address, so a hidden page leads to it.
    sections[first.section].append(
        st.Page(
            lambda: st.switch_page(first.path), title="aocore", default=True, visibility="hidden"
        )
    )
    return st.navigation(sections, expanded=True)


def show_error(error: Exception) -> bool:
    """Stand in for Streamlit's traceback, in pages, fragments and callbacks alike."""
    if isinstance(error, AocoreError):
        st.error(escape(error))
    else:
        log_failure(error)
        st.error("Something unforeseen went wrong. Reload the page; the server's log says where.")
    return True
