"""Running the survey network over sensor pixels of any extent."""

from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from scipy import ndimage
from scipy.special import expit, softmax

from aocore.inference import run_model

CELL_PX = 4
STRIDE_PX = 8
# Where the network's channels for a cell divide: visibility, content, errors, camera, features.
CHANNEL_SPLITS = (1, 5, 7, 11)
# A montage goes through in blocks, each with as much margin as the network can see.
_BLOCK_PX = 1024
_MARGIN_PX = 128
# A crop gives the network little to go by, and takes no time, so it is also looked at upside down.
_SMALL_IMAGE_PX = 96
# Cones that may be too fine to resolve are undercounted by about this share.
_MERGED_SHARE = 0.3
# Below this transfer, or above this noise, the camera begins to hide cones.
POOR_TRANSFER = 0.33
POOR_NOISE = 0.06
# Blur and noise together hide a mosaic's disorder, and the network then takes it for a regular one.
# This factor on that error makes intervals hold on blurred simulated shots.
_HIDDEN_DISORDER = 0.3
# Faint cones that lie close merge, and the network does not doubt its count of them. So the shared
# error is at least a share of the count, times the chance that the cones are not visible. The share
# rises over this range of cones a cell, which is about 12,000 to 22,000 per mm².
_CLOSE_CONES_PER_CELL = (0.47, 0.86)
_FAINT_SHARES = (0, 0.13)
_DENSITY_SIGMA_CELLS = 3  # One cell holds too few cones to have a density.
# In pixels. The difference of these two Gaussians keeps what is the size of a cone.
_DETAIL_SIGMAS_PX = (0.5, 1.3)
# A sharp mosaic reaches this upper end. What lies beyond it is noise.
_DETAIL_RANGE = (0.02, 0.35)
_QUADRANT_WEIGHTS = np.array([0.5, 1, 1, 1, 0.5])


@dataclass(frozen=True, eq=False)
class NetworkMaps:
    """`mass` has a value for each pixel, and sums to the expected number of cones. The other maps
    have one for each cell of 4 x 4 pixels. What is not covered has no mass and no error."""

    mass: np.ndarray
    covered_share: np.ndarray
    brightness: np.ndarray  # in any unit
    evidence: np.ndarray  # (rows, columns, k): visibility's logit, features, detail and noise
    no_cones: np.ndarray  # This and the next two are probabilities.
    vessel: np.ndarray
    too_fine: np.ndarray
    own_variance: np.ndarray
    shared_error: np.ndarray
    transfer: np.ndarray  # the share of a mosaic's contrast that the optics pass
    noise: np.ndarray  # its SD over a median cone's peak


def network_maps(network: str | Path, pixels: np.ndarray, covered: np.ndarray) -> NetworkMaps:
    """Run the network on pixels whose sides are multiples of `STRIDE_PX`."""
    run = _average_with_rotation if pixels.size <= _SMALL_IMAGE_PX**2 else _run_in_blocks
    mass, cells = run(network, pixels, covered)
    visibility, content, log_errors, camera, hidden = np.split(cells, CHANNEL_SPLITS)
    covered_share = cell_sums(covered) / CELL_PX**2
    _, no_cones, vessel, too_fine = softmax(content, axis=0)
    own_variance, shared_error = np.exp(log_errors) * covered_share
    mass = mass[0] * covered
    root_transfer, _, _, log_noise = camera
    transfer, noise = (root_transfer / 5) ** 2, 0.03 * np.exp(log_noise)
    blur = np.log(POOR_TRANSFER / transfer.clip(0.01, POOR_TRANSFER))
    count = cell_sums(mass)
    shared_error += _MERGED_SHARE * too_fine * count
    shared_error = np.hypot(shared_error, _HIDDEN_DISORDER * blur * noise / POOR_NOISE * count)
    cones_per_cell = ndimage.gaussian_filter(count, _DENSITY_SIGMA_CELLS)
    faint_share = np.interp(cones_per_cell, _CLOSE_CONES_PER_CELL, _FAINT_SHARES)
    shared_error = np.maximum(shared_error, faint_share * expit(-visibility[0]) * count, dtype="f")
    detail = 5 * np.log(detail_share(pixels, covered))  # Spread about as widely as the others.
    evidence = np.stack([*visibility, *hidden, detail, log_noise])
    return NetworkMaps(
        mass=mass,
        covered_share=covered_share,
        brightness=cell_sums(pixels),
        evidence=np.moveaxis(evidence, 0, -1).astype(np.float16),
        no_cones=no_cones,
        vessel=vessel,
        too_fine=too_fine,
        own_variance=own_variance,
        shared_error=shared_error,
        transfer=transfer,
        noise=noise,
    )


def detail_share(pixels: np.ndarray, covered: np.ndarray) -> np.ndarray:
    """Return how far cones would stand out in the quadrant around each cell: the RMS of its
    cone-sized detail over its SD."""
    narrow, wide = (ndimage.gaussian_filter(pixels, s, truncate=3) for s in _DETAIL_SIGMAS_PX)
    seen = pixels * covered
    sums = np.stack(
        [cell_sums(v) for v in (covered, seen, seen**2, (narrow - wide) ** 2 * covered)]
    )
    for axis in (1, 2):
        sums = ndimage.correlate1d(sums, _QUADRANT_WEIGHTS, axis, mode="constant")
    mean, power, detail_power = sums[1:] / np.maximum(sums[0], 1)
    return np.sqrt(detail_power / np.maximum(power - mean**2, 1e-8)).clip(*_DETAIL_RANGE)


def cell_sums(values: np.ndarray) -> np.ndarray:
    bands = values.reshape(-1, CELL_PX, values.shape[1]).sum(axis=1, dtype=np.float32)
    return bands.reshape(len(bands), -1, CELL_PX) @ np.ones(CELL_PX, np.float32)


def _average_with_rotation(
    network: str | Path, pixels: np.ndarray, covered: np.ndarray
) -> list[np.ndarray]:
    upright = _run_in_blocks(network, pixels, covered)
    turned = _run_in_blocks(network, np.flip(pixels), np.flip(covered))
    return [(one + np.flip(other, (1, 2))) / 2 for one, other in zip(upright, turned, strict=True)]


def _run_in_blocks(
    network: str | Path, pixels: np.ndarray, covered: np.ndarray
) -> list[np.ndarray]:
    """Return the mass and the cells' channels, both as (channels, rows, columns)."""
    wholes: list[np.ndarray] = []
    for (rows, kept_rows), (columns, kept_columns) in product(*map(_blocks, pixels.shape)):
        inputs = (a[None, None, rows, columns].astype(np.float32) for a in (pixels, covered))
        parts = [output[0] for output in run_model(network, *inputs)]
        parts[0] = 0.5 + 0.5 * np.tanh(0.5 * parts[0])  # The logistic, which so cannot overflow.
        if parts[0].shape[1:] == pixels.shape:
            return parts
        wholes = wholes or [
            np.empty((len(part), *np.floor_divide(pixels.shape, stride)), np.float32)
            for part, stride in zip(parts, (1, CELL_PX), strict=True)
        ]
        for whole, part, stride in zip(wholes, parts, (1, CELL_PX), strict=True):
            read_y, read_x, kept_y, kept_x = (
                slice(s.start // stride, s.stop // stride)
                for s in (rows, columns, kept_rows, kept_columns)
            )
            whole[:, read_y, read_x][:, kept_y, kept_x] = part[:, kept_y, kept_x]
    return wholes


def _blocks(length_px: int) -> list[tuple[slice, slice]]:
    """Return what each block reads of an axis, and what it keeps of that."""
    blocks = []
    for start in range(0, length_px, _BLOCK_PX):
        lead_px = min(start, _MARGIN_PX)
        read = slice(start - lead_px, start + _BLOCK_PX + _MARGIN_PX)
        blocks.append((read, slice(lead_px, lead_px + _BLOCK_PX)))
    return blocks
