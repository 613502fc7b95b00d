"""The Visit page's view of a fundus picture: add one, pair landmarks, then use the fit."""

from functools import partial

import streamlit as st

from aocore.errors import InputError
from aocore.fundus.fitting import FEWEST_LANDMARKS, PictureFit
from aocore.io.images import IMAGE_SUFFIXES
from aocore.services.auth.access import Actor
from aocore.services.context import pictures
from aocore.services.context.picture_fits import picture_fit
from aocore.services.context.pictures import Landmark, PictureKind
from aocore.services.visits.visit_state import VisitState
from aocore.store.picture_tables import FundusPicture
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.widgets import showing_errors
from aocore.ui.context.landmark_view import show_pairing
from aocore.ui.context.overlay_view import show_overlay
from aocore.visit.overview import Overview

_PAIRING, _OVERLAY = "Pair landmarks", "Overlay"
_ADDED = "fundus pictures added"


def show_pictures(actor: Actor, state: VisitState, overview: Overview) -> None:
    stored = {picture.id: picture for picture in pictures.list_pictures(actor, state.visit.id)}
    if not stored:
        st.markdown(
            "Lay the montage over an infrared, autofluorescence or fundus picture of this eye, to "
            "place the fovea, check the sides, or measure at microperimetry's test points."
        )
        _show_upload(actor, state.visit.id)
        return
    bar = st.container(horizontal=True, vertical_alignment="center")
    with bar:
        picture = _choose_picture(stored)
    landmarks = pictures.list_landmarks(actor, state, picture.id)
    fit, problem = _try_fit(actor, state, picture.id, landmarks)
    step_key = f"picture step {picture.id}"
    if fit is None or step_key not in st.session_state:
        st.session_state[step_key] = _OVERLAY if fit else _PAIRING
    with bar:
        step = st.segmented_control(
            "Step",
            (_PAIRING, _OVERLAY),
            required=True,
            key=step_key,
            disabled=fit is None,
            label_visibility="collapsed",
        )
        st.markdown(_describe_fit(fit), width="stretch", help=_explain_fit(fit) if fit else None)
        with st.popover("Add another", type="tertiary"):
            _show_upload(actor, state.visit.id)
        confirm_button(
            "Remove the picture",
            _removal_question(actor, picture),
            partial(pictures.remove_picture, actor, picture.id),
            key="remove picture",
            type="tertiary",
        )
    if problem:
        st.error(escape(problem))
    if fit and step == _OVERLAY:
        show_overlay(actor, state, overview, picture, fit)
    else:
        show_pairing(actor, state, overview, picture.id, landmarks, fit)


def _show_upload(actor: Actor, visit_id: int) -> None:
    # A new key after each upload empties the widget, which shows the file's name.
    added = st.session_state.get(_ADDED, 0)
    kind = st.radio("Kind of picture", [kind.value for kind in PictureKind], horizontal=True)
    upload = st.file_uploader(
        "Picture",
        IMAGE_SUFFIXES,
        key=f"fundus picture {visit_id} {added}",
        max_upload_size=pictures.MOST_PICTURE_MB,
    )
    st.caption(
        "Such pictures often carry the patient's name. Only people who may see identities get "
        "them; graders, exports and reports never do."
    )
    if upload is not None:
        with showing_errors():
            pictures.add_picture(actor, visit_id, upload.getvalue(), PictureKind(kind))
            st.session_state[_ADDED] = added + 1
            st.rerun()


def _choose_picture(stored: dict[int, FundusPicture]) -> FundusPicture:
    newest_first = sorted(stored, reverse=True)
    if len(stored) == 1:
        return stored[newest_first[0]]
    names = {picture_id: _name(picture) for picture_id, picture in stored.items()}
    picture_id = st.selectbox(
        "Picture",
        newest_first,
        format_func=names.__getitem__,
        width=240,
        label_visibility="collapsed",
    )
    return stored[picture_id]


def _name(picture: FundusPicture) -> str:
    return f"Picture {picture.id} ({picture.kind.lower()})"


def _removal_question(actor: Actor, picture: FundusPicture) -> str:
    question = (
        f"Remove {_name(picture).lower()} and its landmarks for good? A fovea or regions that came "
        "from it stay."
    )
    if pictures.removal_deletes_old_copies(actor):
        question += (
            " The copy of the store that a recovery set aside is deleted too, so this needs an "
            "administrator."
        )
    return question


def _try_fit(
    actor: Actor, state: VisitState, picture_id: int, landmarks: list[Landmark]
) -> tuple[PictureFit | None, str]:
    if len(landmarks) < FEWEST_LANDMARKS:
        return None, ""
    try:
        with st.spinner("Fitting the vessels"):
            return picture_fit(actor, state, picture_id), ""
    except InputError as error:
        return None, str(error)


def _describe_fit(fit: PictureFit | None) -> str:
    if fit is None:
        return ""
    if fit.vessel_residual_um is not None:
        return f"**Fitted on the vessels:** residual {max(fit.vessel_residual_um, 1):.0f} µm"
    return f"**The vessels did not match.** Landmarks alone: {fit.landmark_residual_um:.0f} µm"


def _explain_fit(fit: PictureFit) -> str:
    if fit.vessel_residual_um is not None:
        return "The residual is how far the vessels of the two pictures still lie apart."
    return (
        "This is how far the paired landmarks lie apart; elsewhere the fit can be much worse. "
        "Add landmarks far from the others, and check the overlay by flicker."
    )
