"""A montage as a pane of the viewer."""

from collections.abc import Sequence

import numpy as np
import shapely

from aocore import palette
from aocore.geometry import ScaleSource
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common.viewer import Marker, Outline, Pane, ViewerImage
from aocore.ui.common.viewer.tiles import Layer
from aocore.visit.alignment import Alignment
from aocore.visit.overview import Overview
from aocore.visit.shapes import Shape

_NARROWEST_FOCUS_PX = 150


def montage_picture(
    state: VisitState,
    overview: Overview,
    restored: bool,
    laid_on: tuple[VisitState, Alignment] | None = None,
) -> ViewerImage:
    """Return a montage in its own pixels, or laid on another visit's."""
    frame, alignment = laid_on or (state, None)
    layout = overview.laid_on(alignment) if alignment else None

    def read(x: int, y: int, width: int, height: int, step: int) -> np.ndarray:
        shape = (-(-height // step), -(-width // step))
        levels = overview.picture(restored, (x, y), shape, step, layout)
        return np.where(levels > 0, levels, np.float32(np.nan))

    key = repr((overview.layout, state.previews, restored, alignment, frame.layout.shape))
    return ViewerImage(key, frame.layout.shape, read, frame.scale.um_per_px, (0, 255))


def montage_pane(
    state: VisitState,
    overview: Overview,
    restored: bool,
    title: str = "",
    markers: Sequence[Marker] = (),
    outlines: Sequence[Outline] = (),
    layers: Sequence[Layer] = (),
) -> Pane:
    return Pane(
        montage_picture(state, overview, restored),
        title,
        layers,
        markers,
        outlines,
        px_per_deg=state.scale.px_per_deg,
        scale_is_assumed=state.scale.source is ScaleSource.ASSUMED,
        is_simulated=state.is_simulated,
    )


def fovea_markers(state: VisitState) -> list[Marker]:
    if state.anatomy is None:
        return []
    x, y = state.anatomy.fovea_xy
    return [Marker(x, y, "Fovea", palette.FOVEA_COLOUR)]


def unmatched_outlines(state: VisitState) -> list[Outline]:
    return [
        Outline(
            shapely.Polygon(tile.outline),
            f"Image {n}: not matched",
            palette.LANDMARK_COLOUR,
            dashed=True,
        )
        for n, tile in state.unmatched.items()
    ]


def focus_on(shape: Shape, margin: float = 2.2) -> tuple[float, float, float]:
    """Return the viewer's `focus` that shows a shape in a view `margin` times as wide."""
    left, top, right, bottom = shape.bounds
    width_px = max(margin * max(right - left, bottom - top), _NARROWEST_FOCUS_PX)
    return round((left + right) / 2), round((top + bottom) / 2), round(width_px)
