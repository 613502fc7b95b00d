"""Pairing landmarks: the same spot is clicked in the montage and in the fundus picture."""

from dataclasses import replace

import streamlit as st

from aocore import palette
from aocore.fundus.fitting import FEWEST_LANDMARKS, PictureFit
from aocore.services.auth.access import Actor
from aocore.services.context import pictures
from aocore.services.context.pictures import Landmark
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common.callbacks import toasting_errors
from aocore.ui.common.viewer import Marker, Pane, viewer
from aocore.ui.common.widgets import showing_errors
from aocore.ui.context.picture_images import unfitted_picture
from aocore.ui.visits.montage_view import montage_pane
from aocore.visit.overview import Overview

_SIDES = ("montage", "picture")
_HEIGHT_PX = 400


def show_pairing(
    actor: Actor,
    state: VisitState,
    overview: Overview,
    picture_id: int,
    landmarks: list[Landmark],
    fit: PictureFit | None,
) -> None:
    clicked: dict[str, tuple[float, float]] = st.session_state.setdefault(
        f"half a landmark {picture_id} {state.key}", {}
    )
    st.caption(_instruction(clicked, len(landmarks)))
    notice = st.container()
    panes = {
        "montage": montage_pane(state, overview, False),
        "picture": Pane(unfitted_picture(actor, picture_id), scale_is_assumed=True),
    }
    paired = {
        "montage": [landmark.montage_xy for landmark in landmarks],
        "picture": [landmark.picture_xy for landmark in landmarks],
    }
    has_new_click = False
    for side, column in zip(_SIDES, st.columns(2), strict=True):
        markers = [
            Marker(*xy, str(n), palette.LANDMARK_COLOUR) for n, xy in enumerate(paired[side], 1)
        ]
        if side in clicked:
            markers.append(Marker(*clicked[side], "?", palette.LANDMARK_COLOUR))
        with column:
            pane = replace(panes[side], markers=markers)
            if click := viewer([pane], key=f"landmarks {side}", height=_HEIGHT_PX, figure=False):
                clicked[side], has_new_click = (click.x, click.y), True
    _show_list(actor, picture_id, landmarks, fit)
    if has_new_click:
        with notice, showing_errors():
            if len(clicked) == len(_SIDES):
                pictures.add_landmark(actor, picture_id, *map(clicked.pop, _SIDES))
            st.rerun()


def _instruction(clicked: dict[str, tuple[float, float]], count: int) -> str:
    if clicked:
        [other] = set(_SIDES) - set(clicked)
        return f"Now click the same spot in the {other}."
    if count < FEWEST_LANDMARKS:
        return (
            f"Landmark {count + 1} of {FEWEST_LANDMARKS}: click a vessel's fork or bend in the "
            "montage, then the same spot in the picture. Roughly is enough; spread them widely."
        )
    return f"Open the overlay, or pair landmark {count + 1} in the same way."


def _show_list(
    actor: Actor, picture_id: int, landmarks: list[Landmark], fit: PictureFit | None
) -> None:
    with st.container(horizontal=True):
        for index, landmark in enumerate(landmarks):
            miss = f" ({fit.landmark_misses_um[index]:.0f} µm off)" if fit else ""
            st.button(
                f"Remove landmark {index + 1}{miss}",
                key=f"remove landmark {landmark.id}",
                on_click=toasting_errors()(pictures.remove_landmark),
                args=(actor, picture_id, landmark.id),
            )
