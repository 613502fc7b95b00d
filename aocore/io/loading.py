"""From a file's bytes to an image that is fit to analyse, once its scale is chosen."""

from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.image import RetinalImage
from aocore.io.images import read_frames, read_shape
from aocore.io.scales import ChosenScale, GivenScale, choose_scale
from aocore.io.sources import Source
from aocore.restoration.frames import average_frames

MAX_PIXELS_AT_ONCE = 50_000_000


@dataclass(frozen=True, eq=False)
class DecodedFile:
    """`frames` says what became of each raw frame, if there were any."""

    image: RetinalImage
    frames: pd.DataFrame | None


def decode_file(source: Source, chosen: ChosenScale) -> DecodedFile:
    """Decode a still image, or register and average the frames of a stack or video."""
    rows, columns = read_shape(source)
    if rows * columns > MAX_PIXELS_AT_ONCE:
        raise InputError(
            f"The image is too large to analyse in one piece: {columns:,} x {rows:,} pixels, where "
            f"the limit is {MAX_PIXELS_AT_ONCE // 10**6} million. Import it as a montage."
        )
    frames = read_frames(source)
    first = list(islice(frames, 2))
    if len(first) == 1:
        [still] = first
        return DecodedFile(
            RetinalImage.from_array(still.grey(), chosen.scale, still.opaque()), None
        )
    greys = (frame.grey() for frame in chain(first, frames))
    average = average_frames(greys, chosen.without_axial_length)
    # As the store keeps it, so that a command and a page analyse the very same pixels.
    pixels = np.where(average.image.covered, average.image.pixels, np.nan)
    return DecodedFile(RetinalImage.from_array(pixels, chosen.scale), average.report)


def load_image(
    source: Source,
    *,
    um_per_px: float | None = None,
    px_per_deg: float | None = None,
    axial_length_mm: float | None = None,
) -> DecodedFile:
    """Decode a stored original at the scale that is recorded for it. New files go by `intake`."""
    return decode_file(source, choose_scale(GivenScale(um_per_px, axial_length_mm, px_per_deg)))
