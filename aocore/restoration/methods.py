"""One entry point for every restoration method."""

import numpy as np

from aocore.geometry import SENSOR_UM_PER_PX
from aocore.image import RetinalImage, resample
from aocore.inference import model_path
from aocore.quality.survey import NetworkOutput, run_grading_network
from aocore.restoration import network
from aocore.restoration.result import Blur, Restoration
from aocore.settings import MODELS_DIR, RestoreMethod

_NO_CONES = "no cone mosaic was seen to estimate the blur from"


def restore(
    image: RetinalImage,
    method: RestoreMethod = RestoreMethod.AUTO,
    network_output: NetworkOutput | None = None,
) -> Restoration:
    """Estimate the blur and invert it. Fill, and whatever is held back, stays as it was.

    Pass the image's `network_output` if it is at hand, to save running the grading network again.
    """
    method = RestoreMethod(method)
    if method is RestoreMethod.NONE:
        return Restoration(method, image.pixels, image.sensor)
    if min(image.sensor.shape) < network.SMALLEST_PX or not image.sensor_covered.any():
        least_um = network.SMALLEST_PX * SENSOR_UM_PER_PX
        return _held_back(
            image, method, f"estimating the blur needs about {least_um:.0f} µm of retina each way"
        )
    if method is RestoreMethod.AUTO:
        return _auto(image, network_output or run_grading_network(image))
    return _forest(image) if method is RestoreMethod.FOREST else _alm(image)


def with_sensor_change(image: RetinalImage, sensor: np.ndarray) -> np.ndarray:
    """The image's pixels, changed as its sensor copy was: detail finer than the sensor's stays."""
    return with_change(image, sensor - image.sensor)


def with_change(image: RetinalImage, change: np.ndarray) -> np.ndarray:
    """Return the image's pixels with a change of any pitch added. Fill stays as it is."""
    change = resample(change, image.pixels.shape)
    return np.add(image.pixels, change, out=image.pixels.copy(), where=image.covered)


def _auto(image: RetinalImage, network_output: NetworkOutput) -> Restoration:
    blur, log_damping = network.estimate_blur(image, mosaic=network_output.shows_mosaic)
    files = (model_path(network.MODEL_NAME).name,)
    if blur.held_back.all():
        return _held_back(image, RestoreMethod.AUTO, _NO_CONES, files)
    sensor = network.deconvolve(image.sensor, blur, log_damping)
    # Regions of a montage's empty corners have no evidence at all, and are not worth a note.
    on_retina = blur.evidence > 0
    left = np.count_nonzero(blur.held_back & on_retina)
    note = f"{left} of {on_retina.sum()} regions were not restored: {_NO_CONES}." if left else ""
    return Restoration(
        RestoreMethod.AUTO, with_sensor_change(image, sensor), sensor, blur, note, files
    )


def _forest(image: RetinalImage) -> Restoration:
    # The other methods' libraries take a second to import, which the default must not wait for.
    from aocore.restoration import lazareva
    from aocore.restoration.forest import load_forest
    from aocore.restoration.wavefront import as_terms, sensor_psf

    denoised = lazareva.filter_noise(image.sensor)
    cones_xy = lazareva.brightest_cones(denoised, image.sensor_covered)
    if len(cones_xy) < lazareva.BRIGHTEST_CONES // 2:
        return _held_back(image, RestoreMethod.FOREST, _NO_CONES)
    forest = load_forest(MODELS_DIR / lazareva.FOREST_FILE)
    terms = as_terms(forest.mode(lazareva.cone_features(denoised, cones_xy)))
    psf = sensor_psf(terms)
    sensor = lazareva.deconvolve(denoised, psf)
    return Restoration(
        RestoreMethod.FOREST,
        with_sensor_change(image, sensor),
        sensor,
        # On sharpened exports the forest picks a perfect lens, so its ratio would mislead.
        Blur.uniform(psf, strehl=np.nan),
        model_files=(lazareva.FOREST_FILE,),
    )


def _alm(image: RetinalImage) -> Restoration:
    from aocore.restoration import alm
    from aocore.restoration.wavefront import sensor_psf

    psf = alm.estimate_psf(image.sensor, image.sensor_covered)
    sensor = alm.deconvolve(image.sensor, psf)
    blur = Blur.uniform(psf, min(1.0, psf.max() / sensor_psf({}).max()))
    return Restoration(RestoreMethod.ALM, with_sensor_change(image, sensor), sensor, blur)


def _held_back(
    image: RetinalImage, method: RestoreMethod, why: str, model_files: tuple[str, ...] = ()
) -> Restoration:
    return Restoration(
        method, image.pixels, image.sensor, None, f"Not restored: {why}.", model_files
    )
