"""What a visit's windows add up to, locus by locus and quadrant by quadrant."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd

from aocore import palette
from aocore.quality.categories import Category, Cause
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG, Missing
from aocore.visit.protocol import CORNER_OFFSET_UM, LOCI, WINDOWS, Meridian, Position
from aocore.visit.sampling import locus_labels

_DOT_OFFSET_DEG = 0.25


class WindowStatus(StrEnum):
    """A window on the quality map. Patchy disease hides among the poor ones unless set apart."""

    RESOLVED = "Cones visible"
    NO_CONES = "Sharp, but no cones seen"
    POOR = "Blur, noise or vessel"
    OVERRULED = "Graded 2 by a clinician"
    FOVEAL = "Too fine to see (central 2°)"
    TRUNCATED = "Truncated"
    NOT_IMAGED = "Not imaged"

    @property
    def colour(self) -> str:
        return {
            WindowStatus.RESOLVED: palette.CATEGORY_COLOURS[Category.RESOLVED],
            WindowStatus.NO_CONES: palette.CAUSE_COLOURS[Cause.NO_CONES],
            WindowStatus.POOR: palette.CATEGORY_COLOURS[Category.UNRESOLVED],
            WindowStatus.OVERRULED: palette.VERMILION,
            WindowStatus.FOVEAL: "#F5D99B",
            WindowStatus.TRUNCATED: palette.CATEGORY_COLOURS[Category.TRUNCATED],
            WindowStatus.NOT_IMAGED: "#E3E5E8",
        }[self]


@dataclass(frozen=True)
class DensityUnit:
    """`per` ends the names of its columns."""

    per: str
    label: str

    @property
    def column(self) -> str:
        return f"density_per_{self.per}"

    @property
    def low(self) -> str:
        return f"density_low_per_{self.per}"

    @property
    def high(self) -> str:
        return f"density_high_per_{self.per}"

    @property
    def overall(self) -> str:
        return f"overall_density_per_{self.per}"

    @property
    def area(self) -> str:
        return f"area_{self.per}"

    @property
    def area_label(self) -> str:
        return self.label.removeprefix("cones per ")


PER_MM2 = DensityUnit("mm2", "cones per mm²")
PER_DEG2 = DensityUnit("deg2", "cones per deg²")


def legend_of(dots: pd.DataFrame) -> list[WindowStatus]:
    """Overruling is rare, so it takes room in a legend only when it shows."""
    return [
        look
        for look in WindowStatus
        if look is not WindowStatus.OVERRULED or (dots["look"] == look).any()
    ]


def looks(windows: pd.DataFrame) -> pd.Series:
    """Each window's `WindowStatus`, by the clinician's grade where there is one."""
    grade = windows["category"].astype(float)
    if "overruled_category" in windows:
        grade = windows["overruled_category"].astype(float).fillna(grade)
    cases = {
        WindowStatus.NOT_IMAGED: grade.isna(),
        WindowStatus.TRUNCATED: grade == Category.TRUNCATED,
        WindowStatus.RESOLVED: grade == Category.RESOLVED,
        # Healthy cones cannot be seen there either, so their absence must not read as disease.
        WindowStatus.FOVEAL: windows["eccentricity_deg"] < UNRESOLVED_RADIUS_DEG,
        WindowStatus.NO_CONES: windows["cause"] == Cause.NO_CONES,
        WindowStatus.OVERRULED: windows["category"].astype(float) != Category.UNRESOLVED,
    }
    chosen = np.select(
        list(cases.values()), [look.value for look in cases], WindowStatus.POOR.value
    )
    return pd.Series(chosen, windows.index)


def summarise_loci(windows: pd.DataFrame, unit: DensityUnit) -> pd.DataFrame:
    """For all 41 loci: the mean density, and how many windows were imaged, were whole, gave a
    density, or were sharp with no cones seen. `reason` is the commonest one for giving none,
    among the whole windows if they have one."""
    look = looks(windows)
    rows = windows.assign(
        imaged=look != WindowStatus.NOT_IMAGED,
        whole=~look.isin([WindowStatus.NOT_IMAGED, WindowStatus.TRUNCATED]),
        no_cones=look == WindowStatus.NO_CONES,
        density=windows[unit.column].astype(float),
    )
    counts = rows.groupby("locus").agg(
        imaged=("imaged", "sum"),
        whole=("whole", "sum"),
        measurable=("density", "count"),
        no_cones=("no_cones", "sum"),
        density=("density", "mean"),
    )
    reasons = rows.assign(reason=why_missing(rows)).query("reason != ''")
    tally = reasons.value_counts(["locus", "whole", "reason"]).reset_index()
    commonest = tally.sort_values("whole", ascending=False, kind="stable").drop_duplicates("locus")
    loci = pd.DataFrame(map(locus_labels, LOCI)).set_index("locus").join(counts)
    numbers = ["imaged", "whole", "measurable", "no_cones"]
    loci[numbers] = loci[numbers].fillna(0).astype(int)
    return loci.assign(reason=commonest.set_index("locus")["reason"]).fillna({"reason": ""})


def why_missing(windows: pd.DataFrame) -> pd.Series:
    """Why each window has no density, naming the cause where the model found it poor."""
    look = looks(windows)
    causes = windows["cause"].map({cause.value: cause.label for cause in Cause})
    reasons = causes.where(look.isin([WindowStatus.POOR, WindowStatus.NO_CONES])).fillna(
        windows["missing_reason"]
    )
    return reasons.mask(look == WindowStatus.FOVEAL, Missing.FOVEAL.value).fillna("").astype(str)


def summarise_quadrants(windows: pd.DataFrame, retinal_deg: np.ndarray) -> pd.DataFrame:
    """The share of each `WindowStatus` in each quadrant's imaged retina, from 2 degrees out.

    It counts the whole montage's windows, so it also finds what lies between the loci.
    """
    look = looks(windows)
    directions = np.array([meridian.direction for meridian in Meridian])
    quadrant = np.array([meridian.value for meridian in Meridian])[
        (retinal_deg @ directions.T).argmax(axis=1)
    ]
    counted = (windows["eccentricity_deg"] >= UNRESOLVED_RADIUS_DEG) & (
        look != WindowStatus.TRUNCATED
    )
    shares = pd.crosstab(quadrant[counted], look[counted].to_numpy(), normalize="index")
    shown = [WindowStatus.RESOLVED.value, WindowStatus.NO_CONES.value, WindowStatus.POOR.value]
    return shares.reindex(columns=shown, fill_value=0.0).rename_axis(index=None, columns=None)


def map_dots(windows: pd.DataFrame, axes: np.ndarray) -> pd.DataFrame:
    """Five dots to a locus for the quality map, at `x` and `y` in the montage's axes.

    Ready-cropped windows have no position, and fill their locus's dots in turn.
    """
    positions = [position.value for position in Position]
    placed = windows[windows["locus"].notna()]
    in_turn = placed.groupby("locus").cumcount().map(dict(enumerate(positions)))
    keys = zip(placed["locus"], placed["position"].fillna(in_turn), strict=True)
    seen = dict(zip(keys, looks(placed), strict=True))
    dots = pd.DataFrame(
        [
            (locus.name, seen.get((locus.name, p), WindowStatus.NOT_IMAGED.value))
            for locus, p in WINDOWS
        ],
        columns=["locus", "look"],
    )
    dots[["x", "y"]] = [
        locus.retinal_deg * axes + _DOT_OFFSET_DEG * position.offset_um / CORNER_OFFSET_UM
        for locus, position in WINDOWS
    ]
    return dots
