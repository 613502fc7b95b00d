"""Running the grading network on an unrestored image, and keeping what it found."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from aocore.cones.marks import marks_from_mass
from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage, rescale_points
from aocore.quality.causes import judge_windows
from aocore.quality.network import CELL_PX, STRIDE_PX, network_maps
from aocore.quality.plausibility import PERIODIC_WARNING, periodic_cells, scale_warning
from aocore.quality.status import WindowStatus

SURVEY_MODEL = "survey"
SURVEY_FILE = f"{SURVEY_MODEL}.onnx"
_EDGE_PX = 0.25
# A cone on the last row has about 0.7 of its mass inside. With half of that, it is likelier in.
_LEAST_EDGE_MASS = 0.35
_CELL_MAPS = ("evidence", "countable", "cause_codes", "errors")


@dataclass(frozen=True, eq=False)
class NetworkOutput:
    """All that is needed to grade and count any window or area, without the pixels.

    The maps lie on a grid of cells that starts at `first_cell_xy` and steps by `cell_step_xy`.
    """

    scale: Scale
    covered: np.ndarray
    cones_xy: np.ndarray
    first_cell_xy: np.ndarray
    cell_step_xy: np.ndarray
    evidence: np.ndarray
    """For the quadrant centred on each cell: the logit of its visibility, then hidden features."""
    countable: np.ndarray
    """Whether the window centred on each cell gets a density."""
    cause_codes: np.ndarray
    """The likeliest cause of any trouble in that window, as a `WindowStatus.code`."""
    errors: np.ndarray
    """(rows, columns, 2): what a whole cell adds to a count's own variance and shared error."""
    warning: str = ""
    """Why the image may not be what it is said to be."""
    earlier_grades: pd.DataFrame | None = None
    """The windows as a network of an earlier kind graded them, if it left no usable `evidence`."""

    @property
    def shows_mosaic(self) -> np.ndarray:
        """Mark the cells where cones can be counted, or are there but too fine to count."""
        return self.countable | (self.cause_codes == WindowStatus.TOO_FINE.code)

    def with_cones(self, cones_xy: np.ndarray) -> Self:
        """Return a copy that counts these marks. What can be measured does not change."""
        return replace(self, cones_xy=cones_xy)

    def nearest_cells(self, x_px: np.ndarray, y_px: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the row of cells for each y, and the column for each x."""
        row, column = (
            np.rint((at - self.first_cell_xy[axis]) / self.cell_step_xy[axis])
            .clip(0, self.countable.shape[1 - axis] - 1)
            .astype(np.intp)
            for axis, at in ((1, y_px), (0, x_px))
        )
        return row, column

    def evidence_at(self, points_xy: np.ndarray) -> np.ndarray:
        """Return bilinear samples (..., channels) at points (..., 2)."""
        last_xy = np.array(self.evidence.shape[1::-1]) - 1
        cells = np.clip((points_xy - self.first_cell_xy) / self.cell_step_xy, 0, last_xy)
        corner = np.minimum(cells.astype(np.intp), last_xy - 1)
        weighted = (
            self.evidence[corner[..., 1] + dy, corner[..., 0] + dx]
            * np.prod(1 - abs(cells - corner - (dx, dy)), axis=-1, keepdims=True)
            for dx, dy in product((0, 1), repeat=2)
        )
        return reduce(np.add, weighted)

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Return plain arrays for `numpy.savez`."""
        return {
            "scale": np.array([self.scale.um_per_px, self.scale.px_per_deg or 0]),
            "scale_source": np.array(self.scale.source.value),
            "shape": np.array(self.covered.shape),
            "covered": np.packbits(self.covered, axis=1),
            "cones_xy": self.cones_xy,
            "cells_xy": np.stack([self.first_cell_xy, self.cell_step_xy]),
            "warning": np.array(self.warning),
            **{name: getattr(self, name) for name in _CELL_MAPS},
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        um_per_px, px_per_deg = arrays["scale"].tolist()
        first_cell_xy, cell_step_xy = arrays["cells_xy"]
        return cls(
            scale=Scale(um_per_px, px_per_deg or None, ScaleSource(str(arrays["scale_source"]))),
            covered=np.unpackbits(arrays["covered"], axis=1, count=arrays["shape"][1]).view(bool),
            cones_xy=arrays["cones_xy"],
            first_cell_xy=first_cell_xy,
            cell_step_xy=cell_step_xy,
            warning=str(arrays["warning"]),
            earlier_grades=None,
            **{name: arrays[name] for name in _CELL_MAPS},
        )


def run_grading_network(image: RetinalImage, network: str | Path = SURVEY_MODEL) -> NetworkOutput:
    """Run the grading network on an image, find its cones, and judge where they can be counted."""
    sensor, shape = image.sensor, image.pixels.shape
    spare = -np.array(sensor.shape) % STRIDE_PX
    padding = np.column_stack([spare // 2, spare - spare // 2])
    standard = (sensor - sensor.mean()) / max(sensor.std(), np.finfo(np.float32).tiny)
    maps = network_maps(
        network, np.pad(standard, padding, "symmetric"), np.pad(image.sensor_covered, padding)
    )
    periodic = periodic_cells(standard, maps.covered_share.shape)
    wrong_scale = scale_warning(image)
    countable, cause_codes = judge_windows(maps, implausible=periodic | bool(wrong_scale))

    def to_image(points_xy: np.ndarray) -> np.ndarray:
        return rescale_points(points_xy - padding[::-1, 0], sensor.shape, shape)

    found_xy, masses = marks_from_mass(maps.mass)
    # A cone just beyond the edge can leave a little mass on the last row, and peak there.
    middle_xy = (np.array(sensor.shape[::-1]) - 1) / 2
    on_edge = (abs(found_xy - padding[::-1, 0] - middle_xy) > middle_xy - _EDGE_PX).any(axis=1)
    inside = ~on_edge | (masses > _LEAST_EDGE_MASS)
    cones_xy = np.clip(to_image(found_xy[inside]), 0, np.array(shape[::-1]) - 1)
    column, row = np.rint(cones_xy).astype(np.intp).T
    first_xy, second_xy = (to_image(np.full(2, CELL_PX * (n + 0.5) - 0.5)) for n in (0, 1))
    errors = np.dstack([maps.own_variance, maps.shared_error])
    return NetworkOutput(
        scale=image.scale,
        covered=image.covered,
        cones_xy=cones_xy[image.covered[row, column]].astype(np.float32),
        first_cell_xy=first_xy,
        cell_step_xy=second_xy - first_xy,
        evidence=maps.evidence,
        countable=countable,
        cause_codes=cause_codes,
        errors=(errors / np.maximum(maps.covered_share, 1e-3)[..., None]).astype(np.float16),
        warning=PERIODIC_WARNING if periodic.mean() > 0.5 else wrong_scale,
    )
