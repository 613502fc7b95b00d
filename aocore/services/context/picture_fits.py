"""Fitting a visit's fundus picture, and what the fit gives: sides, and test points as regions.

Only the landmarks are stored. The fit follows from them, so it never outlives the montage it is of.
"""

from dataclasses import dataclass

import numpy as np

from aocore.errors import InputError
from aocore.fundus.fitting import WORKING_UM_PER_PX, PictureFit, fit_picture
from aocore.fundus.sides import labels_name_the_retina
from aocore.fundus.vessels import ReducedImage
from aocore.io.point_table import PointTable
from aocore.montage.layout import Layout
from aocore.optics.magnification import nominal_px_per_deg
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.caches import erasable_cache
from aocore.services.context.pictures import (
    Landmark,
    dependable_tiles,
    list_landmarks,
    picture_pixels,
)
from aocore.services.visits.visit_state import VisitState
from aocore.services.visits.visit_summaries import montage_overview
from aocore.visit.protocol import fundus_axes
from aocore.visit.shapes import Region, ring

GOLDMANN_III_DEG = 0.43


@dataclass(frozen=True)
class SidesShown:
    """What a fit says of the camera's labels and of this visit; None where it cannot tell."""

    x_names_retina: bool | None
    plus_y_is_superior: bool | None
    # Whether the visit has nasal and temporal, and superior and inferior, the wrong way round.
    swapped: tuple[bool, bool]


@runs(Permission.VIEW_IDENTITY)
def picture_fit(actor: Actor, state: VisitState, picture_id: int) -> PictureFit:
    """Fit a picture to the montage. Raises InputError if its landmarks cannot give a fit."""
    return _fit(actor, state, picture_id, tuple(list_landmarks(actor, state, picture_id)))


def sides_shown(state: VisitState, fit: PictureFit) -> SidesShown | None:
    """Read the sides from a fit. None unless the vessels confirm it, and the picture is upright."""
    if fit.vessel_residual_um is None or fit.axis_signs is None:
        return None
    labelled = [
        (*label, *fit.warp.to_picture(tile.centre))
        for image_id, tile in dependable_tiles(state).items()
        if (label := state.images[image_id].image.fixation_deg) is not None
    ]
    labels_deg, picture_xy = np.hsplit(np.reshape(labelled, (-1, 4)), 2)
    left_right, top_bottom = (state.axes != fundus_axes(state.visit.eye) * fit.axis_signs).tolist()
    meanings = labels_name_the_retina(labels_deg, picture_xy, state.visit.eye)
    return SidesShown(*meanings, (left_right, top_bottom))


def regions_of_points(
    state: VisitState,
    fit: PictureFit,
    points: PointTable,
    diameter_deg: float = GOLDMANN_III_DEG,
    centre_xy: np.ndarray | None = None,
) -> list[Region]:
    """Make a disc in the montage's pixels for each test point.

    Degrees run along the picture's axes, from `centre_xy` in the montage.
    """
    px_per_deg = nominal_px_per_deg(state.scale)
    if not points.in_degrees:
        picture_xy = points.positions
    elif centre_xy is None:
        raise InputError("Points in degrees need a centre: place the fovea, or click the picture.")
    else:
        offsets = points.positions * (1, -1) * px_per_deg * fit.warp.magnification
        picture_xy = fit.warp.to_picture(centre_xy) + offsets
    discs = (ring(xy, 0, diameter_deg / 2 * px_per_deg) for xy in fit.warp.to_montage(picture_xy))
    return [Region(name, disc) for name, disc in zip(points.names, discs, strict=True)]


@erasable_cache(maxsize=8)
def _fit(
    actor: Actor, state: VisitState, picture_id: int, landmarks: tuple[Landmark, ...]
) -> PictureFit:
    um_per_px = state.scale.um_per_px
    step_px = 2 ** round(np.log2(WORKING_UM_PER_PX / um_per_px))
    levels = montage_overview(actor, state).picture(step_px=step_px)
    dependable = Layout(tuple(dependable_tiles(state).values())).compose(
        lambda _: np.ones((1, 1), np.uint8), shape=levels.shape, step_px=step_px
    )
    return fit_picture(
        ReducedImage(np.where(levels * dependable, levels, np.float32(np.nan)), step_px),
        um_per_px,
        picture_pixels(actor, picture_id),
        np.array([landmark.montage_xy for landmark in landmarks]),
        np.array([landmark.picture_xy for landmark in landmarks]),
    )
