"""From a count and its predicted errors to a density with its 95% interval.

A count has two errors. Each doubtful cone adds a variance of its *own*, which averages out over a
larger area. A wrong reading of the mosaic as a whole is *shared* by neighbours, and does not.
"""

import numpy as np
from numpy.typing import ArrayLike

from aocore.cones.spacing import hexagonal_spacing
from aocore.geometry import Scale

# Real cones differ from simulated ones in ways that the network cannot know of. Every count is
# given this much shared error, as an SD, on top of what the network predicts.
UNMODELLED_SHARE = 0.035
# With these factors on the network's two variances, intervals hold on fresh simulated shots.
_OWN_FACTOR, _SHARED_FACTOR = 1.3, 2.0
# Marks are whole, so even a sure count can be a cone out at its area's edge.
_LEAST_VARIANCE = 1.0
_SDS_PER_HALF_WIDTH = 2.0
# A window's interval is narrow enough up to this share of its count plus this many cones.
_WIDEST_SHARE = 0.2
_WIDEST_EXTRA_CONES = 5.0
# With fewer cones than this at the interval's low end, they may all be something else.
_FEWEST_CONES = 2.0


def count_sd(count: ArrayLike, own_variance: ArrayLike, shared_error: ArrayLike) -> np.ndarray:
    """Return the SD of a count, from the sums of both errors over its area."""
    unmodelled = UNMODELLED_SHARE * np.asarray(count)
    predicted = (
        _OWN_FACTOR * np.asarray(own_variance) + _SHARED_FACTOR * np.asarray(shared_error) ** 2
    )
    return np.sqrt(predicted + _LEAST_VARIANCE + unmodelled**2)


def is_narrow_enough(count: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """Say whether the count of a 50 µm window is close enough to use."""
    half_width = _SDS_PER_HALF_WIDTH * sd
    narrow = half_width <= _WIDEST_SHARE * count + _WIDEST_EXTRA_CONES
    return narrow & (count - half_width >= _FEWEST_CONES)


def density_columns(
    count: np.ndarray, sd: np.ndarray, area_px: np.ndarray, scale: Scale
) -> dict[str, np.ndarray]:
    """Return `DENSITY_COLUMNS`. A count of NaN, or a unit that the scale lacks, gives NaN."""
    half_width = _SDS_PER_HALF_WIDTH * sd
    counts = {"": count, "_low": np.maximum(count - half_width, 0), "_high": count + half_width}
    columns = {"cone_count": count}
    for unit, px_per_unit in (("mm2", scale.px_per_mm), ("deg2", scale.px_per_deg)):
        area = np.maximum(area_px, 1) / (px_per_unit or np.nan) ** 2
        columns |= {f"density{end}_per_{unit}": cones / area for end, cones in counts.items()}
    per_mm2 = np.where(count > 0, columns["density_per_mm2"], np.nan)
    return columns | {"spacing_um": 1000 * hexagonal_spacing(per_mm2)}
