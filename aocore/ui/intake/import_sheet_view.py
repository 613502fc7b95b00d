"""Where a person says what a sheet's headings, units and dates mean."""

from dataclasses import replace

import streamlit as st

from aocore.errors import InputError
from aocore.io.sheets import Explanations, UnclearError
from aocore.io.sources import Source
from aocore.services.auth.access import Actor
from aocore.services.intake.import_request import ImportRequest
from aocore.services.intake.sheet_columns import MEANINGS
from aocore.services.intake.sheet_memory import SheetError, outline_of
from aocore.ui.common.text import escape


def with_explanations(request: ImportRequest) -> ImportRequest:
    """Add what has been said about the request's sheets in this tab."""
    sheets = request.sheets.items()
    return replace(request, explained={title: _said(_key(source)) for title, source in sheets})


def show_fault(actor: Actor, request: ImportRequest, error: SheetError) -> None:
    """Ask the sheet's question, or name its fault and let its columns be explained."""
    if error.question:
        _ask(error, error.question, _key(request.sheets[error.title]))
    else:
        st.error(escape(f"{error} If a column is misread, explain it below."))
        explain_columns(actor, request, error.title)


def explain_columns(actor: Actor, request: ImportRequest, title: str) -> None:
    """Show what each column is read as, and let any of that be changed."""
    key = _key(request.sheets[title])
    try:
        outline = outline_of(actor, request, title)
    except InputError:
        return  # The file cannot be read at all, which has been said.
    words = MEANINGS[title]
    table, inputs = st.columns(2, gap="large")
    read_as = [{"Column": h, "Read as": words[m]} for h, m in outline.meanings.items()]
    table.dataframe(
        read_as, hide_index=True, row_height=30, height=min(240, 30 * len(read_as) + 38)
    )
    with inputs:
        heading = st.selectbox(
            "Explain a column", list(outline.meanings), None, key=f"{key} column"
        )
        if heading is not None:
            meaning_key = f"{key} meaning of {heading} {outline.meanings[heading]}"
            st.selectbox(
                "It holds",
                list(words),
                list(words).index(outline.meanings[heading]),
                words.__getitem__,
                key=meaning_key,
                on_change=_take_answer,
                args=(key, meaning_key, "columns", heading),
            )
        if len(outline.tabs) > 1:
            st.multiselect(
                "Read only these tabs",
                outline.tabs,
                _said(key).tabs,
                placeholder="Every tab that fits",
                key=f"{key} tabs",
                on_change=_take_answer,
                args=(key, f"{key} tabs", "tabs"),
            )
        st.caption("What you say of a column is remembered for later sheets, once you import.")


def _ask(error: SheetError, question: UnclearError, key: str) -> None:
    answer_key = f"{key} answer to {question.explanation} {question.heading}"
    with st.container(border=True):
        st.markdown(f"**A question about the {error.title}**")
        st.radio(
            escape(error.cause),
            list(question.answers),
            None,
            question.answers.__getitem__,
            horizontal=True,
            key=answer_key,
            on_change=_take_answer,
            args=(key, answer_key, question.explanation, question.heading),
        )


def _take_answer(key: str, widget_key: str, explanation: str, heading: str = "") -> None:
    """Keep an answer apart from its widget, which goes once the question is settled."""
    said, answer = _said(key), st.session_state[widget_key]
    if heading:
        answer = {**said.columns, heading: answer}
    st.session_state[key] = replace(said, **{explanation: answer})


def _said(key: str) -> Explanations:
    return st.session_state.get(key, Explanations())


def _key(source: Source) -> str:
    """Name the place for what is said of one uploaded sheet. Another sheet starts afresh."""
    return f"explanations {hash(source)}"
