"""Measuring any area of an image from its stored network output, and pooling areas."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aocore.geometry import PixelMask, Scale
from aocore.quality.categories import Category
from aocore.quality.intervals import count_sd, density_columns
from aocore.quality.overrules import Overrule, Rulings
from aocore.quality.status import STATUSES, WindowStatus
from aocore.quality.survey import NetworkOutput

Area = PixelMask | np.ndarray | None
_LEAST_MEASURED_WINDOWS = 0.5
_ROW_FIELDS = (
    *("area_mm2", "density_per_mm2", "density_low_per_mm2", "density_high_per_mm2"),
    *("overall_density_per_mm2", "spacing_um", "measured_share", "no_cones_share"),
    *("not_judged_share", "cone_count", "area_deg2", "density_per_deg2", "density_low_per_deg2"),
    *("density_high_per_deg2", "overall_density_per_deg2"),
)


@dataclass(frozen=True, eq=False)
class AreaMeasurement:
    """The cones of an area's measured part, and what became of the rest. Missing is NaN."""

    scale: Scale
    pixels_by_status: Mapping[WindowStatus, float]  # the imaged pixels only
    cone_count: int
    own_variance: float
    shared_error: float

    @property
    def area_px(self) -> float:
        return sum(self.pixels_by_status.values())

    @property
    def area_mm2(self) -> float:
        return self.area_px / (self.scale.px_per_mm or np.nan) ** 2

    @property
    def area_deg2(self) -> float:
        return self.area_px / (self.scale.px_per_deg or np.nan) ** 2

    @property
    def shares(self) -> dict[WindowStatus, float]:
        return {status: px / self.area_px for status, px in self.pixels_by_status.items() if px}

    @property
    def measured_share(self) -> float:
        return self._share(WindowStatus.MEASURED)

    @property
    def no_cones_share(self) -> float:
        return self._share(WindowStatus.NO_CONES)

    @property
    def not_judged_share(self) -> float:
        return self._share(*(status for status in STATUSES if not status.is_judged))

    @property
    def status(self) -> WindowStatus:
        """Return `MEASURED` if the area has a density, and otherwise the commonest reason."""
        if self._is_enough(WindowStatus.MEASURED):
            return WindowStatus.MEASURED
        reasons = {s: share for s, share in self.shares.items() if s is not WindowStatus.MEASURED}
        too_small = WindowStatus.TRUNCATED if self.area_px else WindowStatus.NOT_IMAGED
        return max(reasons, key=reasons.__getitem__, default=too_small)

    @property
    def density_per_mm2(self) -> float:
        return self._densities["density_per_mm2"]

    @property
    def density_low_per_mm2(self) -> float:
        return self._densities["density_low_per_mm2"]

    @property
    def density_high_per_mm2(self) -> float:
        return self._densities["density_high_per_mm2"]

    @property
    def density_per_deg2(self) -> float:
        return self._densities["density_per_deg2"]

    @property
    def density_low_per_deg2(self) -> float:
        return self._densities["density_low_per_deg2"]

    @property
    def density_high_per_deg2(self) -> float:
        return self._densities["density_high_per_deg2"]

    @property
    def spacing_um(self) -> float:
        return self._densities["spacing_um"]

    @property
    def overall_density_per_mm2(self) -> float:
        """Return the density with the area where no cones were seen counted as holding none."""
        return self._overall_per_px * (self.scale.px_per_mm or np.nan) ** 2

    @property
    def overall_density_per_deg2(self) -> float:
        return self._overall_per_px * (self.scale.px_per_deg or np.nan) ** 2

    @property
    def relative_sd(self) -> float:
        """Return the density's SD as a share of the density."""
        has_cones = self.status is WindowStatus.MEASURED and self.cone_count
        return self._count_sd / self.cone_count if has_cones else np.nan

    def row(self) -> dict[str, float]:
        """Return the figures under their names in regions.csv."""
        return {name: getattr(self, name) for name in _ROW_FIELDS}

    def _pixels(self, *statuses: WindowStatus) -> float:
        return sum(self.pixels_by_status.get(status, 0) for status in statuses)

    def _share(self, *statuses: WindowStatus) -> float:
        return self._pixels(*statuses) / (self.area_px or np.nan)

    def _is_enough(self, *statuses: WindowStatus) -> bool:
        return self._pixels(*statuses) >= _LEAST_MEASURED_WINDOWS * self.scale.window_px**2

    @property
    def _count_sd(self) -> float:
        return float(count_sd(self.cone_count, self.own_variance, self.shared_error))

    @property
    def _overall_per_px(self) -> float:
        judged = (WindowStatus.MEASURED, WindowStatus.NO_CONES)
        return self.cone_count / self._pixels(*judged) if self._is_enough(*judged) else np.nan

    @cached_property
    def _densities(self) -> dict[str, float]:
        count = self.cone_count if self.status is WindowStatus.MEASURED else np.nan
        area_px = self._pixels(WindowStatus.MEASURED)
        columns = density_columns(
            np.array(count), np.array(self._count_sd), np.array(area_px), self.scale
        )
        return {name: float(value) for name, value in columns.items()}


def measure_area(
    output: NetworkOutput, area: Area = None, overrules: Sequence[Overrule] = ()
) -> AreaMeasurement:
    """Measure the whole image, a mask of it, or a polygon (n, 2) of x and y.

    Each pixel has the status of the 50 µm window around it. Cones are counted where that window is
    measured. To count a person's marks, pass `output.with_cones(marks_xy)`.
    """
    shape = output.covered.shape
    mask = _as_mask(area, shape)
    rows, columns = (
        slice(*np.clip([start, start + length], 0, limit).tolist())
        for start, length, limit in zip(
            (mask.top_px, mask.left_px), mask.inside.shape, shape, strict=True
        )
    )
    inside = mask.within(rows, columns)
    codes, countable = _status_codes(output, overrules, rows, columns)
    codes[~inside] = WindowStatus.NOT_IMAGED.code
    pixels_by_status: dict[WindowStatus, float] = {
        status: float(np.count_nonzero(codes == status.code))
        for status in STATUSES
        if status is not WindowStatus.NOT_IMAGED
    }
    measured = codes == WindowStatus.MEASURED.code
    if not measured.any():
        return AreaMeasurement(output.scale, pixels_by_status, 0, 0.0, 0.0)

    x, y = np.floor(output.cones_xy.T + 0.5).astype(np.intp)
    near = (y >= rows.start) & (y < rows.stop) & (x >= columns.start) & (x < columns.stop)
    count = np.count_nonzero(measured[y[near] - rows.start, x[near] - columns.start])
    # Where only a person's check allows a count, the network's doubt no longer applies.
    own_variance, shared_error = _summed_errors(output, measured & countable, rows, columns)
    return AreaMeasurement(output.scale, pixels_by_status, int(count), own_variance, shared_error)


def pool(measurements: Iterable[AreaMeasurement]) -> AreaMeasurement:
    """Join one or more areas that do not overlap, such as a region's parts on several tiles.

    Tiles of one eye mislead the network in the same way, so their shared errors add in full.
    """
    parts = list(measurements)
    scale = parts[0].scale
    pixels_by_status: Counter[WindowStatus] = Counter()
    for part in parts:
        in_first_pixels = (part.scale.um_per_px / scale.um_per_px) ** 2
        pixels_by_status.update(
            {s: px * in_first_pixels for s, px in part.pixels_by_status.items()}
        )
    return AreaMeasurement(
        scale,
        dict(pixels_by_status),
        sum(part.cone_count for part in parts),
        sum(part.own_variance for part in parts),
        sum(part.shared_error for part in parts),
    )


def status_map(output: NetworkOutput, overrules: Sequence[Overrule] = ()) -> np.ndarray:
    """Return each pixel's `WindowStatus.code`, which is its place in `STATUSES`."""
    rows, columns = output.covered.shape
    return _status_codes(output, overrules, slice(0, rows), slice(0, columns))[0]


def _as_mask(area: Area, shape: tuple[int, ...]) -> PixelMask:
    if isinstance(area, PixelMask):
        return area
    if area is None:
        return PixelMask(0, 0, np.ones(shape, bool))
    area = np.asarray(area)
    return PixelMask(0, 0, area) if area.dtype == bool else PixelMask.of_polygon(area, shape)


def _cells_of(output: NetworkOutput, rows: slice, columns: slice) -> tuple[np.ndarray, np.ndarray]:
    return output.nearest_cells(*(np.arange(s.start, s.stop) for s in (columns, rows)))


def _status_codes(
    output: NetworkOutput, overrules: Sequence[Overrule], rows: slice, columns: slice
) -> tuple[np.ndarray, np.ndarray]:
    """Return these pixels' status codes, and where the model alone would count."""
    cell_rows, cell_columns = _cells_of(output, rows, columns)
    countable, codes = (
        cells.take(cell_rows, 0).take(cell_columns, 1)
        for cells in (output.countable, output.cause_codes)
    )
    measured = countable
    if overrules:
        rulings = Rulings(codes.shape)
        for overrule in overrules:
            rulings.add(overrule, overrule.mask.within(rows, columns))
        measured = rulings.allow_density(countable)
        codes[countable & ~measured] = WindowStatus.GRADED_POOR.code
        codes = np.where(rulings.cause_code, rulings.cause_code, codes)
        codes[rulings.category == Category.TRUNCATED] = WindowStatus.TRUNCATED.code
    codes[measured] = WindowStatus.MEASURED.code
    codes[~output.covered[rows, columns]] = WindowStatus.NOT_IMAGED.code
    return codes, countable


def _summed_errors(
    output: NetworkOutput, where: np.ndarray, rows: slice, columns: slice
) -> list[float]:
    (cell_rows, row_starts), (cell_columns, column_starts) = (
        np.unique(cells, return_index=True) for cells in _cells_of(output, rows, columns)
    )
    in_columns = np.add.reduceat(where.view(np.uint8), column_starts, axis=1, dtype=np.uint8)
    pixels = np.add.reduceat(in_columns, row_starts, axis=0, dtype=np.float32)
    errors = output.errors[np.ix_(cell_rows, cell_columns)].astype(np.float32)
    return (np.tensordot(pixels, errors) / output.cell_step_xy.prod()).tolist()
