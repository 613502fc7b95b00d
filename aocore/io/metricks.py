"""The files of the Metricks tool (Cooper 2016).

It reads `<name>.tif` with `<name>_coords.csv` (x,y from 1; no header), and one headerless table of
`identifier,axial_length_mm,pixels_per_degree`.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.geometry import Scale, ScaleSource, window_grid, window_sums
from aocore.io.images import tiff_bytes
from aocore.io.names import parse_shot_name, public_stem
from aocore.io.sources import Source
from aocore.io.spreadsheets import csv_bytes
from aocore.io.tables import read_headerless
from aocore.optics.magnification import AXIAL_LENGTH_RANGE_MM, NOMINAL_AXIAL_LENGTH_MM, um_per_deg

METRICKS_FOLDER = "metricks"
COORDS_SUFFIX = "_coords.csv"
SCALES_FILE = f"{METRICKS_FOLDER}/scales.csv"
_CROP_MARK = "_crop"
_MOST_CROPS = 12
_LEAST_CROP_WINDOWS = 4
_SCALE_COLUMNS = ("identifier", "axial_length_mm", "pixels_per_degree")
_PX_PER_DEG_RANGE = (50.0, 5000.0)


@dataclass(frozen=True)
class EyeScale:
    axial_length_mm: float
    px_per_deg: float

    @classmethod
    def of(cls, scale: Scale) -> EyeScale:
        """Return the entry from which Metricks' own formula gives back this scale."""
        nominal_um_per_deg = um_per_deg(NOMINAL_AXIAL_LENGTH_MM, ScaleSource.METRICKS)
        px_per_deg = scale.px_per_deg or nominal_um_per_deg / scale.um_per_px
        stretch = px_per_deg * scale.um_per_px / nominal_um_per_deg
        return cls(NOMINAL_AXIAL_LENGTH_MM * stretch, px_per_deg)


def read_coords(source: Source, shape: tuple[int, ...]) -> np.ndarray:
    """Read cone marks (n, 2), counted from 0, for an image of this shape."""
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
    """Read each row's scale, by its identifier in lower case."""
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
    """Return the row whose identifier is in the file's name; a longer one hides those within it."""
    found = [key for key in scales if key in stem.casefold() and _identifies(key, stem)]
    longest = {scales[a] for a in found if not any(a != b and a in b for b in found)}
    if len(longest) != 1:
        count = "more than one row" if longest else "no row"
        raise InputError(f"The scale table has {count} whose identifier is in this file's name.")
    return longest.pop()


def _identifies(identifier: str, stem: str) -> bool:
    """Say whether it is a part of the name, and not a piece of a number, a time or a position."""
    text = stem.casefold()
    if shot := parse_shot_name(stem):
        camera_part = public_stem(stem).casefold()
        from_its_start = text[text.find(camera_part) :]
        if from_its_start.startswith(identifier) or identifier == f"{shot.taken_at:%Y%m%d%H%M%S}":
            return True
        if camera_part not in identifier:
            text = text.replace(camera_part, " ")
    before = r"(?<!\d)" if identifier[0].isdigit() else ""
    after = r"(?!\d)" if identifier[-1].isdigit() else ""
    return re.search(before + re.escape(identifier) + after, text) is not None


def measurable_crops(measured: np.ndarray, window_px: int) -> list[tuple[int, int, int, int]]:
    """Return boxes (left, top, width, height) of `measured` pixels only, largest first.

    Metricks divides by the whole area of its image, so any other part would lower its density.
    The boxes do not overlap.
    """
    centres_xy = window_grid(measured.shape, window_px)
    windows = pd.DataFrame(centres_xy, columns=["x_px", "y_px"])
    # A window's own density is not enough: its edge may lie on retina that has none.
    windows["is_whole"] = window_sums(measured, centres_xy, window_px) == window_px**2
    grid = windows.pivot(index="y_px", columns="x_px", values="is_whole")
    tops, lefts = (np.rint(axis - (window_px - 1) / 2).astype(int) for axis in grid.axes)
    free = grid.to_numpy(bool, copy=True)
    crops: list[tuple[int, int, int, int]] = []
    while free.any() and len(crops) < _MOST_CROPS:
        rows, columns = _largest_rectangle(free)
        top, bottom = tops[rows[0]], tops[rows[-1]] + window_px
        left, right = lefts[columns[0]], lefts[columns[-1]] + window_px
        if crops and (bottom - top) * (right - left) < _LEAST_CROP_WINDOWS * window_px**2:
            break
        crops.append((int(left), int(top), int(right - left), int(bottom - top)))
        in_rows = (tops + window_px > top) & (tops < bottom)
        in_columns = (lefts + window_px > left) & (lefts < right)
        free[np.ix_(in_rows, in_columns)] = False
    return crops


def _largest_rectangle(free: np.ndarray) -> tuple[range, range]:
    """Return the rows and columns of the largest block of true cells."""
    best_area, best = 0, (range(0), range(0))
    heights = np.zeros(free.shape[1], int)
    for row, cells in enumerate(free):
        heights = np.where(cells, heights + 1, 0)
        # Blocks that end in this row and can still grow to the right: first column and height.
        growing: list[tuple[int, int]] = []
        for column, height in enumerate([*heights.tolist(), 0]):
            first = column
            while growing and growing[-1][1] >= height:
                first, tall = growing.pop()
                if tall * (column - first) > best_area:
                    best_area = tall * (column - first)
                    best = range(row + 1 - tall, row + 1), range(first, column)
            growing.append((first, height))
    return best


def crop_files(
    name: str, pixels: np.ndarray, cones_xy: np.ndarray, crops: list[tuple[int, int, int, int]]
) -> tuple[dict[str, bytes], pd.DataFrame]:
    """Return each crop's image and cones by path, and a table of where the crops lie."""
    files, places = {}, []
    for number, (left, top, width, height) in enumerate(crops, 1):
        stem = name if number == 1 else f"{name}{_CROP_MARK}{number}"
        part = pixels[top : top + height, left : left + width]
        levels = np.rint((part - part.min()) * (255 / (np.ptp(part) or 1)))
        within_xy = cones_xy - (left, top)
        inside = ((within_xy >= -0.5) & (within_xy < (width - 0.5, height - 0.5))).all(axis=1)
        files[f"{METRICKS_FOLDER}/{stem}.tif"] = tiff_bytes(levels.astype(np.uint8))
        files[f"{METRICKS_FOLDER}/{stem}{COORDS_SUFFIX}"] = coords_bytes(within_xy[inside])
        places.append((stem, left, top, width, height))
    return files, pd.DataFrame(places, columns=["name", "x_px", "y_px", "width_px", "height_px"])


def crop_paths(name: str) -> list[str]:
    """List every path that an image's crops can have."""
    stems = [name, *(f"{name}{_CROP_MARK}{n}" for n in range(2, _MOST_CROPS + 1))]
    return [f"{METRICKS_FOLDER}/{stem}{end}" for stem in stems for end in (".tif", COORDS_SUFFIX)]
