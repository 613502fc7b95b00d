"""The network's look at an unrestored image: its cones, and the evidence for its grades."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from itertools import product
from pathlib import Path
from typing import Self

import numpy as np
from scipy import ndimage

from aocore.cones.peaks import find_peaks
from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage, rescale_points
from aocore.inference import run_model

SURVEY_MODEL = "survey"
SURVEY_FILE = f"{SURVEY_MODEL}.onnx"
CELL_PX = 4
_STRIDE_PX = 8
_OUTPUT_STRIDES_PX = (1, CELL_PX, _STRIDE_PX)
# A montage goes through in blocks, each with as much margin as the network can see.
_BLOCK_PX = 1024
_MARGIN_PX = 96
# The share of a cone's mass that its four pixels must hold, by the share of cones lost around it.
# A faint peak in a full mosaic is a dim cone; in a sparse one it is more likely a gap.
_LOST_SHARES = (0.01, 0.1)
_LEAST_CONE_MASSES = (0.13, 0.23)
_EDGE_PX = 0.25


@dataclass(frozen=True, eq=False)
class NetworkOutput:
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


def run_grading_network(image: RetinalImage, network: str | Path = SURVEY_MODEL) -> NetworkOutput:
    sensor, shape = image.sensor, image.pixels.shape
    spare = -np.array(sensor.shape) % _STRIDE_PX
    padding = np.column_stack([spare // 2, spare - spare // 2])
    standard = (sensor - sensor.mean()) / max(sensor.std(), np.finfo(np.float32).tiny)
    covered = np.pad(image.sensor_covered, padding)
    mass_logits, evidence, lost_logits = _run_in_blocks(network, np.pad(standard, padding), covered)
    found_xy, masses = _cones_from_mass(
        _logistic(mass_logits[0]) * covered, _logistic(lost_logits[0])
    )
    # A cone just beyond the edge leaves less than half its mass on the last row, and peaks there.
    middle_xy = (np.array(sensor.shape[::-1]) - 1) / 2
    on_edge = (abs(found_xy - padding[::-1, 0] - middle_xy) > middle_xy - _EDGE_PX).any(axis=1)
    found_xy = found_xy[~on_edge | (masses > 0.5)]
    evidence = np.moveaxis(evidence.astype(np.float16), 0, -1)

    def to_image(points_xy: np.ndarray) -> np.ndarray:
        return rescale_points(points_xy - padding[::-1, 0], sensor.shape, shape)

    cones_xy = np.clip(to_image(found_xy), 0, np.array(shape[::-1]) - 1)
    column, row = np.rint(cones_xy).astype(np.intp).T
    first_xy, second_xy = (to_image(np.full(2, CELL_PX * (n + 0.5) - 0.5)) for n in (0, 1))
    cones_xy = cones_xy[image.covered[row, column]].astype(np.float32)
    return NetworkOutput(
        image.scale, image.covered, cones_xy, evidence, first_xy, second_xy - first_xy
    )


def _run_in_blocks(
    network: str | Path, pixels: np.ndarray, covered: np.ndarray
) -> list[np.ndarray]:
    """The network's outputs (channels, rows, columns), each at its own stride."""
    wholes: list[np.ndarray] = []
    for (rows, kept_rows), (columns, kept_columns) in product(*map(_blocks, pixels.shape)):
        parts = _look_twice(network, pixels[rows, columns], covered[rows, columns])
        wholes = wholes or [
            np.empty((len(part), *np.floor_divide(pixels.shape, stride)), np.float32)
            for part, stride in zip(parts, _OUTPUT_STRIDES_PX, strict=True)
        ]
        for whole, part, stride in zip(wholes, parts, _OUTPUT_STRIDES_PX, strict=True):
            read_y, read_x, kept_y, kept_x = (
                slice(s.start // stride, s.stop // stride)
                for s in (rows, columns, kept_rows, kept_columns)
            )
            whole[:, read_y, read_x][:, kept_y, kept_x] = part[:, kept_y, kept_x]
    return wholes


def _look_twice(network: str | Path, *inputs: np.ndarray) -> list[np.ndarray]:
    """The mean of upright and upside down, which steadies borderline grades and faint cones."""
    upright, turned = (
        run_model(network, *(a[None, None, ::step, ::step].astype(np.float32) for a in inputs))
        for step in (1, -1)
    )
    return [(a[0] + b[0, :, ::-1, ::-1]) / 2 for a, b in zip(upright, turned, strict=True)]


def _blocks(length_px: int) -> list[tuple[slice, slice]]:
    """What each block reads of an axis, and what it keeps of that."""
    blocks = []
    for start in range(0, length_px, _BLOCK_PX):
        lead_px = min(start, _MARGIN_PX)
        read = slice(start - lead_px, start + _BLOCK_PX + _MARGIN_PX)
        blocks.append((read, slice(lead_px, lead_px + _BLOCK_PX)))
    return blocks


def _logistic(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)  # This form cannot overflow.


def _cones_from_mass(mass: np.ndarray, lost_share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A cone's mass lies in 2 x 2 pixels, so their sum peaks at it, as high as it is likely."""
    padded = np.pad(mass, 1)
    pairs = padded[1:] + padded[:-1]
    squares = pairs[:, 1:] + pairs[:, :-1]
    peaks_xy, masses = find_peaks(squares, squares > min(_LEAST_CONE_MASSES))
    cells = (peaks_xy[:, ::-1].T - _STRIDE_PX / 2) / _STRIDE_PX
    lost_around = ndimage.map_coordinates(lost_share, cells, order=1, mode="nearest")
    kept = masses > np.interp(lost_around, _LOST_SHARES, _LEAST_CONE_MASSES)
    return peaks_xy[kept] - 0.5, masses[kept]
