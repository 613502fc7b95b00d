"""The Check page's quality map, repeats and coverage map. They name no patient."""

from collections import Counter

import numpy as np
import plotly.graph_objects as go
import streamlit as st

from aocore import palette
from aocore.geometry import RTX1_FIELD_DEG, describe_fixation
from aocore.io.kinds import NEAREST_VESSEL_FOCUS
from aocore.kinds import ImageKind
from aocore.quality.coverage import Aim, Coverage, next_aim
from aocore.quality.status import WindowStatus
from aocore.services.analyse.analyses import load_windows
from aocore.services.analyse.freshness import pending_images
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor
from aocore.services.check.sittings import JudgedShot, Sitting, visit_coverage
from aocore.services.visits.orientation import site_orientation
from aocore.ui.check.banner import describe_shot, describe_usable
from aocore.ui.common import layers
from aocore.ui.common.viewer import Pane, ViewerImage, viewer
from aocore.ui.common.widgets import link_to
from aocore.ui.intake.kind_switch import kind_switch
from aocore.visit.protocol import fundus_axes

_MARKS = {
    WindowStatus.MEASURED: ("done", "circle"),
    WindowStatus.UNCLEAR: ("take again", "x"),
    WindowStatus.NO_CONES: ("no cones seen", "diamond"),
    WindowStatus.TOO_FINE: ("too fine", "square"),
    WindowStatus.NOT_IMAGED: ("missing", "circle-open"),
}
# A retake has its banner's colour, and that of retina not imaged is too pale for an outline.
_MARK_COLOURS = {
    WindowStatus.UNCLEAR: palette.CHECK_COLOURS["retake"],
    WindowStatus.NOT_IMAGED: palette.GREY,
}
_PANEL_PX = 330
_REPEATS_SHOWN = 5


def show_quality_map(actor: Actor, shot: JudgedShot) -> None:
    st.header(describe_shot(shot), anchor=False)
    if pending_images(actor, [shot.image.id]):
        st.caption("Its picture shows when its analysis is done.")
        return
    image, windows = load_original(actor, shot.image.id), load_windows(actor, shot.image.id)
    fills = [layer(windows, image.scale.window_px) for layer in (layers.cause, layers.quality)]
    picture = ViewerImage.of(image.pixels, image.scale.um_per_px, key=shot.image.sha256)
    viewer(
        [Pane(picture, layers=fills)],
        key=f"shot {shot.image.id}",
        height=_PANEL_PX,
        show=("Cause",),
        figure=False,
    )


def show_coverage(actor: Actor, sitting: Sitting) -> None:
    if sitting.visit is None:
        st.info("This is not a whole rtx1 export, so it is in no visit and on no map.")
        return
    orientation, covered = site_orientation(actor), visit_coverage(actor, sitting.visit)
    aim, counts = next_aim(covered), Counter(covered.values())
    done = counts[WindowStatus.MEASURED]
    if aim:
        heading = f"Next: {describe_fixation(orientation.fixation_deg(aim.retinal_deg))}"
    else:
        heading = "Coverage complete" if done == len(covered) else "Nothing more to take"
    st.header(heading, anchor=False)
    figure = _coverage_map(covered, sitting.visit.eye, aim)
    st.plotly_chart(figure, theme=None, config={"staticPlot": True}, height=_PANEL_PX, key="loci")
    st.caption(
        f"Places done: {done} of {len(covered)}."
        + (f" The dashed square would fill {len(aim.fills)}." if aim else "")
        + ("" if orientation.confirmed else " Orientation unconfirmed.")
    )


def _coverage_map(covered: Coverage, eye: str, aim: Aim | None) -> go.Figure:
    """Draw the places as the fundus is seen, like the shot beside it."""
    reach = max((target.eccentricity_deg for target in covered), default=0) + 2
    to_page = fundus_axes(eye) * (1, -1)
    figure = go.Figure()
    for status, (name, symbol) in _MARKS.items():
        if places := [target.retinal_deg for target, its in covered.items() if its is status]:
            x, y = np.transpose(places * to_page)
            colour = _MARK_COLOURS.get(status, status.colour)
            marker = {"color": colour, "symbol": symbol, "size": min(96 / reach, 20)}
            marker["line"] = {"color": colour, "width": 2 if "open" in symbol else 0}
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


def show_repeats(actor: Actor, sitting: Sitting) -> None:
    if visit := sitting.visit:
        st.header(f"{sitting.subject_code or 'Unassigned'} · {visit.eye}", anchor=False)
        if sitting.subject_code is None:
            st.caption("The names identify no patient. Assign this sitting under Patients.")
    if len(sitting.repeats) > 1:
        _show_best_focus(sitting.repeats)
        rows = [
            {
                "Shot": str(shot.number),
                "Focus": f"{shot.image.focus:g}",
                "Verdict": f"{shot.verdict.decision}, {describe_usable(shot.verdict)}",
            }
            for shot in sitting.repeats[:_REPEATS_SHOWN]
        ]
        st.caption("Shots of this place, best first")
        st.table(rows, hide_index=True, border="horizontal")
    image = sitting.latest.image
    if image.kind == ImageKind.VESSELS or (image.focus or 0) >= NEAREST_VESSEL_FOCUS:
        kind_switch(actor, image)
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
