"""Comparing the aligned visits of one eye, always on retina that was judged at both."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from typing import Any

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage

from aocore.geometry import WINDOW_UM, Scale
from aocore.quality.intervals import UNMODELLED_SHARE
from aocore.quality.status import WindowStatus
from aocore.visit.alignment import Alignment
from aocore.visit.rates import fit_rate, is_beyond_noise
from aocore.visit.regions import RegionKind
from aocore.visit.retina_map import Cells, RetinaMap
from aocore.visit.shapes import Shape, joined

# What the day adds to a density's SD, however sharp the image: other cones reflect, and on some
# days rods do. It is set by one real eye over 21 days: see docs/validation/progression.md.
BETWEEN_VISIT_SD = 0.045
# How far the whole edge of an area with no cones seen may lie from its true place (SD).
EDGE_SD_UM = 8.0
_LEAST_AREA_SD_UM2 = 4000.0
_LEAST_SHARED_WINDOWS = 2
_SAME_REGION_OVERLAP = 0.8
_CHANGE_MAP_CELLS = 15  # About 185 µm, in which 20% stands out from the noise of counting.
CHANGE_COLUMNS = ["change", "change_beyond_noise", "common_area_mm2"]
RATE_COLUMNS = [
    *("region", "measure", "visits", "change_per_year", "ci_low", "ci_high"),
    *("share_per_year", "share_ci_low", "share_ci_high"),
]

Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class MeasuredVisit:
    """One visit's `regions` by name, with its maps, all in its own montage's pixels.

    `followed_images` are the tiles whose place on the eye's retina is sure.
    """

    id: int
    years: float
    scale: Scale
    regions: dict[str, Row]
    retina: RetinaMap
    judged: Shape
    followed_images: frozenset[int]
    to_baseline: Alignment

    @cached_property
    def followed(self) -> np.ndarray:
        return self.retina.on_images(self.followed_images)

    def values_of(self, other: MeasuredVisit, values: np.ndarray) -> np.ndarray:
        """Return the values of another visit's cells at this visit's cells."""
        to_other = self.to_baseline.then(other.to_baseline.inverse)
        return other.retina.resample(
            values, lambda cells_xy: to_other(self.retina.to_frame(cells_xy)), self.followed.shape
        )

    def per_baseline_px(self, row: Row, density: str) -> float:
        """Return a density in a unit that no axial length changes."""
        if self.scale.px_per_mm:
            per_px = row[f"{density}_per_mm2"] / self.scale.px_per_mm**2
        else:
            per_px = row[f"{density}_per_deg2"] / (self.scale.px_per_deg or np.nan) ** 2
        return per_px / self.to_baseline.magnification**2


@dataclass(frozen=True, eq=False)
class Comparison:
    """`changes` holds `CHANGE_COLUMNS` by visit id and region; `rates` has `RATE_COLUMNS`."""

    changes: dict[tuple[int, str], Row]
    rates: list[Row]


@dataclass(frozen=True, eq=False)
class _Series:
    """One measure of one region at the visits that can be compared.

    `sds` judge one change, so later visits cannot alter them. `fit_sds` weigh the visits in a rate,
    and are evened out, so that a value near zero does not outweigh the rest.
    """

    visits: list[MeasuredVisit]
    values: np.ndarray
    sds: np.ndarray
    fit_sds: np.ndarray

    def times(self, factor: float) -> _Series:
        return _Series(self.visits, self.values * factor, self.sds * factor, self.fit_sds * factor)


def compare_visits(visits: Sequence[MeasuredVisit]) -> Comparison:
    """Find each region's change from its first visit, and its yearly rates. Oldest visit first."""
    comparer, result = _Comparer(visits), Comparison({}, [])
    kinds = {name: row["kind"] for visit in visits for name, row in visit.regions.items()}
    for name, kind in kinds.items():
        is_outline = kind == RegionKind.OUTLINE
        measures = dict(comparer.areas(name) if is_outline else comparer.densities(name))
        for measure, series in measures.items():
            if len(series.visits) > 1 and series.values.any():
                result.rates.append(_rate_row(name, measure, series))
        if measures:
            measure, series = next(iter(measures.items()))
            for visit, change in zip(series.visits, _changes(series, measure), strict=True):
                result.changes[visit.id, name] = change
    return result


def change_map(earlier: MeasuredVisit, later: MeasuredVisit) -> np.ndarray:
    """Return the change in cones around each of the earlier visit's cells, as a share.

    It is NaN where the retina was not judged at both visits, or showed no cones at either.
    """
    statuses = (WindowStatus.MEASURED, WindowStatus.NO_CONES)
    had_cones, had_none = (earlier.retina.has(status) & earlier.followed for status in statuses)
    has_cones, has_none = (
        earlier.values_of(later, later.retina.has(status) & later.followed) for status in statuses
    )
    both = had_cones & has_cones
    later_counts = earlier.values_of(later, later.retina.cone_counts)
    cell_ratio = (later.retina.cell_px * later.to_baseline.magnification) / (
        earlier.retina.cell_px * earlier.to_baseline.magnification
    )
    shared, before, after = (
        ndimage.uniform_filter((values * both).astype(np.float32), _CHANGE_MAP_CELLS)
        for values in (both, earlier.retina.cone_counts, later_counts / cell_ratio**2)
    )
    # A lesion's new ground is not averaged in, so that it does not seem to spread beyond its edge.
    cases = [both & (shared >= 1 / 3), had_cones & has_none, had_none & has_cones]
    return np.select(cases, [after / np.maximum(before, 1e-3) - 1, -1.0, 1.0], np.nan)


class _Comparer:
    def __init__(self, visits: Sequence[MeasuredVisit]) -> None:
        self.visits = visits
        # One visit's scale serves for all, so that the same cones never make a change per mm².
        scaled = next((visit for visit in visits if visit.scale.px_per_mm), visits[0])
        magnification = scaled.to_baseline.magnification
        self.unit = "mm2" if scaled.scale.px_per_mm else "deg2"
        px_per_unit = scaled.scale.px_per_mm or scaled.scale.px_per_deg or np.nan
        self.px_per_unit = px_per_unit * magnification
        self.um_per_px = scaled.scale.um_per_px / magnification
        self._cells = cache(self._find_cells)
        self._shared = cache(self._find_shared)

    def densities(self, name: str) -> Iterator[tuple[str, _Series]]:
        """Yield the overall density first, since lost retina cannot drop out of it."""
        measured = (WindowStatus.MEASURED,)
        for density, statuses in (
            ("overall_density", (*measured, WindowStatus.NO_CONES)),
            ("density", measured),
        ):
            if series := self._density_series(name, density, statuses):
                series = series.times(self.px_per_unit**2)
                yield f"{density}_per_{self.unit}", series
                if density == "density" and self.unit == "mm2" and series.values.all():
                    yield from self._spacings(name, series)

    def areas(self, name: str) -> Iterator[tuple[str, _Series]]:
        """Yield an outline's area within the retina that was judged at every visit."""
        visits = [visit for visit in self.visits if name in visit.regions]
        outlines = [
            joined([v.to_baseline.carry(v.regions[name]["shape"]) & self._judged_at_all])
            for v in visits
        ]
        areas_px = np.array([outline.area for outline in outlines])
        if areas_px.any():
            lengths_px = np.array([outline.length for outline in outlines])
            edge_sds_px = lengths_px * EDGE_SD_UM / self.um_per_px
            sds_px = np.hypot(edge_sds_px, _LEAST_AREA_SD_UM2 / self.um_per_px**2)
            # Growth is seldom straight, so every visit weighs the same in the rate.
            rms_px = np.full(len(visits), np.sqrt(np.mean(sds_px**2)))
            series = _Series(visits, areas_px, sds_px, rms_px)
            yield f"area_{self.unit}", series.times(self.px_per_unit**-2)

    @cached_property
    def _judged_at_all(self) -> Shape:
        judged = (visit.to_baseline.carry(visit.judged) for visit in self.visits)
        return joined([reduce(shapely.intersection, judged)])

    def _spacings(self, name: str, densities: _Series) -> Iterator[tuple[str, _Series]]:
        """Yield the spacing, corrected like the density for scale and for the retina compared."""
        rows = [visit.regions[name] for visit in densities.visits]
        own = np.array([row["spacing_um"] * np.sqrt(row["density_per_mm2"]) for row in rows])
        if np.isfinite(own).any():
            spacings_um = np.where(np.isnan(own), np.nanmean(own), own) / np.sqrt(densities.values)
            sds = spacings_um.mean() * densities.fit_sds / densities.values.mean() / 2
            yield "spacing_um", _Series(densities.visits, spacings_um, sds, sds)

    def _density_series(
        self, name: str, density: str, statuses: tuple[WindowStatus, ...]
    ) -> _Series | None:
        own = {v: v.per_baseline_px(v.regions[name], density) for v in self._that_have(name)}
        usable = [
            visit
            for visit, value in own.items()
            if np.isfinite(value) and np.isfinite(self._on_shared(name, visit, visit, statuses))
        ]
        if not usable:
            return None
        first, values = usable[0], {usable[0]: own[usable[0]]}
        for visit in usable[1:]:
            before = own[first] * self._on_shared(name, first, visit, statuses)
            after = own[visit] * self._on_shared(name, visit, first, statuses)
            if np.isfinite(before + after) and self._is_same_region(name, first, visit):
                values[visit] = own[first] * after / before if before else own[first] + after
        levels = np.array(list(values.values()))
        rows = [visit.regions[name] for visit in values]
        # The error that the network predicts is new in each shot. The rest repeats, and cancels.
        count_sds = np.fmax([row["relative_sd"] for row in rows], UNMODELLED_SHARE)
        relative_sds = np.sqrt(count_sds**2 - UNMODELLED_SHARE**2 + BETWEEN_VISIT_SD**2)
        edge_sds = np.zeros(len(rows))
        if WindowStatus.NO_CONES in statuses:
            edge_sds = np.maximum.accumulate(levels) * [self._share_sd(row) for row in rows]
        sds, fit_sds = (np.hypot(relative_sds * at, edge_sds) for at in (levels, levels.mean()))
        return _Series(list(values), levels, sds, fit_sds)

    def _that_have(self, name: str) -> list[MeasuredVisit]:
        return [v for v in self.visits if v.regions.get(name, {}).get("shape") is not None]

    def _share_sd(self, row: Row) -> float:
        """Return the SD of the share with no cones seen, which comes from the place of its edge."""
        judged_share = row["measured_share"] + row["no_cones_share"]
        none_share = row["no_cones_share"] / judged_share
        judged_px = row["shape"].area * np.nan_to_num(row["imaged_share"], nan=1) * judged_share
        edge_sd = EDGE_SD_UM / self.um_per_px / np.sqrt(judged_px)
        return float(edge_sd * 2 * np.sqrt(none_share * (1 - none_share)))

    def _on_shared(
        self,
        name: str,
        visit: MeasuredVisit,
        other: MeasuredVisit,
        statuses: tuple[WindowStatus, ...],
    ) -> float:
        """Return a region's density on the retina that two visits share, over its own density.

        That is exactly 1 if they share it all, and NaN if they share too little.
        """
        cells = self._cells(name, visit)
        own = self._shared(visit, None, statuses)[cells]
        shared = self._shared(visit, other, statuses)[cells]
        window_cells = (WINDOW_UM / visit.scale.um_per_px / visit.retina.cell_px) ** 2
        if shared.sum() < max(min(_LEAST_SHARED_WINDOWS * window_cells, 0.45 * len(own)), 1):
            return np.nan
        counts = visit.retina.cone_counts[cells]
        return counts[shared].mean() / counts[own].mean() if counts[own].any() else 1.0

    def _is_same_region(self, name: str, first: MeasuredVisit, later: MeasuredVisit) -> bool:
        """A signed-off visit keeps its regions where they were, even if the protocol changes."""
        if first.regions[name]["kind"] == RegionKind.WHOLE:
            return True
        one, other = (v.to_baseline.carry(v.regions[name]["shape"]) for v in (first, later))
        return (one & other).area >= _SAME_REGION_OVERLAP * max(one.area, other.area)

    def _find_cells(self, name: str, visit: MeasuredVisit) -> Cells:
        return visit.retina.cells_in(visit.regions[name]["shape"])

    def _find_shared(
        self, visit: MeasuredVisit, other: MeasuredVisit | None, statuses: tuple[WindowStatus, ...]
    ) -> np.ndarray:
        """Mark a visit's cells that have one of these statuses, at the other visit too."""
        if other is None:
            return visit.retina.has(*statuses)
        there = visit.values_of(other, self._shared(other, None, statuses) & other.followed)
        return self._shared(visit, None, statuses) & visit.followed & there


def _changes(series: _Series, measure: str) -> Iterator[Row]:
    first, first_sd = series.values[0], series.sds[0]
    for number, (value, sd) in enumerate(zip(series.values, series.sds, strict=True)):
        row = dict.fromkeys(CHANGE_COLUMNS)
        if number and (first or value):
            row["change"] = value / first - 1 if first else None
            row["change_beyond_noise"] = bool(is_beyond_noise(value - first, sd, first_sd))
        if measure == "area_mm2":
            row["common_area_mm2"] = value
        yield row


def _rate_row(name: str, measure: str, series: _Series) -> Row:
    years = np.array([visit.years for visit in series.visits])
    rate = fit_rate(years, series.values, series.fit_sds)
    per_year = np.array([rate.per_year, rate.low, rate.high])
    # A line can start near zero though the first value does not, and a share of that is no use.
    has_level = series.values[0] > 0 and rate.at_first_visit > series.values[0] / 2
    shares = per_year / rate.at_first_visit if has_level else np.full(3, np.nan)
    cells = (name, measure, len(years), *per_year.tolist(), *shares.tolist())
    return dict(zip(RATE_COLUMNS, cells, strict=True))


def rows_by_region(table: pd.DataFrame) -> dict[str, Row]:
    return {row["region"]: row for row in table.to_dict("records")}
