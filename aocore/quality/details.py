"""Every cone metric of one window, in the units that its scale supports."""

import numpy as np
import pandas as pd

from aocore.cones.metrics import mosaic_metrics
from aocore.cones.spacing import hexagonal_density, yellott_spacing
from aocore.geometry import Scale, crop_windows, window_corners
from aocore.image import RetinalImage
from aocore.quality.survey import NetworkOutput

# Field of MosaicMetrics: its label, and the power of length in its unit.
_METRICS = {
    "bound_count": ("Bound cells", 0),
    "bound_density": ("Bound density", -2),
    "nearest_distance": ("Nearest-neighbour distance", 1),
    "intercell_distance": ("Inter-cell distance", 1),
    "furthest_distance": ("Furthest-neighbour distance", 1),
    "voronoi_area": ("Voronoi area", 2),
    "six_sided_share": ("Share of six-sided cells", 0),
    "area_regularity": ("Regularity of Voronoi area", 0),
    "sides_regularity": ("Regularity of sides", 0),
    "nearest_regularity": ("Regularity of nearest-neighbour distance", 0),
    "intercell_regularity": ("Regularity of inter-cell distance", 0),
}


def window_details(
    image: RetinalImage, network_output: NetworkOutput, window: pd.Series
) -> pd.DataFrame:
    """Rows of metric, value and unit for a row of `measure_windows`; none if it has no density."""
    rows: list[tuple[str, float, str]] = []
    if pd.notna(window["cone_count"]):
        centre_xy, scale = window[["x_px", "y_px"]].to_numpy(float), network_output.scale
        left, top = window_corners(centre_xy, scale.window_px)[0] - 0.5
        box = (left, top, left + scale.window_px, top + scale.window_px)
        metrics = mosaic_metrics(network_output.cones_xy, box)
        pixels = crop_windows(image.infilled, centre_xy, scale.window_px)[0]
        spacing_px = yellott_spacing(pixels, scale.um_per_px)
        rows = [
            ("Cones", window["cone_count"], ""),
            ("Density", window["density_per_mm2"], "per mm²"),
            ("Density", window["density_per_deg2"], "per deg²"),
        ]
        for label, value_px, power in (
            *(
                (label, getattr(metrics, field), power)
                for field, (label, power) in _METRICS.items()
            ),
            ("Spacing from Yellott's ring", spacing_px, 1),
            ("Density from Yellott's ring", hexagonal_density(spacing_px), -2),
        ):
            rows += [
                (label, value_px * factor, unit) for unit, factor in _units(scale, power).items()
            ]
    return pd.DataFrame(rows, columns=["metric", "value", "unit"]).dropna(ignore_index=True)


def _units(scale: Scale, power: int) -> dict[str, float]:
    """What turns pixels to that power into each unit; NaN where the scale is not known."""
    mm, deg = (1 / (px or np.nan) for px in (scale.px_per_mm, scale.px_per_deg))
    return {
        0: {"": 1.0},
        1: {"µm": 1000 * mm, "arcmin": 60 * deg},
        2: {"µm²": (1000 * mm) ** 2, "arcmin²": (60 * deg) ** 2},
        -2: {"per mm²": mm**-2, "per deg²": deg**-2},
    }[power]
