"""The files of the Metricks tool (Cooper 2016).

It reads `<name>.tif` with `<name>_coords.csv` (x,y from 1; no header), and one headerless table of
`identifier,axial_length_mm,pixels_per_degree`.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource
from aocore.io.sources import Source
from aocore.io.spreadsheets import csv_bytes
from aocore.io.tables import read_headerless
from aocore.optics.magnification import AXIAL_LENGTH_RANGE_MM, NOMINAL_AXIAL_LENGTH_MM, um_per_deg

METRICKS_FOLDER = "metricks"
COORDS_SUFFIX = "_coords.csv"
_SCALE_COLUMNS = ("identifier", "axial_length_mm", "pixels_per_degree")
_PX_PER_DEG_RANGE = (50.0, 5000.0)


@dataclass(frozen=True)
class EyeScale:
    axial_length_mm: float
    px_per_deg: float

    @classmethod
    def of(cls, scale: Scale) -> "EyeScale":
        """The entry from which Metricks' own formula gives back this scale."""
        nominal_um_per_deg = um_per_deg(NOMINAL_AXIAL_LENGTH_MM, ScaleSource.METRICKS)
        px_per_deg = scale.px_per_deg or nominal_um_per_deg / scale.um_per_px
        stretch = px_per_deg * scale.um_per_px / nominal_um_per_deg
        return cls(NOMINAL_AXIAL_LENGTH_MM * stretch, px_per_deg)


def read_coords(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """Cone marks (n, 2), counted from 0, for an image of this shape."""
    table = read_headerless(source, ["x", "y"])
    x, y = (
        table.numbers(axis, between=(0, size + 1), required=True)
        for axis, size in zip("xy", shape[::-1], strict=True)
    )
    return np.unique(np.column_stack([np.array(x), np.array(y)]), axis=0) - 1


def coords_bytes(cones_xy: np.ndarray) -> bytes:
    frame = pd.DataFrame(cones_xy + 1, columns=["x", "y"])
    return csv_bytes(frame, header=False, decimals=3)


def read_scale_table(source: Source) -> dict[str, EyeScale]:
    table = read_headerless(source, _SCALE_COLUMNS)
    rows = zip(
        table.text("identifier", required=True),
        table.numbers("axial_length_mm", between=AXIAL_LENGTH_RANGE_MM, required=True),
        table.numbers("pixels_per_degree", between=_PX_PER_DEG_RANGE, required=True),
        strict=True,
    )
    scales: dict[str, EyeScale] = {}
    for index, (identifier, *values) in enumerate(rows):
        scale = EyeScale(*np.array(values, float).tolist())
        if scales.setdefault(str(identifier).casefold(), scale) != scale:
            raise table.error(index, "identifier", "an earlier row gives it another scale.")
    return scales


def scale_table_bytes(scales: Mapping[str, EyeScale]) -> bytes:
    rows = [(name, s.axial_length_mm, s.px_per_deg) for name, s in scales.items()]
    return csv_bytes(pd.DataFrame(rows, columns=_SCALE_COLUMNS), header=False, decimals=6)


def scale_for(stem: str, scales: Mapping[str, EyeScale]) -> EyeScale:
    """The row whose identifier is part of the file's name; a longer one hides those within it."""
    found = [identifier for identifier in scales if identifier in stem.casefold()]
    longest = {scales[a] for a in found if not any(a != b and a in b for b in found)}
    if len(longest) != 1:
        count = "more than one row" if longest else "no row"
        raise InputError(f"The scale table has {count} whose identifier is in this file's name.")
    return longest.pop()
