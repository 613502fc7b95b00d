"""From a file to an image that is fit to analyse, with its scale and what its name says."""

from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.geometry import RTX1_EXPORT_PX, RTX1_FIELD_DEG, ScaleSource
from aocore.image import RetinalImage
from aocore.io.images import read_frames, read_shape, tiff_bytes
from aocore.io.names import ShotName, parse_shot_name, public_stem
from aocore.io.sources import Source, sha256_of
from aocore.optics.magnification import AXIAL_LENGTH_RANGE_MM, resolve_scale, um_per_deg
from aocore.restoration.frames import average_frames

MAX_PIXELS_AT_ONCE = 50_000_000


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
    """Read a still image, or register and average the frames of a stack or video."""
    file_name = file_name or (source.name if isinstance(source, Path) else "")
    shot = parse_shot_name(file_name)
    rows, columns = read_shape(source)
    if rows * columns > MAX_PIXELS_AT_ONCE:
        raise InputError(
            f"The image is too large to analyse in one piece: {columns:,} x {rows:,} pixels, where "
            f"the limit is {MAX_PIXELS_AT_ONCE // 10**6} million. Import it as a montage."
        )
    frames = read_frames(source)
    first = list(islice(frames, 2))
    picture, is_stack = first[0], len(first) > 1
    px_per_deg = px_per_deg or camera_px_per_deg(shot, picture.shape, is_stack)
    if px_per_deg and um_per_px:
        shortest, longest = map(um_per_deg, AXIAL_LENGTH_RANGE_MM)
        if not shortest <= um_per_px * px_per_deg <= longest:
            um_per_px = None  # No eye has it, so it was meant for other images in the batch.
    scale = resolve_scale(
        um_per_px=um_per_px,
        px_per_deg=px_per_deg,
        axial_length_mm=axial_length_mm,
        formula=formula,
    )
    if is_stack:
        average = average_frames((frame.grey() for frame in chain(first, frames)), scale)
        image, report = average.image, average.report
    else:
        image, report = RetinalImage.from_array(picture.grey(), scale, picture.opaque()), None
    return LoadedImage(image, sha256_of(source), public_stem(file_name), shot, report)


def camera_px_per_deg(
    shot: ShotName | None, shape: tuple[int, int], is_stack: bool = False
) -> float | None:
    """Pixels per degree of the camera's whole export or raw frames; None for any other image."""
    sides_px = (RTX1_EXPORT_PX, RTX1_EXPORT_PX // 2) if is_stack else (RTX1_EXPORT_PX,)
    is_whole_field = shot is not None and shape[0] == shape[1] and shape[0] in sides_px
    return shape[0] / RTX1_FIELD_DEG if is_whole_field else None
