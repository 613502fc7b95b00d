"""A fundus picture for the viewer, which serves it only to those who may see identities.

Each part is asked of the store anew, so an erased picture is gone from open pages too.
"""

from dataclasses import replace

import numpy as np

from aocore.fundus.fitting import PictureFit
from aocore.fundus.vessels import ReducedImage
from aocore.services.auth.access import Actor, Permission
from aocore.services.context.pictures import picture_pixels
from aocore.services.visits.visit_state import VisitState
from aocore.ui.common.viewer import ViewerImage
from aocore.ui.common.viewer.tiles import fingerprint, grey_range_of


def unfitted_picture(actor: Actor, picture_id: int) -> ViewerImage:
    """Return a picture in its own pixels, whose size is not known."""
    key = f"picture {picture_id}"
    picture = ViewerImage.of(picture_pixels(actor, picture_id), 1, key)
    grey_range = picture.grey_range

    def read(x: int, y: int, width: int, height: int, step: int) -> np.ndarray:
        now = ViewerImage.of(picture_pixels(actor, picture_id), 1, key, grey_range)
        return now.read(x, y, width, height, step)

    return replace(picture, read=read, permission=Permission.VIEW_IDENTITY)


def warped_picture(
    actor: Actor, state: VisitState, picture_id: int, fit: PictureFit
) -> ViewerImage:
    """Return a picture in the montage's pixels."""

    def read(x: int, y: int, width: int, height: int, step: int) -> np.ndarray:
        columns, rows = (np.arange(0, size, step) + (step - 1) / 2 for size in (width, height))
        montage_xy = np.stack(np.meshgrid(x + columns, y + rows), axis=-1)
        return ReducedImage(picture_pixels(actor, picture_id)).at(fit.warp.to_picture(montage_xy))

    return ViewerImage(
        f"picture {picture_id} {fingerprint(fit.warp.coefficients, fit.warp.centre_xy)}",
        state.layout.shape,
        read,
        state.scale.um_per_px,
        grey_range_of(picture_pixels(actor, picture_id)),
        permission=Permission.VIEW_IDENTITY,
    )
