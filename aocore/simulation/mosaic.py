"""Where cones sit: grains of hexagonal lattice, relaxed where they meet, then jittered."""

from collections.abc import Callable

import numpy as np
from scipy.spatial import cKDTree

PitchMap = Callable[[np.ndarray], np.ndarray]
Bounds = tuple[float, float, float, float]  # left, top, right, bottom

_ROW_HEIGHT = np.sqrt(3) / 2
_RELAXATION_STEPS = 8


def pitch_for_density(density_per_mm2: np.ndarray) -> np.ndarray:
    """Centre-to-centre spacing in µm of a hexagonal mosaic."""
    return 1000 / np.sqrt(density_per_mm2 * _ROW_HEIGHT)


def cone_positions(
    rng: np.random.Generator,
    bounds_um: Bounds,
    pitch_um_at: PitchMap,
    grain_um: float,
    jitter: float,
) -> np.ndarray:
    """Cone centres (n, 2) in µm. `jitter` is the SD of their scatter over the pitch."""
    left, top, right, bottom = bounds_um
    columns, rows = (
        np.arange(low - grain_um * rng.random(), high + grain_um, grain_um)
        for low, high in ((left, right), (top, bottom))
    )
    grains = (columns + 1j * rows[:, None]).ravel()
    points = _fill_grains(rng, grains, pitch_um_at(_as_xy(grains)), grain_um)
    pitch_um = pitch_um_at(_as_xy(points))
    points = _relax(points, pitch_um)
    return _as_xy(points) + rng.normal(0, jitter, (len(points), 2)) * pitch_um[:, None]


def _fill_grains(
    rng: np.random.Generator, grains: np.ndarray, pitch_um: np.ndarray, grain_um: float
) -> np.ndarray:
    """A lattice at its own angle and offset in each square grain, as complex numbers."""
    reaches = np.ceil(0.82 * grain_um / pitch_um).astype(int) + 1
    filled = []
    for reach in np.unique(reaches):
        chosen = np.flatnonzero(reaches == reach)
        steps = np.arange(-reach, reach + 1)
        slant = np.exp(1j * np.pi / 3)
        shift_a, shift_b, turn = rng.random((3, len(chosen), 1))
        lattice = (steps + slant * steps[:, None]).ravel() + shift_a + slant * shift_b
        lattice *= pitch_um[chosen, None] * np.exp(2j * np.pi * turn)
        inside = np.maximum(abs(lattice.real), abs(lattice.imag)) < grain_um / 2
        filled.append((lattice + grains[chosen, None])[inside])
    return np.concatenate(filled)


def _relax(points: np.ndarray, pitch_um: np.ndarray) -> np.ndarray:
    """Let neighbours that overlap push each other apart."""
    _, neighbours = cKDTree(_as_xy(points), balanced_tree=False).query(_as_xy(points), k=9)
    neighbours = neighbours[:, 1:]
    points, reach_um = points.astype(np.complex64), 1.05 * pitch_um[:, None].astype(np.float32)
    for _ in range(_RELAXATION_STEPS):
        apart = points[:, None] - points[neighbours]
        overlap = np.maximum(reach_um / (abs(apart) + 1e-6) - 1, 0)
        points += 0.3 * (apart * overlap).sum(axis=1)
    return points


def _as_xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag]).astype(float)
