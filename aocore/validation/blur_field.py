"""Whole simulated tiles: blur that varies across the field, and a series through focus."""

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX
from aocore.image import RetinalImage
from aocore.optics.aberrations import random_aberrations
from aocore.optics.psf import point_spread, strehl_ratio
from aocore.restoration import restore
from aocore.restoration.methods import with_sensor_change
from aocore.restoration.network import deconvolve, estimate_blur
from aocore.simulation.camera import Camera, blur, photograph, record
from aocore.simulation.samples import simulated_tile
from aocore.validation.datasets import EXPORT_SCALE
from aocore.validation.image_error import image_error
from aocore.validation.table import ResultTable

_NODES = 4
_CAMERA = Camera(noise=0.015, uneven_light=0)
_DEFOCUS_UM = (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.45)


def varying_blur_table(rng: np.random.Generator) -> ResultTable:
    return ResultTable(
        "Blur that varies across a tile",
        "Simulated 1500 px tiles at 4.5°. Aberrations of 0.08 µm RMS in the middle change "
        "linearly, by 0.08 µm RMS towards each side. Image error as above.",
        pd.DataFrame({"tile": i + 1, **score_varying_blur(rng)} for i in range(3)).round(3),
    )


def score_varying_blur(rng: np.random.Generator, size_px: int = RTX1_EXPORT_PX) -> dict[str, float]:
    sharp = simulated_tile(rng, size_px=size_px).scene.pixels
    middle, along_x, along_y = (random_aberrations(rng, 0.08) for _ in range(3))
    nodes = np.linspace(-1, 1, _NODES)
    tents = [np.interp(np.linspace(-1, 1, size_px), nodes, one) for one in np.eye(_NODES)]
    blurred = np.zeros_like(sharp)
    for row, column in np.ndindex(_NODES, _NODES):
        terms = {
            j: float(middle[j] + nodes[column] * along_x[j] + nodes[row] * along_y[j])
            for j in middle
        }
        blurred += np.outer(tents[row], tents[column]) * blur(
            sharp, point_spread(terms, EXPORT_UM_PER_PX)
        )
    image = RetinalImage.from_array(record(blurred, _CAMERA, rng), EXPORT_SCALE)
    whole, log_damping = estimate_blur(image, region_px=size_px)
    as_one = deconvolve(image.sensor, whole, log_damping)
    return {
        "no restoration": image_error(image.pixels, sharp),
        "one PSF": image_error(with_sensor_change(image, as_one), sharp),
        "by region": image_error(restore(image).pixels, sharp),
    }


def focus_series_table(rng: np.random.Generator) -> ResultTable:
    residual = random_aberrations(rng, 0.05)
    series = [residual | {4: defocus_um} for defocus_um in _DEFOCUS_UM]
    columns: dict[str, object] = {
        "defocus, µm RMS": _DEFOCUS_UM,
        "true": [strehl_ratio(terms) for terms in series],
    }
    for place, centre_deg in (("at 4.5°", (4.5, 0.0)), ("on the fovea", (0.0, 0.0))):
        sharp = simulated_tile(rng, centre_deg).scene.pixels
        shots = (photograph(sharp, Camera(point_spread(t, EXPORT_UM_PER_PX)), rng) for t in series)
        columns[f"estimated {place}"] = [
            restore(RetinalImage.from_array(shot, EXPORT_SCALE)).strehl for shot in shots
        ]
    return ResultTable(
        "Strehl ratio through focus",
        "Simulated 1500 px tiles. An empty cell means that no mosaic was seen to estimate from.",
        pd.DataFrame(columns).astype(float).round(2),
    )
