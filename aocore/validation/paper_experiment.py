"""Lazareva's synthetic experiment: a forest trained on her grid, tested between its points."""

import itertools

import joblib
import numpy as np
import pandas as pd
from platformdirs import user_cache_path
from scipy.signal import fftconvolve

from aocore.geometry import SENSOR_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.optics.aberrations import THIBOS_UM
from aocore.optics.psf import Optics, point_spread
from aocore.restoration import lazareva, restore
from aocore.restoration.filters import PSF_PX
from aocore.restoration.forest import Forest
from aocore.settings import RestoreMethod
from aocore.simulation.retina import Appearance, grow_retina
from aocore.simulation.scene import View, render
from aocore.training.psf_forest import fit_forest
from aocore.validation.table import ResultTable

# Noll index: levels. The paper gives only their product, so the split is ours.
GRID_LEVELS = {4: 15, 7: 7, 8: 4, 9: 5, 10: 4, 11: 4, 12: 2, 13: 1, 14: 2, 15: 1}
_STEP_UM = 0.01
_LEFT_BY_THE_MIRROR = 0.42
_LOWEST_UM, _HIGHEST_UM = (
    np.array(
        [_LEFT_BY_THE_MIRROR * (THIBOS_UM[j][0] + side * THIBOS_UM[j][1] / 2) for j in GRID_LEVELS]
    )
    for side in (-1, 1)
)
_OPTICS = Optics(wavelength_nm=750, pupil_mm=6)
_UM_PER_PX = 1.6
_IMAGE_PX = 72
_TRAINING_PITCH_UM = 7.0
_TEST_PITCHES_UM = np.linspace(6, 8.5, 10)
_IDEAL = Appearance(
    floor_sd=0, mottle=0, haze_mean=0, haze_sd=0, reflectance_spread=0.15, spot_width=0.2
)
_INNER = np.s_[4:-4, 4:-4]
_OTHER_METHODS_EVERY = 5


def grid_um() -> np.ndarray:
    """Every combination of levels, one row of coefficients each."""
    steps = list(itertools.product(*map(range, GRID_LEVELS.values())))
    return _LOWEST_UM + _STEP_UM * np.array(steps)


def experiment_table(rng: np.random.Generator) -> ResultTable:
    mosaic, grid = ideal_mosaic(rng, _TRAINING_PITCH_UM), grid_um()
    # The probe makes the cache forget a forest whose optics or features have since changed.
    probe = _features(mosaic, _psf(grid[0]))
    forest = joblib.Memory(user_cache_path("aocore"), verbose=0).cache(grid_forest)(
        mosaic, grid, probe
    )
    average = average_psf(rng.permutation(grid)[:2000])
    mosaics = [ideal_mosaic(rng, pitch_um) for pitch_um in _TEST_PITCHES_UM]
    return ResultTable(
        "The paper's experiment",
        f"Simulated, without noise. A forest trained on one ideal mosaic under the {len(grid):,} "
        "PSFs of the paper's grid, tested on 10 other mosaics x 100 PSFs between the grid's "
        f"points. PSFs are {PSF_PX} px wide and scaled to a peak of 1, images to [0, 1]. The paper "
        "reports 0.0051 and 0.0464. `auto` and `alm` are as shipped, on every fifth image; the "
        "other rows use Richardson-Lucy.",
        score_methods(rng, forest, average, mosaics, psf_count=100),
    )


def average_psf(grid: np.ndarray) -> np.ndarray:
    return np.mean([_psf(row) for row in grid], axis=0)


def ideal_mosaic(rng: np.random.Generator, pitch_um: float) -> tuple[np.ndarray, np.ndarray]:
    """A sharp mosaic with a margin for the PSF, and its brightest cones in the image within."""
    side_px = _IMAGE_PX + PSF_PX - 1
    half_um = side_px * _UM_PER_PX / 2
    bounds_um = (-half_um, -half_um, half_um, half_um)
    retina = grow_retina(rng, bounds_um, lambda points: np.full(len(points), pitch_um), _IDEAL)
    pixels = render(retina, View((0, 0), (side_px, side_px), _UM_PER_PX)).pixels
    sharp = _within_margin(pixels)
    return pixels, lazareva.brightest_cones(sharp, np.ones(sharp.shape, bool))


def grid_forest(
    mosaic: tuple[np.ndarray, np.ndarray], grid: np.ndarray, probe: object = None
) -> Forest:
    return fit_forest(np.array([_features(mosaic, _psf(row)) for row in grid]), grid, seed=0)


def score_methods(
    rng: np.random.Generator,
    forest: Forest,
    average: np.ndarray,
    mosaics: list[tuple[np.ndarray, np.ndarray]],
    psf_count: int,
) -> pd.DataFrame:
    psfs = [_psf(rng.uniform(_LOWEST_UM, _HIGHEST_UM)) for _ in range(psf_count)]
    rows = []
    for index, (psf, (pixels, cones_xy)) in enumerate(itertools.product(psfs, mosaics)):
        blurred = fftconvolve(pixels, psf, "valid")
        estimates = {
            "fixed average PSF": average,
            "forest": _psf(forest.mode(lazareva.cone_features(blurred, cones_xy))),
            "true PSF": psf,
        }
        results = {"no restoration": (np.pad([[1.0]], PSF_PX // 2), blurred)}
        results |= {
            name: (one, lazareva.deconvolve(blurred, one)) for name, one in estimates.items()
        }
        if (index + index // len(mosaics)) % _OTHER_METHODS_EVERY == 0:
            image = RetinalImage.from_array(blurred, Scale(SENSOR_UM_PER_PX))
            for method in (RestoreMethod.AUTO, RestoreMethod.ALM):
                restored = restore(image, method)
                found = restored.blur.psfs[0, 0] if restored.blur else results["no restoration"][0]
                results[method.value] = found, restored.pixels
        rows += [
            {
                "method": name,
                "PSF RMSE": _rmse(found / found.max(), psf / psf.max()),
                "PSF RMSE at unit sum": _rmse(found, psf),
                "image RMSE": _rmse(_stretched(image), _stretched(_within_margin(pixels))),
            }
            for name, (found, image) in results.items()
        ]
    return pd.DataFrame(rows).groupby("method", sort=False, as_index=False).mean()


def _psf(coefficients_um: np.ndarray) -> np.ndarray:
    return point_spread(
        dict(zip(GRID_LEVELS, coefficients_um, strict=True)), _UM_PER_PX, PSF_PX, _OPTICS
    )


def _features(mosaic: tuple[np.ndarray, np.ndarray], psf: np.ndarray) -> np.ndarray:
    pixels, cones_xy = mosaic
    return lazareva.cone_features(fftconvolve(pixels, psf, "valid"), cones_xy)


def _within_margin(pixels: np.ndarray) -> np.ndarray:
    return pixels[PSF_PX // 2 : -(PSF_PX // 2), PSF_PX // 2 : -(PSF_PX // 2)]


def _stretched(pixels: np.ndarray) -> np.ndarray:
    return (pixels[_INNER] - pixels[_INNER].min()) / np.ptp(pixels[_INNER])


def _rmse(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.sqrt(np.mean((one - other) ** 2)))
