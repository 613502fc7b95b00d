"""A visit as a clinician reads it, on the page or on paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.quality.status import WindowStatus
from aocore.visit.findings import DensityUnit
from aocore.visit.norms import Norm, is_abnormal
from aocore.visit.overview import Overview
from aocore.visit.regions import RegionKind
from aocore.visit.retina_map import RetinaMap
from aocore.wording import counted, listed

# From this share of a region with no cones seen, its density alone would mislead.
MUCH_NO_CONES_SHARE = 0.25
_MOST_NAMED = 6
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
    def listed_regions(self) -> pd.DataFrame:
        """The drawn regions and the protocol's, without the outlines and the whole."""
        return self.regions[self.regions["kind"].isin([RegionKind.DRAWN, RegionKind.PROTOCOL])]

    @property
    def regions_below_the_norm(self) -> pd.DataFrame:
        """From the lowest up."""
        low = self.regions[self.regions["z_score"] < 0].sort_values("z_score")
        return low[low["z_score"].map(is_abnormal).astype(bool)]

    @property
    def findings(self) -> list[str]:
        """Plain sentences on the regions that are not as in a healthy eye."""
        regions, sentences = self.listed_regions, []
        # First, since a region with no cones left has no density, and so is never below the norm.
        if bare := regions["label"][regions["no_cones_share"] >= MUCH_NO_CONES_SHARE].tolist():
            sentences.append(f"No cones seen in a quarter or more of: {first_few(bare)}.")
        compared = counted(regions["z_score"].count(), "region")
        if below := self.regions_below_the_norm["label"].tolist():
            sentences.append(f"Below the normal range: {first_few(below)} ({compared} compared).")
        elif regions["z_score"].count():
            sentences.append(f"No density is below the normal range ({compared} compared).")
        else:
            sentences.append("No region has both a density and a norm to compare it with.")
        return sentences

    @property
    def main_obstacle(self) -> WindowStatus | None:
        """The reason for over half of what could not be judged, if there is one."""
        if self.retina is None:
            return None
        unjudged = ~self.retina.judged & ~self.retina.has(WindowStatus.NOT_IMAGED)
        counts = np.bincount(self.retina.statuses[unjudged], minlength=1)
        return list(WindowStatus)[counts.argmax()] if counts.max() > counts.sum() / 2 else None


def first_few(names: list[str]) -> str:
    """Return "a, b and c", or from a long list "a, b and 9 more"."""
    more = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{more} more"] if more > 0 else names)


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
