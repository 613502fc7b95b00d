"""A montage as a pane of the viewer."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from aocore import palette
from aocore.geometry import WINDOW_UM
from aocore.quality.windows import counted_cones
from aocore.services.caches import erasable_cache
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common import layers
from aocore.ui.common.viewer import Marker, Pane, ViewerImage
from aocore.ui.common.viewer.tiles import Layer
from aocore.visit.edits import edited_cones
from aocore.visit.overview import Overview
from aocore.visit.protocol import CORNER_OFFSET_UM, LOCI, Locus
from aocore.visit.sampling import Anatomy

WHITE = "#FFFFFF"
_LABELLED_DEG = (4, 8)


def montage_pane(
    state: VisitState,
    overview: Overview,
    restored: bool,
    title: str = "",
    markers: Sequence[Marker] = (),
    density_limits: tuple[float, float] | None = None,
) -> Pane:
    def read(x: int, y: int, width: int, height: int, step: int) -> np.ndarray:
        shape = (-(-height // step), -(-width // step))
        levels = overview.picture(restored, (x, y), shape, step)
        return np.where(levels > 0, levels, np.float32(np.nan))

    key = repr((overview.layout, state.previews, restored))
    picture = ViewerImage(key, overview.layout.shape, read, overview.scale.um_per_px, (0, 255))
    return Pane(picture, title, _layers(state, overview, density_limits), markers)


def marker_at(
    point_xy: np.ndarray, label: str, colour: str = palette.YELLOW, size_px: float | None = None
) -> Marker:
    return Marker(point_xy[0], point_xy[1], label, colour, size_px)


def locus_marker(anatomy: Anatomy, locus: Locus, labelled: bool, colour: str) -> Marker:
    size_px = (WINDOW_UM + 2 * CORNER_OFFSET_UM) / anatomy.um_per_px
    return marker_at(anatomy.to_frame(locus.retinal_deg), locus.name * labelled, colour, size_px)


def visit_markers(state: VisitState, overview: Overview) -> list[Marker]:
    """The fovea, the imaged loci, and the tiles that did not match."""
    markers = [
        marker_at(tile.centre, f"Image {image_id}: not matched", palette.VERMILION, min(tile.shape))
        for image_id, tile in state.unmatched.items()
    ]
    if anatomy := overview.anatomy:
        loci_xy = anatomy.to_frame(np.array([locus.retinal_deg for locus in LOCI[1:]]))
        markers += [
            locus_marker(anatomy, locus, locus.eccentricity_deg in _LABELLED_DEG, WHITE)
            for locus, imaged in zip(LOCI[1:], overview.layout.covers(loci_xy), strict=True)
            if imaged
        ]
        markers.append(marker_at(anatomy.fovea_xy, "Fovea"))
    return markers


@erasable_cache(maxsize=4)
def _layers(
    state: VisitState, overview: Overview, density_limits: tuple[float, float] | None
) -> list[Layer]:
    windows, window_px = overview.windows, overview.scale.window_px

    @cache  # Half a million cones are gathered only if someone turns their layer on.
    def cones() -> Layer:
        cones_xy = overview.cones_xy(
            lambda tile, found_xy: edited_cones(
                found_xy, state.edits_of(state.tile_ids[tile]), overview.scale.um_per_px
            )
        )
        return layers.cones(counted_cones(cones_xy, windows, window_px))

    cause = layers.cause(windows, window_px)
    central = [("", "(from 2° out)")] if overview.anatomy else []
    no_cones_yet = layers.cones(pd.DataFrame(columns=["x_px", "y_px", "measurable"]))
    return [
        layers.quality(windows, window_px),
        replace(cause, legend=(*cause.legend, *central)),
        layers.density(windows, window_px, density_limits),
        replace(no_cones_yet, key=state.key, tile=lambda *place: cones().tile(*place)),
    ]
