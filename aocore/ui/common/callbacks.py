"""Letting a widget's callback be refused without losing the page."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from aocore.errors import AocoreError
from aocore.ui.common.text import escape


@contextmanager
def toasting_errors() -> Iterator[None]:
    """Decorate a callback so that a refusal shows in a toast, and the page still runs.

    An error box would push the whole page down, and vanish at its next run.
    """
    try:
        yield
    except AocoreError as error:
        st.toast(escape(error), icon="⚠️", duration="long")
