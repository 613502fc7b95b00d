"""Reading a table of test points, such as microperimetry's."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from aocore.errors import InputError
from aocore.io.sources import Source
from aocore.io.tables import read_table
from aocore.visit.shapes import MOST_REGIONS

_ALIASES = {
    "name": ("id", "point", "label"),
    "x_px": ("x_pixels",),
    "y_px": ("y_pixels",),
    "x_deg": ("x_degrees",),
    "y_deg": ("y_degrees",),
}
_FURTHEST_DEG = 60
_FURTHEST_PX = 100_000


@dataclass(frozen=True, eq=False)
class PointTable:
    """Positions (n, 2) in a picture's pixels, or in degrees to the right and up from a centre."""

    names: list[str]
    positions: np.ndarray
    in_degrees: bool
    notes: list[str]


def read_point_table(source: Source) -> PointTable:
    table = read_table(source, aliases=_ALIASES)
    units = [unit for unit in ("px", "deg") if table.has(f"x_{unit}") and table.has(f"y_{unit}")]
    if not units:
        raise InputError(
            "The table needs the columns x_deg and y_deg (to the right and up, from the test's "
            "centre), or x_px and y_px (the picture's pixels, from its top left)."
        )
    if len(table) > MOST_REGIONS:
        raise InputError(f"A table of test points has at most {MOST_REGIONS:,} rows.")
    in_degrees = units[0] == "deg"
    limits = (-_FURTHEST_DEG, _FURTHEST_DEG) if in_degrees else (0, _FURTHEST_PX)
    suffixes = ("°", "deg") if in_degrees else ("px",)
    columns = [f"{axis}_{units[0]}" for axis in "xy"]
    x, y = (table.numbers(c, between=limits, units=suffixes, required=True) for c in columns)
    labels = [label or str(number) for number, label in enumerate(table.text("name"), 1)]
    names = [f"Point {label}" if label.isdigit() else label for label in labels]
    [(commonest, count)] = Counter(names).most_common(1)
    if count > 1:
        raise table.error(names.index(commonest), "name", "another point has the same name.")
    unused = [column for column in table.columns if column not in ("name", *columns)]
    notes = [*table.notes, f"Not used: {', '.join(unused)}."] if unused else table.notes
    return PointTable(names, np.array([x, y], float).T, in_degrees, notes)
