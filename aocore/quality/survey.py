"""One pass of the network over an unrestored image: its cones, and the evidence for its grades."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np

from aocore.cones.peaks import find_peaks
from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage, rescale_points
from aocore.inference import run_model

SURVEY_MODEL = "survey"
SURVEY_FILE = f"{SURVEY_MODEL}.onnx"
CELL_PX = 4
_STRIDE_PX = 8
# A montage goes through in blocks, each with as much margin as the network can see.
_BLOCK_PX = 1024
_MARGIN_PX = 96
# The share of a cone's mass that its four pixels must hold. Set where counts are unbiased.
_LEAST_CONE_MASS = 0.3


@dataclass(frozen=True, eq=False)
class Survey:
    """All that is needed to grade and count any window, without the pixels.

    `evidence` is (rows, columns, channels) on a grid that starts at `first_cell_xy` and steps by
    `cell_step_xy`. For the quadrant centred on each cell it holds the logit of the share of cones
    that can be recovered, a logit for each cause, and the network's last hidden features.
    """

    scale: Scale
    covered: np.ndarray
    cones_xy: np.ndarray
    evidence: np.ndarray
    first_cell_xy: np.ndarray
    cell_step_xy: np.ndarray

    def evidence_at(self, points_xy: np.ndarray) -> np.ndarray:
        """Bilinear samples (..., channels) at points (..., 2)."""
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
        """Plain arrays for `numpy.savez`."""
        return {
            "scale": np.array([self.scale.um_per_px, self.scale.px_per_deg or 0]),
            "scale_source": np.array(self.scale.source.value),
            "shape": np.array(self.covered.shape),
            "covered": np.packbits(self.covered, axis=1),
            "cones_xy": self.cones_xy,
            "evidence": self.evidence,
            "cells_xy": np.stack([self.first_cell_xy, self.cell_step_xy]),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        um_per_px, px_per_deg = arrays["scale"].tolist()
        scale = Scale(um_per_px, px_per_deg or None, ScaleSource(str(arrays["scale_source"])))
        covered = np.unpackbits(arrays["covered"], axis=1, count=arrays["shape"][1]).view(bool)
        return cls(scale, covered, arrays["cones_xy"], arrays["evidence"], *arrays["cells_xy"])


def survey_image(image: RetinalImage, network: str | Path = SURVEY_MODEL) -> Survey:
    sensor, shape = image.sensor, image.pixels.shape
    spare = -np.array(sensor.shape) % _STRIDE_PX
    padding = np.column_stack([spare // 2, spare - spare // 2])
    standard = (sensor - sensor.mean()) / max(sensor.std(), np.finfo(np.float32).tiny)
    covered = np.pad(image.sensor_covered, padding)
    mass, evidence = _run_in_blocks(network, np.pad(standard, padding), covered)

    def to_image(points_xy: np.ndarray) -> np.ndarray:
        return rescale_points(points_xy - padding[::-1, 0], sensor.shape, shape)

    cones_xy = np.clip(to_image(_cones_from_mass(mass * covered)), 0, np.array(shape[::-1]) - 1)
    column, row = np.rint(cones_xy).astype(np.intp).T
    first_xy, second_xy = (to_image(np.full(2, CELL_PX * (n + 0.5) - 0.5)) for n in (0, 1))
    cones_xy = cones_xy[image.covered[row, column]].astype(np.float32)
    return Survey(image.scale, image.covered, cones_xy, evidence, first_xy, second_xy - first_xy)


def _run_in_blocks(
    network: str | Path, pixels: np.ndarray, covered: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    masses, evidences = [], []
    for rows, kept_rows in _blocks(pixels.shape[0]):
        mass_row, evidence_row = [], []
        for columns, kept_columns in _blocks(pixels.shape[1]):
            block = (a[None, None, rows, columns].astype(np.float32) for a in (pixels, covered))
            mass, evidence = run_model(network, *block)
            cell_rows, cell_columns = (
                slice(s.start // CELL_PX, s.stop // CELL_PX) for s in (kept_rows, kept_columns)
            )
            mass_row.append(mass[0, 0, kept_rows, kept_columns])
            evidence_row.append(evidence[0, :, cell_rows, cell_columns].astype(np.float16))
        masses.append(mass_row)
        evidences.append(evidence_row)
    mass = 0.5 + 0.5 * np.tanh(0.5 * np.block(masses))  # The logistic function, without overflow.
    return mass, np.moveaxis(np.block(evidences), 0, -1)


def _blocks(length_px: int) -> list[tuple[slice, slice]]:
    """What each block reads of an axis, and what it keeps of that."""
    blocks = []
    for start in range(0, length_px, _BLOCK_PX):
        lead_px = min(start, _MARGIN_PX)
        read = slice(start - lead_px, start + _BLOCK_PX + _MARGIN_PX)
        blocks.append((read, slice(lead_px, lead_px + _BLOCK_PX)))
    return blocks


def _cones_from_mass(mass: np.ndarray) -> np.ndarray:
    """A cone's mass lies in 2 x 2 pixels, so their sum peaks at it, as high as it is likely."""
    padded = np.pad(mass, 1)
    pairs = padded[1:] + padded[:-1]
    squares = pairs[:, 1:] + pairs[:, :-1]
    return find_peaks(squares, squares > _LEAST_CONE_MASS)[0] - 0.5
