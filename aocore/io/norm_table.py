"""Reading a table of normal cone densities."""

import numpy as np
import pandas as pd

from aocore.errors import InputError
from aocore.io.sources import Source
from aocore.io.tables import Sheet, read_table
from aocore.visit.norms import NOMINAL_MM2_PER_DEG2, NORM_COLUMNS
from aocore.visit.protocol import Meridian

MOST_NORM_ROWS = 2000
_DENSITY_RANGE_PER_MM2 = np.array([1000, 400_000])
_ALIASES = {
    "eccentricity_deg": ("ecc_deg", "eccentricity", "degrees"),
    "meridian": (),
    "mean_per_mm2": (),
    "sd_per_mm2": (),
    "mean_per_deg2": (),
    "sd_per_deg2": (),
    "subjects": ("n_subjects", "n", "eyes"),
}
_MERIDIANS: dict[str, tuple[Meridian, ...]] = {
    **{meridian.value: (meridian,) for meridian in Meridian},
    **{meridian.value[0].upper(): (meridian,) for meridian in Meridian},
    "horizontal": (Meridian.NASAL, Meridian.TEMPORAL),
    "vertical": (Meridian.SUPERIOR, Meridian.INFERIOR),
    "all": tuple(Meridian),
}


def read_norm_table(source: Source) -> tuple[pd.DataFrame, list[str]]:
    """Read a norm's values, with notes on what was passed over.

    Densities per mm² are taken to be those of an eye of 24 mm.
    """
    table = read_table(source, ["eccentricity_deg"], _ALIASES)
    if len(table) > MOST_NORM_ROWS:
        raise InputError(f"A table of normal values has at most {MOST_NORM_ROWS:,} rows.")
    mean, sd = _densities_per_deg2(table)
    if table.has("meridian"):
        meridians = table.choices("meridian", _MERIDIANS, required=True)
    else:
        meridians = [tuple(Meridian)] * len(table)
    degrees = table.numbers("eccentricity_deg", between=(0, 90), units=("°", "deg"), required=True)
    subjects = np.array(table.numbers("subjects", between=(2, 100_000)), float)
    columns = zip(NORM_COLUMNS, (meridians, degrees, mean, sd, subjects), strict=True)
    values = pd.DataFrame(dict(columns)).explode("meridian").astype({"meridian": str})
    repeated = values.index[values.duplicated(["meridian", "eccentricity_deg"])]
    if len(repeated):
        raise table.error(repeated[0], "eccentricity_deg", "an earlier row gives the same place.")
    unused = [column for column in table.columns if column not in _ALIASES]
    notes = [*table.notes, f"Not used: {', '.join(unused)}."] if unused else table.notes
    return values.reset_index(drop=True), notes


def _densities_per_deg2(table: Sheet) -> tuple[np.ndarray, np.ndarray]:
    for unit, to_deg2 in (("deg2", 1.0), ("mm2", NOMINAL_MM2_PER_DEG2)):
        names = f"mean_per_{unit}", f"sd_per_{unit}"
        if all(map(table.has, names)):
            lowest, highest = np.rint(_DENSITY_RANGE_PER_MM2 * NOMINAL_MM2_PER_DEG2 / to_deg2)
            mean = table.numbers(names[0], between=(lowest, highest), required=True)
            sd = table.numbers(names[1], between=(lowest / 20, highest), required=True)
            return to_deg2 * np.array(mean), to_deg2 * np.array(sd)
    raise InputError(
        "The table needs the columns mean_per_mm2 and sd_per_mm2, or mean_per_deg2 and sd_per_deg2."
    )
