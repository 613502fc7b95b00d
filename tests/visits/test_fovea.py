import numpy as np
import pytest

from aocore.cones.normal import curcio_density
from aocore.visit.fovea import propose_fovea

FOVEA = np.array([1.2, -0.9])
STEPS = np.arange(-9, 9, 0.125)
GRID = np.stack(np.meshgrid(STEPS, STEPS), axis=-1).reshape(-1, 2)
CROSS = GRID[np.abs(GRID).min(axis=1) < 2]


def counts(points, seed=0):
    """Curcio's four meridians, which differ, with counting noise and the centre unresolved."""
    x, y = (points - FOVEA).T
    degrees = np.hypot(x, y) + 1e-6

    def on(meridian):
        return curcio_density(meridian, degrees)[0]

    across = np.where(x > 0, on("nasal"), on("temporal"))
    down = np.where(y > 0, on("inferior"), on("superior"))
    density = down + (across - down) * (x / degrees) ** 2
    noise = np.random.default_rng(seed).normal(0, 2, len(points))
    return np.where(degrees > 1.7, np.rint(density * 0.0025 + noise), np.nan)


def test_finds_a_fovea_that_lies_off_fixation():
    assert np.hypot(*(propose_fovea(CROSS, counts(CROSS), np.zeros(2)) - FOVEA)) < 0.25


def test_a_thinned_patch_does_not_pull_it_aside():
    thinned = counts(CROSS) * np.where(np.hypot(*(CROSS - (5, 0)).T) < 1.2, 0.6, 1)
    assert np.hypot(*(propose_fovea(CROSS, thinned, None) - FOVEA)) < 0.25


@pytest.mark.parametrize(
    ("points", "values"),
    [
        (CROSS[CROSS[:, 0] > 3], counts(CROSS[CROSS[:, 0] > 3])),
        (CROSS, np.random.default_rng(0).normal(40, 2, len(CROSS))),
        (CROSS, np.full(len(CROSS), np.nan)),
        (CROSS[:0], np.empty(0)),
    ],
    ids=["one side only", "no gradient", "nothing measurable", "no windows"],
)
def test_proposes_nothing_where_density_does_not_say(points, values):
    assert propose_fovea(points, values, np.zeros(2)) is None
