"""An eye over all its visits, and what changed, in words."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from aocore.visit.findings import PER_DEG2, PER_MM2, DensityUnit
from aocore.visit.regions import WHOLE, RegionKind
from aocore.visit.summary import describe_area, first_few
from aocore.wording import counted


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
        return [*self._of_outlines(), *describe_changes(self._last_regions), *self._of_whole()]

    @cached_property
    def not_compared(self) -> str:
        """A sentence on the regions that were judged earlier, but give no change now."""
        if self.measurements.empty:
            return ""
        rows, now, overall = self.measurements, self._last_regions, self.unit.overall
        earlier = rows[rows["date"] < rows["date"].max()].dropna(subset=overall)
        lost = now[now["region"].isin(earlier["region"]) & now["change_beyond_noise"].isna()]
        lost = lost[lost[overall] != 0]
        reasons = lost["missing_reason"].fillna("too little judged at both visits")
        groups = [
            f"{first_few(labels.tolist())} ({reason})"
            for reason, labels in lost["label"].groupby(reasons, sort=False)
        ]
        return f"Could not be compared at the last visit: {'; '.join(groups)}." if groups else ""

    @property
    def _last_regions(self) -> pd.DataFrame:
        last = self.measurements[self.measurements["date"] == self.measurements["date"].max()]
        return last[last["kind"].isin([RegionKind.DRAWN, RegionKind.PROTOCOL])]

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

    def _of_whole(self) -> Iterator[str]:
        if (rate := self.rate_of(WHOLE)) is not None:
            yield f"Cones over all the retina that was seen again: {describe_rate(rate)}."
        else:
            yield "Too little retina could be judged at two visits to give a rate."


def describe_changes(regions: pd.DataFrame) -> Iterator[str]:
    """Yield sentences on which of one visit's regions have changed since their first."""
    compared = regions.dropna(subset="change_beyond_noise")
    changed = compared[compared["change_beyond_noise"] == 1].sort_values("change")
    is_lower = changed["change"] < 0
    for direction, these in (("Lower", changed[is_lower]), ("Higher", changed[~is_lower])):
        if names := [f"{r.label} ({describe_change(r.change)})" for r in these.itertuples()]:
            yield f"{direction} than at first, beyond noise: {first_few(names)}."
    if steady := len(compared) - len(changed):
        others = "other region" if len(changed) else "region"
        yield f"No change beyond noise in {counted(steady, others)}."


def describe_change(change: float) -> str:
    """Write a change as a signed percentage. A change from zero has none."""
    return "from none" if np.isnan(change) else f"{change:+z.0%}".replace("-", "\N{MINUS SIGN}")


def describe_rate(rate: pd.Series, briefly: bool = False) -> str:
    """Write a yearly rate with its interval: an area in its unit, anything else in percent."""
    if rate["measure"].startswith("area") or pd.isna(rate["share_per_year"]):
        unit = PER_MM2 if rate["measure"].endswith("mm2") else PER_DEG2
        is_area = rate["measure"].startswith("area")
        style = "{:+z.3f}" if is_area else "{:+,.0f}"
        middle, low, high = map(style.format, rate[["change_per_year", "ci_low", "ci_high"]])
        middle += f" {unit.area_label if is_area else unit.label}"
    else:
        shares = rate[["share_per_year", "share_ci_low", "share_ci_high"]]
        middle, low, high = map("{:+z.1%}".format, shares)
    text = (
        f"{middle} ({low} to {high})"
        if briefly
        else f"{middle} a year (95% interval {low} to {high})"
    )
    return text.replace("-", "\N{MINUS SIGN}")
