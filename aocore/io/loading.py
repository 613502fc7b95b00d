"""From a file's bytes to an image that is fit to analyse, once its scale is chosen."""

from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.geometry import ScaleSource
from aocore.image import RetinalImage
from aocore.io.images import read_frames, read_header, read_shape, tiff_bytes
from aocore.io.names import ShotName, parse_shot_name, public_stem
from aocore.io.scales import ChosenScale, GivenScale, camera_px_per_deg, choose_scale
from aocore.io.sources import Source, open_source, sha256_of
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


@dataclass(frozen=True, eq=False)
class LoadedImage:
    """`name` is safe to show. `frames` says what became of each raw frame, if there were any."""

    image: RetinalImage
    sha256: str
    name: str
    shot: ShotName | None
    frames: pd.DataFrame | None

    def average_tiff(self) -> bytes:
        """What is stored for raw frames, so that no page waits for them to be registered again."""
        return tiff_bytes(np.where(self.image.covered, self.image.pixels, np.nan))


def load_image(
    source: Source,
    file_name: str = "",
    *,
    um_per_px: float | None = None,
    px_per_deg: float | None = None,
    axial_length_mm: float | None = None,
    formula: ScaleSource = ScaleSource.BENNETT,
) -> LoadedImage:
    """Decode a stored original at the scale that is recorded for it."""
    file_name = file_name or (source.name if isinstance(source, Path) else "")
    shot = parse_shot_name(file_name)
    with open_source(source) as stream:
        header = read_header(stream)
    given = GivenScale(um_per_px, axial_length_mm, px_per_deg, formula)
    chosen = choose_scale(given, camera_px_per_deg(shot, header.shape, header.is_stack))
    file = decode_file(source, chosen)
    return LoadedImage(file.image, sha256_of(source), public_stem(file_name), shot, file.frames)
