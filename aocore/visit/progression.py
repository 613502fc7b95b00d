"""An eye over all its visits, and what changed, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aocore.visit.findings import PER_DEG2, PER_MM2, DensityUnit
from aocore.visit.regions import WHOLE, RegionKind
from aocore.visit.summary import describe_area
from aocore.wording import counted

_MOST_NAMED = 8


@dataclass(frozen=True, eq=False)
class FollowUp:
    """`measurements` has a row for each aligned visit and region, oldest first, with its `date`.

    `rates` has a row for each region and measure. Both are empty if no two visits are aligned.
    """

    measurements: pd.DataFrame
    rates: pd.DataFrame

    @cached_property
    def unit(self) -> DensityUnit:
        """Per mm², unless a visit has no axial length and all of them have degrees."""
        wholes = self.measurements[self.measurements["kind"] == RegionKind.WHOLE]
        in_degrees = wholes["area_mm2"].isna().any() and wholes["area_deg2"].notna().all()
        return PER_DEG2 if in_degrees else PER_MM2

    @cached_property
    def latest(self) -> pd.DataFrame:
        """Each region's row at the last visit that imaged it, by name."""
        rows = self.measurements.drop_duplicates("region", keep="last").set_index("region")
        return rows.reindex(self.measurements["region"].unique())

    def rate_of(self, region: str) -> pd.Series | None:
        """Return a region's first rate: of its area or else of its overall density."""
        rates = self.rates[self.rates["region"] == region]
        return rates.iloc[0] if len(rates) else None

    @cached_property
    def findings(self) -> list[str]:
        """Plain sentences on what changed, the gravest first."""
        if self.measurements.empty:
            return []
        return [*self._of_outlines(), *self._of_regions(), *self._of_whole()]

    def _of_outlines(self) -> Iterator[str]:
        outlines = self.measurements[self.measurements["kind"] == RegionKind.OUTLINE]
        for name, rows in outlines.groupby("region", sort=False):
            first, last = (
                f"{describe_area(row[self.unit.area], self.unit)} on {row['date']}"
                for row in (rows.iloc[0], rows.iloc[-1])
            )
            text = f"{name}: {first}" + (f", {last}." if len(rows) > 1 else ".")
            if (rate := self.rate_of(name)) is not None:
                text += f" On retina judged at every visit, {describe_rate(rate)}."
            if rows["edge_not_imaged"].any():
                text += " Part of its edge was not imaged or not judged, so it may be larger."
            if rows["confirmed_by"].isna().any():
                text += " Not yet confirmed at every visit."
            yield text

    def _of_regions(self) -> Iterator[str]:
        rows = self.measurements
        last = rows[rows["date"] == rows["date"].max()]
        regions = last[last["kind"].isin([RegionKind.DRAWN, RegionKind.PROTOCOL])]
        compared = regions.dropna(subset="change_beyond_noise")
        changed = compared[compared["change_beyond_noise"] == 1].sort_values("change")
        for direction, these in (
            ("Lower", changed[changed["change"] < 0]),
            ("Higher", changed[~(changed["change"] < 0)]),
        ):
            if len(these):
                names = [f"{r.label} ({describe_change(r.change)})" for r in these.itertuples()]
                yield f"{direction} than at first, beyond noise: {_listed(names)}."
        if steady := len(compared) - len(changed):
            others = "other region" if len(changed) else "region"
            yield f"No change beyond noise in {counted(steady, others)}."
        earlier = rows[rows["date"] < rows["date"].max()].dropna(subset=self.unit.overall)
        lost = regions[
            regions["region"].isin(earlier["region"]) & regions["change_beyond_noise"].isna()
        ]
        lost = lost[lost[self.unit.overall] != 0]
        if len(lost):
            reasons = lost["missing_reason"].fillna("too little judged at both")
            names = [f"{label} ({why})" for label, why in zip(lost["label"], reasons, strict=True)]
            yield f"Could not be compared at the last visit: {_listed(names)}."

    def _of_whole(self) -> Iterator[str]:
        if (rate := self.rate_of(WHOLE)) is not None:
            yield f"Cones over all the retina that was seen again: {describe_rate(rate)}."
        else:
            yield "Too little retina could be judged at two visits to give a rate."


def describe_change(change: float) -> str:
    """Write a change as a signed percentage. A change from zero has none."""
    return "from none" if np.isnan(change) else f"{change:+.0%}".replace("-", "\N{MINUS SIGN}")


def describe_rate(rate: pd.Series, briefly: bool = False) -> str:
    """Write a yearly rate with its interval: an area in its unit, anything else in percent."""
    if rate["measure"].startswith("area") or pd.isna(rate["share_per_year"]):
        unit = PER_MM2 if rate["measure"].endswith("mm2") else PER_DEG2
        is_area = rate["measure"].startswith("area")
        style = "{:+.3f}" if is_area else "{:+,.0f}"
        middle, low, high = map(style.format, rate[["change_per_year", "ci_low", "ci_high"]])
        middle += f" {unit.area_label if is_area else unit.label}"
    else:
        shares = rate[["share_per_year", "share_ci_low", "share_ci_high"]]
        middle, low, high = map("{:+.1%}".format, shares)
    text = (
        f"{middle} ({low} to {high})"
        if briefly
        else f"{middle} a year (95% interval {low} to {high})"
    )
    return text.replace("-", "\N{MINUS SIGN}")


def _listed(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
