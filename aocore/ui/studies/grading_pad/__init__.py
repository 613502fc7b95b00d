"""The keyboard pad on which windows are graded and adjudicated, one at a time."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from pathlib import Path

import streamlit as st

from aocore.quality.categories import Category
from aocore.services.studies.grading import Answer, Deck
from aocore.ui.common.component_script import component_script
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import rerun_when

_FOLDER = Path(__file__).parent
# Streamlit fades what a slow rerun has yet to redraw, which would change a window's contrast.
_NEVER_DIMMED = "<style>[class*=st-key-pad] { opacity: 1 !important }</style>"
CATEGORY_RULES = {
    Category.TRUNCATED: ("Truncated", "Over 5% is missing (black)"),
    Category.UNRESOLVED: ("Cones not visible", "In at least one quadrant"),
    Category.RESOLVED: ("Cones visible", "In all four quadrants"),
}


@st.fragment
def grading_pad(
    key: str,
    load: Callable[[], Deck | None],
    save: Callable[[Sequence[Answer]], list[str]],
    finished: str,
) -> None:
    """Save what the browser has answered, then deal it the next cards."""
    key = f"pad {key}"
    outbox = st.session_state.get(key, {}).get("outbox") or {"answers": []}
    answers = [Answer(**answer) for answer in outbox["answers"]]
    received = st.session_state.get(f"{key} received", [])
    if fresh := [answer for answer in answers if answer.id not in received]:
        for notice in dict.fromkeys(save(fresh)):
            st.toast(escape(notice), duration="infinite")
    received = st.session_state[f"{key} received"] = [answer.id for answer in answers]

    deck = load()
    if deck is None:
        st.info("This study's windows are still being prepared.")
        rerun_when(load)
        return
    cards = [
        {
            "token": card.token,
            "picture": f"data:image/png;base64,{b64encode(card.png).decode()}",
            "category": card.category,
            "votes": card.votes,
        }
        for card in deck.cards
    ]
    data = {
        "queue": deck.key,
        "cards": cards,
        "done": deck.done,
        "total": deck.total,
        "received": received,
        "finished": finished,
    }
    mount = st.components.v2.component(
        "grading_pad",
        html=_read("html").format(choices="".join(map(_choice, CATEGORY_RULES))),
        css=_read("css"),
        js=component_script(_FOLDER / "pad.js"),
    )
    st.html(_NEVER_DIMMED)
    mount(key=key, data=data, on_outbox_change=lambda: None)


def _choice(category: Category) -> str:
    name, rule = CATEGORY_RULES[category]
    words = f'<b>{name}</b>{rule}<i class="votes"></i>'
    return f'<button value="{category}"><kbd>{category}</kbd><span>{words}</span></button>'


def _read(suffix: str) -> str:
    return (_FOLDER / f"pad.{suffix}").read_text(encoding="utf-8")
