"""Restoring one 1500 px tile by each method, beside scikit-image's Richardson-Lucy."""

import timeit
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from skimage.restoration import richardson_lucy

from aocore.image import RetinalImage
from aocore.restoration import restore
from aocore.restoration.measures import measure
from aocore.restoration.wavefront import nearest_terms
from aocore.settings import RestoreMethod
from aocore.simulation.camera import random_psf
from aocore.simulation.samples import simulated_tile
from aocore.validation.datasets import EXPORT_SCALE


def best_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def run() -> dict[str, float]:
    rng = np.random.default_rng(0)
    image = RetinalImage.from_array(simulated_tile(rng).pixels, EXPORT_SCALE)
    reference = best_seconds(partial(richardson_lucy, image.pixels, random_psf(rng, 0.1), 20), 2)
    figures = {"reference deconvolution, s": reference}
    for method in (RestoreMethod.AUTO, RestoreMethod.FOREST, RestoreMethod.ALM):
        # A new image each time, so that its copy at the sensor's pitch is paid for too.
        seconds = best_seconds(lambda m=method: restore(replace(image), m))
        figures[f"restore a tile, {method}, s"] = seconds
        figures[f"restore a tile, {method}, share of the reference"] = seconds / reference
    figures["contrast and sharpness of a tile, s"] = best_seconds(
        partial(measure, image, image.sensor)
    )
    psf = restore(image).blur.psfs[0, 0]
    figures["Zernike terms of one region, s"] = best_seconds(partial(nearest_terms, psf))
    return figures


if __name__ == "__main__":
    for label, value in run().items():
        print(f"{label}: {value:.3g}")
