"""What is measured on cones, where, and how a visit's regions become its one value."""

from dataclasses import dataclass

import pandas as pd

SHARES = ["measured_share", "no_cones_share", "not_judged_share"]


@dataclass(frozen=True)
class Measure:
    """`column` is one of a region's. `meaning` reads after the name in a sentence."""

    column: str
    name: str
    unit: str
    meaning: str
    decimals: int = 0

    @property
    def label(self) -> str:
        return f"{self.name} ({self.unit})"

    def number(self, value: float, *, fine: bool = False) -> str:
        """Write a value. A rate, being small, is `fine` and gets one more decimal if it has any."""
        decimals = self.decimals + (fine and self.decimals > 0)
        text = f"{round(value, decimals) + 0.0:,.{decimals}f}"
        return text.replace("-", "\N{MINUS SIGN}")


_OVERALL = "is over all judged retina, so sharp areas with no cones seen count as zero"
_SURVIVORS = "describes only the retina where cones were seen, which can look normal in disease"
OVERALL_PER_MM2 = Measure("overall_density_per_mm2", "Cone density", "cones/mm²", _OVERALL)
OVERALL_PER_DEG2 = Measure("overall_density_per_deg2", "Cone density", "cones/deg²", _OVERALL)
SEEN_PER_MM2 = Measure("density_per_mm2", "Density where cones are seen", "cones/mm²", _SURVIVORS)
SEEN_PER_DEG2 = Measure(
    "density_per_deg2", "Density where cones are seen", "cones/deg²", _SURVIVORS
)
SPACING = Measure("spacing_um", "Cone spacing", "µm", _SURVIVORS, decimals=2)
PLACE_MEASURES = (OVERALL_PER_MM2, OVERALL_PER_DEG2, SEEN_PER_MM2, SEEN_PER_DEG2, SPACING)
LESION_AREA = Measure(
    "area_mm2",
    "Lesion area",
    "mm²",
    "is the retina that is sharp with no cones seen, and so depends on how much was imaged",
    decimals=3,
)
# Between visits, only retina that was judged at all of them can show growth.
FOLLOWED_LESION_AREA = Measure(
    "common_area_mm2",
    "Lesion area",
    "mm²",
    "is the retina that is sharp with no cones seen, within what could be judged at every visit",
    decimals=3,
)


@dataclass(frozen=True)
class Place:
    """One region, or all the protocol's regions at one eccentricity. `label` follows "at"."""

    label: str
    kind: str
    regions: tuple[str, ...]


def visit_values(regions: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """Return each visit's row with `value` and `SHARES`, averaged over its regions.

    `regions` has visit_id, region, value and `SHARES`. Meridians differ in density, so a region
    that drops out would look like a change. An eye therefore uses the regions that have a value at
    most of its `visits`, and a visit that lacks one of those has no value.
    """
    rows = regions.merge(visits[["visit_id", "subject", "eye"]], on="visit_id")
    eye = rows.groupby(["subject", "eye"]).ngroup()
    times_measured = rows.value.groupby([eye, rows.region]).transform("count")
    is_used = times_measured == times_measured.groupby(eye).transform("max")
    needed = rows.region[is_used].groupby(eye).transform("nunique")
    by_visit = rows[is_used].assign(needed=needed).groupby("visit_id")
    is_whole = by_visit.value.count() == by_visit.needed.first()
    # The shares take in every region, so that the hard-to-judge ones stay in sight.
    values = rows.groupby("visit_id")[SHARES].mean()
    return visits.join(values.assign(value=by_visit.value.mean().where(is_whole)), on="visit_id")


def earliest_visits(visits: pd.DataFrame) -> pd.DataFrame:
    """Keep each eye's earliest visit, so that years of disease are not averaged together."""
    return visits.sort_values("visit_date", kind="stable").drop_duplicates(["subject", "eye"])


def close_visit_pairs(values: pd.DataFrame, within_days: int) -> pd.DataFrame:
    """Keep each eye's first two successive visits with values that lie this close, in order."""
    known = values.dropna(subset="value").sort_values(["subject", "eye", "visit_date"])
    eye = known.groupby(["subject", "eye"]).ngroup()
    is_close = known.visit_date.groupby(eye).diff().dt.days <= within_days
    is_second = is_close & (is_close.groupby(eye).cumsum() == 1)
    return known[is_second | is_second.shift(-1, fill_value=False)]


def fellow_eye_pairs(regions: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """Return each subject's right and left eye, on the first day with regions measured in both."""
    rows = regions.dropna(subset="value").merge(visits, on="visit_id")
    rows = rows[rows.duplicated(["subject", "visit_date", "region"], keep=False)]
    rows = rows[rows.visit_date == rows.groupby("subject").visit_date.transform("min")]
    return rows.groupby(["subject", "eye", "visit_id"], as_index=False).value.mean()
