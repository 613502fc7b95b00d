"""One look for Plotly figures, on screen and when saved for print."""

import re
import textwrap
from html import escape

import plotly.graph_objects as go
import streamlit as st

from aocore.store.site import SIMULATED, get_setting
from aocore.ui.common.session import served_store

_AXIS = {"automargin": True, "showline": True, "linecolor": "#444", "ticks": "outside"}
_AXIS |= {"gridcolor": "#ECEEF1", "zeroline": False, "fixedrange": True}
_TEMPLATE = {"layout": {"xaxis": _AXIS, "yaxis": _AXIS}}


def show_figure(figure: go.Figure, title: str, note: str = "", height: int = 400) -> None:
    """The title and note are part of the figure, so that a saved copy still says what it shows."""
    with served_store().read() as db:
        note = f"Simulated data. {note}" if get_setting(db, SIMULATED) else note
    # Plotly does not wrap text. This many characters fit a figure on a screen 1024 px wide.
    note = "\n".join(textwrap.fill(line, 72) for line in note.split("\n"))
    subtitle = escape(note, quote=False).replace("\n", "<br>")
    figure.update_layout(
        template=_TEMPLATE,
        title={"text": title, "subtitle": {"text": subtitle}, "x": 0.01, "y": 1 - 22 / height},
        font={"family": "Arial, Helvetica, sans-serif", "size": 13, "color": "#222"},
        legend={"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0},
        showlegend=True,
        margin={"l": 10, "r": 10, "t": 84 + 18 * note.count("\n"), "b": 10},
        paper_bgcolor="white",
        plot_bgcolor="white",
        height=height,
    )
    saving = {"format": "svg", "filename": re.sub(r"\W+", "-", title.lower()).strip("-")}
    config = {
        "displayModeBar": True,
        "modeBarButtons": [["toImage"]],
        "displaylogo": False,
        "toImageButtonOptions": saving,
    }
    st.plotly_chart(figure, theme=None, config=config, height=height, key=f"figure {title}")
