"""What a fundus picture says about the retina's sides. It is taken to be a usual fundus view."""

import numpy as np

from aocore.visit.protocol import fundus_axes

# Fixation wanders by up to about half of this, so labels closer together prove nothing.
_LEAST_LABEL_RANGE_DEG = 1.5
_LEAST_CORRELATION = 0.8


def labels_name_the_retina(
    labels_deg: np.ndarray, picture_xy: np.ndarray, eye: str
) -> tuple[bool | None, bool | None]:
    """Tell whether T is the temporal retina, and whether +Y is superior; None if not shown.

    `labels_deg` (n, 2) are tiles' X and Y, and `picture_xy` where those tiles lie in the picture.
    """
    temporal_superior = picture_xy * fundus_axes(eye)

    def agrees(axis: int) -> bool | None:
        if len(labels_deg) < 2 or np.ptp(labels_deg[:, axis]) < _LEAST_LABEL_RANGE_DEG:
            return None
        correlation = np.corrcoef(labels_deg[:, axis], temporal_superior[:, axis])[0, 1]
        return bool(correlation > 0) if abs(correlation) >= _LEAST_CORRELATION else None

    return agrees(0), agrees(1)
