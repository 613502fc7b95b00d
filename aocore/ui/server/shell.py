"""What surrounds every page: navigation, who is working, and the one place errors are shown."""

from string import Template
from typing import Any

import streamlit as st

from aocore.errors import AocoreError
from aocore.services.jobs.workers import log_failure
from aocore.store.site import SIMULATED, get_setting
from aocore.ui.common.navigation import Page, pages_for, steps_by_section
from aocore.ui.common.session import ASSETS_DIR, current_actor
from aocore.ui.common.text import escape

_STYLE = """<style>
[data-testid=stMainBlockContainer] { padding-inline: 2.5rem }
[data-testid=stSidebarHeader] { margin-bottom: 0 }
[data-testid=stSidebarUserContent] { padding-block: 0.5rem }
[data-testid=stHeader] { background: none; pointer-events: none }
[data-testid=stHeader] button { pointer-events: auto }
[data-testid=stElementContainer]:has(.banner) { position: absolute }
.st-key-steps { border-bottom: 1px solid #E3E5E8; padding-bottom: 5px }
.st-key-patients [data-testid=stCaptionContainer] { padding-left: 0.5rem }
.st-key-patients .stHorizontalBlock { border-bottom: 1px solid #E3E5E8; padding: 0.3rem 0 }
.st-key-steps a { border-radius: 0; background: none; margin: 0; padding-block: 0.2rem }
.banner {
    position: fixed; top: 0; left: 50%; transform: translateX(-50%); z-index: 999999;
    padding: 0 1rem; border-radius: 0 0 6px 6px; background: #E69F00; color: #000; font-size: 13px;
}
</style>"""
# Streamlit marks only the page itself, which is hidden unless it is its section's first.
_CURRENT_STYLE = Template("""<style>
[data-testid=stSidebarNavLink][href$$="/$section"] { background: rgb(151 166 195 / 25%) }
[data-testid=stSidebarNavLink][href$$="/$section"] p { font-weight: 600; color: #31333F }
.st-key-steps a[href$$="$step"] { box-shadow: 0 2px #0072B2 }
</style>""")
_SIMULATED_BANNER = "<div class=banner>Simulated data: no image or subject here is real</div>"


def main() -> None:
    st.set_page_config(page_icon=ASSETS_DIR / "icon.svg", layout="wide", initial_sidebar_state=200)
    actor = current_actor()
    if st.session_state.setdefault("whose", (actor.name, actor.role)) != (actor.name, actor.role):
        st.session_state.clear()  # A tab that reconnects may now be someone else's.
    with actor.store.read() as db:
        is_simulated = get_setting(db, SIMULATED)
    sections = steps_by_section(actor)
    chosen, page = _navigation(pages_for(actor), sections)
    st.set_page_config(page_title=page.title)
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
    _show_steps(sections[page.section], page)
    chosen.run()


def _navigation(pages: list[Page], sections: dict[str, list[Page]]) -> tuple[Any, Page]:
    """Fill the sidebar. Return what Streamlit is to run, and the page that it stands for."""
    entries = [
        st.Page(page.path, title=page.section, url_path=page.url_path)
        if page == sections[page.section][0]
        else st.Page(page.path, title=page.title, url_path=page.url_path, visibility="hidden")
        for page in pages
    ]
    # As the default, the first page would lose its own address, so a hidden page leads to it.
    home = st.Page(
        lambda: st.switch_page(pages[0].path), title="aocore", default=True, visibility="hidden"
    )
    chosen = st.navigation([*entries, home], expanded=True)
    return chosen, next((page for page in pages if page.url_path == chosen.url_path), pages[0])


def _show_steps(steps: list[Page], current: Page) -> None:
    st.html(_CURRENT_STYLE.substitute(section=steps[0].url_path, step=current.url_path))
    if len(steps) > 1:
        with st.container(horizontal=True, key="steps", gap="xsmall"):
            for step in steps:
                st.page_link(step.path, label=step.title)


def show_error(error: Exception) -> bool:
    """Stand in for Streamlit's traceback, in pages, fragments and callbacks alike."""
    if isinstance(error, AocoreError):
        st.error(escape(error))
    else:
        log_failure(error)
        st.error("Something unforeseen went wrong. The server's log says where.")
    # An error in a button's callback leaves nothing else on the page. Any click draws it again.
    st.button("Show the page again", key=f"after error {id(error)}")
    return True
