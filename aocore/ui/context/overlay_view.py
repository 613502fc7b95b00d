"""The montage over its fitted fundus picture, and what can be taken from there."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import streamlit as st

from aocore import palette
from aocore.fundus.fitting import PictureFit
from aocore.io.point_table import read_point_table
from aocore.optics.magnification import nominal_px_per_deg
from aocore.services.auth.access import Actor, Permission
from aocore.services.context.picture_fits import GOLDMANN_III_DEG, regions_of_points, sides_shown
from aocore.services.context.pictures import picture_pixels
from aocore.services.visits import montage
from aocore.services.visits.drawn_regions import add_regions
from aocore.services.visits.visit_state import VisitState
from aocore.store.picture_tables import FundusPicture
from aocore.ui.common.confirmation import confirm_button
from aocore.ui.common.text import escape
from aocore.ui.common.viewer import Marker, Outline, ViewerImage, viewer
from aocore.ui.common.widgets import showing_errors
from aocore.ui.context.picture_images import warped_picture
from aocore.ui.visits.montage_view import fovea_markers, montage_pane
from aocore.visit.overview import Overview
from aocore.visit.shapes import Region, centre_of_area, shifted
from aocore.wording import counted

_WIDEST_MARGIN_DEG = 12
_MOST_TABLE_MB = 10
_TABLES_USED = "point tables used"


@dataclass(frozen=True, eq=False)
class _Frame:
    """The montage's pixels, with room for the picture round them. `corner_xy` is its top left."""

    corner_xy: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def around(cls, state: VisitState, fit: PictureFit, picture_shape: tuple[int, ...]) -> _Frame:
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * picture_shape[::-1]
        reached_xy, size = fit.warp.to_montage(corners), np.array(state.layout.shape[::-1])
        margin_px = _WIDEST_MARGIN_DEG * nominal_px_per_deg(state.scale)
        low = np.clip(reached_xy.min(axis=0), -margin_px, 0).astype(int)
        width, height = (np.clip(reached_xy.max(axis=0), size, size + margin_px) - low).astype(int)
        return cls(low, (int(height), int(width)))

    def holding(self, picture: ViewerImage) -> ViewerImage:
        """Put an image that is read in the montage's pixels into this frame."""
        left, top = self.corner_xy.tolist()
        return replace(
            picture,
            key=f"{picture.key} from {left} {top}",
            shape=self.shape,
            read=lambda x, y, *size_and_step: picture.read(x + left, y + top, *size_and_step),
        )


def show_overlay(
    actor: Actor, state: VisitState, overview: Overview, picture: FundusPicture, fit: PictureFit
) -> None:
    clicked_key = f"clicked on picture {picture.id} {state.key}"
    clicked_xy = st.session_state.get(clicked_key)
    view, controls = st.columns([5, 2])
    with controls:
        _show_fovea(actor, state, clicked_xy)
        regions = _show_test_points(actor, state, fit, clicked_xy)
        _show_sides(actor, state, fit)

    frame = _Frame.around(state, fit, picture_pixels(actor, picture.id).shape)
    markers = fovea_markers(state)
    if clicked_xy is not None:
        markers.append(Marker(clicked_xy[0], clicked_xy[1], "Your click", palette.LANDMARK_COLOUR))
    left, top = frame.corner_xy
    pane = montage_pane(state, overview, False)
    pane = replace(
        pane,
        picture=frame.holding(pane.picture),
        underlay=frame.holding(warped_picture(actor, state, picture.id, fit)),
        underlay_title=picture.kind,
        markers=[replace(marker, x=marker.x - left, y=marker.y - top) for marker in markers],
        outlines=[
            Outline(shifted(r.shape, -frame.corner_xy), "", palette.REGION_COLOUR) for r in regions
        ],
    )
    with view:
        if click := viewer([pane], key="overlay", height=440, grows=True):
            st.session_state[clicked_key] = frame.corner_xy + np.array([click.x, click.y])
            st.rerun()


def _show_fovea(actor: Actor, state: VisitState, clicked_xy: np.ndarray | None) -> None:
    st.markdown("**Fovea**")
    if clicked_xy is None:
        st.caption("To place it from the picture, click it there.")
        return
    moved = ""
    if state.anatomy:
        moved = f" That is {state.anatomy.eccentricity_deg(clicked_xy):.1f}° from where it is now."
    if not state.layout.covers(clicked_xy):
        moved += " It lies outside the montage, where no vessel has checked the fit."
    confirm_button(
        "Put the fovea at my click",
        f"Put the fovea where you clicked?{moved} Regions that are placed from it will follow.",
        partial(montage.confirm_fovea, actor, state.visit.id, tuple(clicked_xy.tolist())),
        key="fovea from picture",
        type="primary",
    )


def _show_test_points(
    actor: Actor, state: VisitState, fit: PictureFit, clicked_xy: np.ndarray | None
) -> list[Region]:
    """Offer a table's points as regions, and return them for a look before they are added."""
    used = st.session_state.get(_TABLES_USED, 0)
    upload = st.file_uploader(
        "**Test points**, such as microperimetry's",
        key=f"test points {state.visit.id} {used}",
        max_upload_size=_MOST_TABLE_MB,
        help=escape(
            "A table with x_deg and y_deg (right and up on the picture, from the test's centre) or "
            "x_px and y_px (the picture's pixels), and optionally name. Each becomes a region."
        ),
    )
    if upload is None:
        return []
    regions: list[Region] = []
    with showing_errors():
        points = read_point_table(upload.getvalue())
        centres = {"the fovea": state.anatomy.fovea_xy} if state.anatomy else {}
        if clicked_xy is not None:
            centres["my click"] = clicked_xy
        centre_xy = None
        if points.in_degrees and centres:
            centre_xy = centres[st.radio("The test was centred on", list(centres), horizontal=True)]
        diameter_deg = st.number_input("Diameter (°)", 0.2, 5.0, GOLDMANN_III_DEG, 0.1)
        regions = regions_of_points(state, fit, points, diameter_deg, centre_xy)
        imaged = state.layout.covers(np.array([centre_of_area(r.shape) for r in regions])) > 0
        st.caption(
            escape(f"On the montage: {imaged.sum()} of {len(regions)}. {' '.join(points.notes)}")
        )
        if st.button(f"Add {counted(len(regions), 'region')}", type="primary"):
            add_regions(actor, state.visit.id, regions)
            st.session_state[_TABLES_USED] = used + 1
            st.toast(f"Added {counted(len(regions), 'region')}.")
            st.rerun()
    return regions


def _show_sides(actor: Actor, state: VisitState, fit: PictureFit) -> None:
    st.markdown("**Sides**")
    sides, site = sides_shown(state, fit), state.orientation
    if sides is None:
        st.caption("Only an upright picture that is fitted on the vessels can check them.")
        return
    shown = (sides.x_names_retina, sides.plus_y_is_superior)
    set_now = (site.x_names_retina, site.plus_y_is_superior)
    if any(sides.swapped):
        names = np.array(["nasal and temporal", "superior and inferior"])[list(sides.swapped)]
        st.warning(f"By the picture, this visit has {', and '.join(names)} swapped.")
        confirm_button(
            "Swap them in this visit",
            "Swap those sides in this visit alone? Do so if the camera was set to the other eye.",
            partial(montage.swap_sides, actor, state.visit.id, *sides.swapped),
            key="swap sides from picture",
        )
    else:
        st.caption("The picture agrees with this visit's nasal, temporal, superior and inferior.")
    if site.confirmed and not any(sides.swapped):
        return
    if sides.x_names_retina is None or sides.plus_y_is_superior is None:
        st.caption("To settle the camera's labels too, it needs shots both across and up.")
    elif not actor.can(Permission.CONFIGURE):
        st.caption("An administrator can settle the camera's orientation from this picture.")
    else:
        disc, up = "N" if shown[0] else "T", "superior" if shown[1] else "inferior"
        effect = "" if shown == set_now else " That swaps a side in every visit of this site."
        confirm_button(
            "Settle the camera's orientation",
            f"By this picture, the camera labels the nasal retina {disc}, and a positive Y is "
            f"{up}. Confirm that for the whole site?{effect}",
            partial(
                montage.confirm_orientation, actor, sides.x_names_retina, sides.plus_y_is_superior
            ),
            key="orientation from picture",
        )
