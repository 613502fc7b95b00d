"""What became of a window: it was measured, it showed no cones, or why it could not be judged."""

from enum import StrEnum

import numpy as np
import pandas as pd

from aocore import palette
from aocore.quality.categories import Category

NOT_JUDGED_LABEL = "Could not be judged"
NOT_JUDGED_COLOUR = palette.NOT_JUDGED_COLOUR


class WindowStatus(StrEnum):
    # Stored analyses hold positions in this list, so a new member goes at its end.
    MEASURED = "measured"
    NO_CONES = "no-cones"
    BLUR = "blur"
    NOISE = "noise"
    VESSEL = "vessel"
    TOO_FINE = "too-fine"
    UNCLEAR = "unclear"
    TRUNCATED = "truncated"
    GRADED_POOR = "graded-poor"
    NOT_IMAGED = "not-imaged"

    @property
    def label(self) -> str:
        return _WORDS[self][0]

    @property
    def explanation(self) -> str:
        return _WORDS[self][1]

    @property
    def colour(self) -> str:
        return palette.STATUS_COLOURS[self]

    @property
    def is_judged(self) -> bool:
        return self in (WindowStatus.MEASURED, WindowStatus.NO_CONES)

    @property
    def code(self) -> int:
        """Return the number that stands for it in a map."""
        return STATUSES.index(self)


STATUSES = tuple(WindowStatus)
# What the `cause` column can hold, and what a clinician can put in its place.
CAUSES = STATUSES[1:7]

_WORDS = {
    WindowStatus.MEASURED: ("Measured", "The cones could be counted closely enough to use."),
    WindowStatus.NO_CONES: (
        "No cones seen",
        "The picture is sharp here, but shows no cones. That alone does not prove them lost.",
    ),
    WindowStatus.BLUR: ("Blur", "The picture is too blurred to count cones."),
    WindowStatus.NOISE: ("Noise", "Too little light came back to count cones."),
    WindowStatus.VESSEL: ("Vessel or shadow", "Something lies over the cones."),
    WindowStatus.TOO_FINE: (
        "Too fine",
        "The cones lie closer than the camera can resolve, as in a healthy fovea.",
    ),
    WindowStatus.UNCLEAR: (
        "Unclear",
        "The picture does not show whether cones are absent or only hidden, as by blur.",
    ),
    WindowStatus.TRUNCATED: ("Cut off", "Over 5% of the window lies outside the picture."),
    WindowStatus.GRADED_POOR: ("Set aside by a person", "A person found the cones not visible."),
    WindowStatus.NOT_IMAGED: ("Not imaged", "No picture covers this place."),
}


def window_status(windows: pd.DataFrame) -> pd.Series:
    """Return the value of each window's `WindowStatus`.

    The table needs `category`, `cause`, and a count or a density. A person's
    `overruled_category` and `overruled_cause` are heeded where it has them.
    """

    def column(name: str, empty: float | str) -> np.ndarray:
        kind = object if isinstance(empty, str) else float
        if name not in windows:
            return np.full(len(windows), empty, kind)
        values = windows[name].astype(kind) if kind is object else windows[name]
        return values.to_numpy(kind, na_value=empty)

    category, graded = column("category", np.nan), column("overruled_category", np.nan)
    cause, their_cause = column("cause", ""), column("overruled_cause", "")
    numbers = [
        column(name, np.nan) for name in ("cone_count", "density_per_mm2", "density_per_deg2")
    ]
    graded_poor = graded == Category.UNRESOLVED
    cases: list[tuple[np.ndarray, str | np.ndarray]] = [
        (np.isnan(category), WindowStatus.NOT_IMAGED.value),
        (graded == Category.TRUNCATED, WindowStatus.TRUNCATED.value),
        (np.isfinite(np.array(numbers)).any(axis=0) & ~graded_poor, WindowStatus.MEASURED.value),
        (category == Category.TRUNCATED, WindowStatus.TRUNCATED.value),
        (their_cause != "", their_cause),
        (graded_poor & (category != Category.UNRESOLVED), WindowStatus.GRADED_POOR.value),
        (cause != "", cause),
    ]
    status = np.full(len(windows), WindowStatus.UNCLEAR.value, object)
    for applies, value in reversed(cases):  # So that the first case that applies has the last word.
        status[applies] = value if isinstance(value, str) else value[applies]
    return pd.Series(status, windows.index, dtype=str, name="status")
