"""A visit as a clinician reads it, on the page or on paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.quality.status import WindowStatus
from aocore.visit.findings import DensityUnit
from aocore.visit.norms import Norm
from aocore.visit.overview import Overview
from aocore.visit.regions import RegionKind
from aocore.visit.retina_map import RetinaMap

NOT_CONE_LOSS = (
    "Where no cones are seen they may be lost, or only not reflecting. Such retina gives no "
    "density, so the densities beside it can look normal."
)


@dataclass(frozen=True, eq=False)
class VisitSummary:
    """`regions` has a row for each imaged region, and `windows` for each of Sampson's windows.

    A visit of cropped windows has no `overview` and no `retina`. While it `is_updating`, its
    regions are those from before the last change: their shapes may be drawn, but no number shown.
    """

    title: str
    facts: tuple[str, ...]
    fovea: str
    cautions: tuple[str, ...]
    provenance: str
    simulated: bool
    windows: pd.DataFrame
    unit: DensityUnit
    axes: np.ndarray
    overview: Overview | None
    regions: pd.DataFrame
    retina: RetinaMap | None
    norm: Norm
    is_updating: bool = False

    @property
    def whole(self) -> pd.Series | None:
        """The row of all the imaged retina."""
        rows = self.regions[self.regions["kind"] == RegionKind.WHOLE]
        return rows.iloc[0] if len(rows) else None

    @property
    def headline(self) -> str:
        whole = self.whole
        if whole is None:
            return "No retina has been measured at this visit."
        text = (
            f"Of the {describe_area(whole[self.unit.area], self.unit)} imaged, cones were measured "
            f"in {percent(whole['measured_share'])}, no cones were seen in "
            f"{percent(whole['no_cones_share'])}, and {percent(whole['not_judged_share'])} could "
            "not be judged"
        )
        reason = self.main_obstacle
        return f"{text} (mostly: {reason.label.lower()})." if reason else f"{text}."

    @property
    def main_obstacle(self) -> WindowStatus | None:
        """The reason for over half of what could not be judged, if there is one."""
        if self.retina is None:
            return None
        unjudged = ~self.retina.judged & ~self.retina.has(WindowStatus.NOT_IMAGED)
        counts = np.bincount(self.retina.statuses[unjudged], minlength=1)
        return list(WindowStatus)[counts.argmax()] if counts.max() > counts.sum() / 2 else None


def percent(share: float) -> str:
    """Write a share in whole percent, never rounding something away to nothing."""
    return "under 1%" if 0 < share < 0.005 else f"{share:.0%}"


def describe_area(area: float, unit: DensityUnit) -> str:
    return f"{float(f'{area:.3g}'):g} {unit.area_label}"


def describe_density(region: pd.Series, unit: DensityUnit) -> str:
    """Write a region's density with its 95% interval, or else why it has none."""
    if pd.isna(region[unit.column]):
        return f"no density: {region['missing_reason']}"
    text = f"{region[unit.column]:,.0f} {unit.label}"
    if pd.isna(region[unit.low]):
        return text
    return f"{text} ({region[unit.low]:,.0f} to {region[unit.high]:,.0f})"
