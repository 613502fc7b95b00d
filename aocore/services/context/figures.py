"""Exporting a figure: who may, and in which file format."""

from collections.abc import Callable
from enum import StrEnum

import numpy as np
from PIL import Image

from aocore.io.images import tiff_bytes
from aocore.reports.figure import png_for_print
from aocore.services.auth.access import Actor, Permission, runs


class FigureFormat(StrEnum):
    """A file has one resolution, so it can give either dots an inch or pixels a micrometre."""

    PNG = "png"
    TIFF = "tif"


@runs(Permission.EXPORT)
def export_figure(
    actor: Actor,
    draw: Callable[[], Image.Image],
    file_format: FigureFormat,
    um_per_px: float | None,
    shows_identity: bool,
) -> bytes:
    """Encode what `draw` returns. `um_per_px` is the figure's own, or None if it is not known."""
    if shows_identity:
        actor.require(Permission.VIEW_IDENTITY)
    figure = draw()
    actor.record("exported a figure", "with a fundus picture" if shows_identity else "")
    if file_format is FigureFormat.PNG:
        return png_for_print(figure)
    return tiff_bytes(np.asarray(figure), um_per_px)
