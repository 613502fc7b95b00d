"""The Check page's verdict, quality map, repeats and coverage map. They name no patient."""

from collections import Counter
from html import escape

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from aocore import palette
from aocore.geometry import RTX1_FIELD_DEG, describe_fixation
from aocore.quality.coverage import Aim, LocusState, next_aim
from aocore.quality.verdict import Decision, Verdict, retaking_is_futile
from aocore.services.analyse.analyses import load_windows
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor
from aocore.services.check.checked_shots import JudgedShot, Sitting
from aocore.services.visits.orientation import site_orientation
from aocore.ui.common import layers
from aocore.ui.common.viewer import Pane, ViewerImage, viewer
from aocore.ui.common.widgets import link_to
from aocore.visit.protocol import fundus_axes

_NEUTRAL = "#555B66"
_HEADLINES = {
    Decision.KEEP: ("KEEP", palette.BLUE),
    Decision.RETAKE: ("RETAKE", palette.VERMILION),
    Decision.NOT_CONES: ("NOT A CONE IMAGE", _NEUTRAL),
}
_MOVE_ON = ("MOVE ON", "#A34D7E")
_MARKS = {
    LocusState.DONE: ("done", palette.BLUE, "circle"),
    LocusState.POOR: ("poor", palette.ORANGE, "x"),
    LocusState.NO_CONES: ("no cones seen", palette.PURPLE, "diamond"),
    LocusState.MISSING: ("missing", palette.GREY, "circle-open"),
}
_PANEL_PX = 330
_REPEATS_SHOWN = 5


def show_banner(headline: str, reason: str, advice: str = "", colour: str = _NEUTRAL) -> None:
    size_px = 88 if len(headline) < 9 else 46
    st.html(
        f'<div role="status" style="background:{colour};color:white;border-radius:12px;'
        'padding:12px 28px;min-height:140px;display:flex;gap:0 36px;align-items:center">'
        f'<b style="font-size:{size_px}px;line-height:1">{escape(headline)}</b>'
        f'<div><div style="font-size:32px;font-weight:600;line-height:1.2">{escape(reason)}</div>'
        f'<div style="font-size:20px;line-height:1.3">{escape(advice)}</div></div></div>'
    )


def show_verdict(sitting: Sitting) -> None:
    verdict = sitting.latest.verdict
    headline, colour = _HEADLINES[verdict.decision]
    reason, advice = verdict.reason, verdict.advice
    if verdict.usable_share is not None:
        reason = f"{_usable(verdict)} · {reason}"
        advice = advice or "The fovea, the far periphery and vessels do not count against a shot."
    elif verdict.decision is not Decision.NOT_CONES:
        advice = f"Judged by blur: too little of this shot can show cones. {advice}"
    best = sitting.repeats[0]
    if retaking_is_futile([shot.verdict for shot in sitting.repeats]):
        headline, colour = _MOVE_ON
        advice = "Repeats here were sharp too, so retaking will not help. The shots are stored."
    elif verdict.decision is Decision.RETAKE and best.verdict.decision is Decision.KEEP:
        headline, colour = _MOVE_ON
        advice = f"This shot is poor, but shot {best.number} of this place is good."
    show_banner(headline, reason, advice, colour)


def show_quality_map(actor: Actor, shot: JudgedShot) -> None:
    place = f" · {describe_fixation(shot.image.fixation_deg)}" if shot.image.fixation_deg else ""
    st.header(f"Shot {shot.number}{place}", anchor=False)
    image, windows = load_original(actor, shot.image.id), load_windows(actor, shot.image.id)
    fills = [layer(windows, image.scale.window_px) for layer in (layers.quality, layers.cause)]
    picture = ViewerImage.of(image.pixels, image.scale.um_per_px, key=shot.image.sha256)
    viewer(
        [Pane(picture, layers=fills)],
        key=f"shot {shot.image.id}",
        height=_PANEL_PX,
        show=("Quality",),
    )


def show_coverage(actor: Actor, sitting: Sitting) -> None:
    if sitting.visit is None:
        st.info("This is not a whole rtx1 export, so it is in no visit and on no map.")
        return
    orientation, aim = site_orientation(actor), next_aim(sitting.coverage)
    counts = Counter(sitting.coverage.values())
    if aim:
        heading = f"Next: {describe_fixation(orientation.fixation_deg(aim.retinal_deg))}"
    else:
        heading = "Nothing more to take" if counts[LocusState.NO_CONES] else "Coverage complete"
    st.header(heading, anchor=False)
    figure = _coverage_map(sitting, sitting.visit.eye, aim)
    st.plotly_chart(figure, theme=None, config={"staticPlot": True}, height=_PANEL_PX, key="loci")
    st.caption(
        f"{counts[LocusState.DONE]} of {len(sitting.coverage)} loci done."
        + (f" The dashed square would fill {len(aim.fills)}." if aim else "")
        + ("" if orientation.confirmed else " Orientation unconfirmed.")
    )


def _coverage_map(sitting: Sitting, eye: str, aim: Aim | None) -> go.Figure:
    """Drawn as the fundus is seen, like the shot beside it."""
    reach = max(locus.eccentricity_deg for locus in sitting.coverage) + 2
    to_page = fundus_axes(eye) * (1, -1)
    figure = go.Figure()
    for state, (name, colour, symbol) in _MARKS.items():
        if places := [c.retinal_deg for c, its in sitting.coverage.items() if its is state]:
            x, y = np.transpose(places * to_page)
            marker = {"color": colour, "symbol": symbol, "size": 120 / reach}
            marker["line"] = {"color": colour, "width": 2}
            figure.add_scatter(x=x, y=y, mode="markers", name=name, marker=marker)
    x, y = (np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)]) * to_page * (reach - 0.8)).T
    figure.add_scatter(x=x, y=y, text=list("+TNSI"), mode="text", showlegend=False)
    if aim:
        (x0, y0), (x1, y1) = aim.retinal_deg * to_page + RTX1_FIELD_DEG / 2 * np.array([[-1], [1]])
        figure.add_shape(x0=x0, y0=y0, x1=x1, y1=y1, line={"dash": "dash", "color": "#222"})
    axis = {"visible": False, "range": (-reach - 0.1, reach + 0.1)}
    return figure.update_layout(
        template="none",
        xaxis=axis,
        yaxis={**axis, "scaleanchor": "x"},
        font_size=15,
        showlegend=True,
        legend={"orientation": "h", "y": 0, "itemsizing": "constant"},
        margin=dict.fromkeys("lrtb", 0),
    )


def show_repeats(sitting: Sitting) -> None:
    if visit := sitting.visit:
        st.header(f"{sitting.subject_code or 'Unassigned'} · {visit.eye}", anchor=False)
        if sitting.subject_code is None:
            st.caption("The names identify no patient. Assign this sitting on the Subjects page.")
    if len(sitting.repeats) > 1:
        _show_best_focus(sitting.repeats)
        rows = [
            {
                "Shot": str(shot.number),
                "Focus": f"{shot.image.focus:g}",
                "Verdict": f"{shot.verdict.decision}, {_usable(shot.verdict)}",
            }
            for shot in sitting.repeats[:_REPEATS_SHOWN]
        ]
        st.caption("Shots of this place, best first")
        st.table(rows, hide_index=True, border="horizontal")
    if visit:
        link_to("visit", "Open the visit", visit=visit.id)


def _show_best_focus(ranked: list[JudgedShot]) -> None:
    best = ranked[0]
    rivals = [shot for shot in ranked if shot.image.focus != best.image.focus]
    if not rivals:
        return
    if best.verdict.is_about_as_good(ranked[-1].verdict):
        st.markdown("#### No focus stands out yet")
        return
    st.markdown(f"#### Best focus so far: {best.image.focus:g}")
    if best.verdict.is_about_as_good(rivals[0].verdict):
        st.caption(f"Focus {rivals[0].image.focus:g} is about as good.")


def _usable(verdict: Verdict) -> str:
    # Rounded down, so that a share just under the threshold does not read as reaching it.
    return (
        "by blur" if verdict.usable_share is None else f"{int(100 * verdict.usable_share)}% usable"
    )
