"""Asking before an action that cannot be undone, and carrying it out once.

A page runs again after every click, and by then its widgets may stand for another record. So the
question and the action are fixed together when the question is asked, and can be used only once.
"""

import secrets
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import streamlit as st

from aocore.errors import AocoreError
from aocore.ui.common.text import escape

_ASKED = "confirmation asked"
_DONE = "done"


@dataclass
class Confirmation:
    """One question, with the action that a yes carries out."""

    key: str
    question: str
    action: Callable[[], object]
    done: str | Callable[[Any], str] = ""
    type_to_confirm: str = ""
    then: Callable[[], None] | None = None
    token: str = field(default_factory=secrets.token_hex)
    is_used: bool = False
    result: object = None
    error: Exception | None = None
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def carry_out(self) -> None:
        """Run the action, unless an earlier click has. A second click waits for the first."""
        with self._lock:
            if self.is_used:
                return
            self.is_used = True
            try:
                self.result = self.action()
            except Exception as error:
                self.error = error


def confirm_button(
    label: str,
    question: str,
    action: Callable[[], object],
    *,
    key: str,
    done: str | Callable[[Any], str] = "",
    type_to_confirm: str = "",
    then: Callable[[], None] | None = None,
    **button_options: Any,
) -> None:
    """Show a button that asks `question` in a dialog, and on a yes runs `action` once.

    `question` is plain text that names the record. `action` is a service call with that record's
    id bound to it, as by `functools.partial`; it must not use Streamlit. After it succeeds, `then`
    may change the session or the address, and `show_done` shows `done` on the next run. `done` may
    be a function of what the action returned. This cannot stand inside a form or another dialog.
    """
    offered = Confirmation(key, question, action, done, type_to_confirm, then)
    # The callback keeps what this run drew. The button of a later record is another button.
    st.button(
        label,
        key=f"ask {key} {question}",
        on_click=st.session_state.update,
        args=[{_ASKED: offered}],
        **button_options,
    )
    asked = st.session_state.get(_ASKED)
    if asked is not None and asked.key == key:
        st.dialog(label, dismissible=False)(_ask)(asked)


def show_done() -> None:
    """Say, once, what the last action did. Call it near the top of the page."""
    place = st.empty()  # Always there: tabs and folds that move on the page start afresh.
    if done := st.session_state.pop(_DONE, None):
        place.success(escape(done))


def _ask(asked: Confirmation) -> None:
    st.markdown(escape(asked.question))
    with st.form(f"confirm {asked.token}", border=False, enter_to_submit=False):
        typed = ""
        if asked.type_to_confirm:
            prompt = f"Type {escape(asked.type_to_confirm)} to confirm"
            typed = st.text_input(prompt, autocomplete="off")
        with st.container(horizontal=True):
            is_confirmed = st.form_submit_button("Confirm", type="primary")
            is_cancelled = st.form_submit_button("Cancel")
    if is_cancelled:
        _close()
    if is_confirmed and typed.strip().casefold() != asked.type_to_confirm.casefold():
        st.error(f"Nothing was done. Type {escape(asked.type_to_confirm)}, or cancel.")
    elif is_confirmed or asked.is_used:
        with st.spinner("Working…"):
            asked.carry_out()
        _report(asked)


def _report(asked: Confirmation) -> None:
    if isinstance(asked.error, AocoreError):
        st.error(escape(asked.error))
    elif asked.error is not None:
        raise asked.error
    else:
        if asked.then:
            asked.then()
        if done := asked.done(asked.result) if callable(asked.done) else asked.done:
            st.session_state[_DONE] = done
        _close()


def _close() -> None:
    st.session_state.pop(_ASKED, None)
    st.rerun()
