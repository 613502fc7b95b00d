"""How well each method restores, and whether it does harm, beside baselines that learn nothing."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cones.hessian_log import find_cones
from aocore.cones.matching import nearest_neighbour_px
from aocore.cones.spacing import yellott_spacing
from aocore.geometry import EXPORT_UM_PER_PX
from aocore.image import RetinalImage, resample
from aocore.optics.aberrations import random_aberrations
from aocore.optics.psf import point_spread
from aocore.restoration import restore
from aocore.restoration.filters import PSF_PX, wiener_by_region
from aocore.restoration.measures import measure
from aocore.restoration.methods import with_sensor_change
from aocore.restoration.wavefront import sensor_psf
from aocore.settings import RestoreMethod
from aocore.validation import datasets
from aocore.validation.blur_field import focus_series_table, varying_blur_table
from aocore.validation.datasets import BLUR_LEVELS, EXPORT_SCALE, FloodlikePatch
from aocore.validation.image_error import image_error
from aocore.validation.paper_experiment import experiment_table
from aocore.validation.scores import ConeScore
from aocore.validation.table import ResultTable

Restorer = Callable[[RetinalImage], np.ndarray]

# The baselines' regulariser, which rises with frequency: see `wiener_gain`.
_LOG_DAMPING = np.pad([[0, -1.5, 0], [-1.5, 0.5, -1.5], [0, -1.5, 0]], PSF_PX // 2 - 1)


def validate(data_dir: Path) -> list[ResultTable]:
    patches = datasets.floodlike_patches(data_dir)
    restored = {
        name: [restorer(_as_image(patch.pixels)) for patch in patches]
        for name, restorer in restorers().items()
    }
    restored["true PSF"] = [_wiener(_as_image(p.pixels), _at_sensor_pitch(p.psf)) for p in patches]
    return [
        _accuracy_table(patches, restored),
        _harm_table(data_dir, patches, restored),
        _real_images_table(data_dir),
        _strehl_table(patches),
        focus_series_table(np.random.default_rng(0)),
        varying_blur_table(np.random.default_rng(0)),
        experiment_table(np.random.default_rng(0)),
    ]


def restorers() -> dict[str, Restorer]:
    def shipped(method: RestoreMethod, image: RetinalImage) -> np.ndarray:
        return restore(image, method).pixels

    methods = (RestoreMethod.ALM, RestoreMethod.FOREST, RestoreMethod.AUTO)
    return {
        "no restoration": lambda image: image.pixels,
        "fixed average PSF": lambda image: _wiener(image, _average_psf()),
        **{method.value: partial(shipped, method) for method in methods},
    }


def gains_a_ring(before: np.ndarray, after: np.ndarray) -> bool:
    """Whether Yellott's ring is found in the spectrum after restoration, and was not before."""
    was, now = (yellott_spacing(pixels, EXPORT_UM_PER_PX) for pixels in (before, after))
    return bool(np.isnan(was) and np.isfinite(now))


def _accuracy_table(
    patches: Sequence[FloodlikePatch], restored: dict[str, list[np.ndarray]]
) -> ResultTable:
    rows = []
    for name, images in restored.items():
        errors, scores = {}, {}
        for level in BLUR_LEVELS:
            pairs = [
                (p, image) for p, image in zip(patches, images, strict=True) if p.level == level
            ]
            errors[f"error, {level}"] = np.mean([image_error(image, p.sharp) for p, image in pairs])
            score = ConeScore()
            for patch, image in pairs:
                pitch_px = float(np.median(nearest_neighbour_px(patch.marks_xy)))
                score.add(find_cones(image, pitch_px)[0], patch.marks_xy, image.shape)
            scores[f"F1, {level}"] = score.f1
        rows.append({"method": name, **errors, **scores})
    return ResultTable(
        "Image error and cone F1",
        "Real confocal mosaics under a simulated flood camera, 60 patches a level. Error is the "
        "RMSE against the sharp scene after the best gain and offset, over that scene's SD. F1 "
        "is for plain Hessian-LoG maxima at the marks' own spacing. The average and the true PSF "
        "use one fixed Wiener filter.",
        pd.DataFrame(rows).round(3),
    )


def _harm_table(
    data_dir: Path, patches: Sequence[FloodlikePatch], restored: dict[str, list[np.ndarray]]
) -> ResultTable:
    poor = [p for name, p in datasets.rtx1_sites(data_dir).items() if name.startswith("poor")]
    sharp_scenes = [patch.sharp for patch in patches if patch.level != "coneless"]
    rows = []
    for name, restorer in list(restorers().items())[1:]:
        pairs = list(zip(patches, restored[name], strict=True))
        worse = [
            image_error(image, p.sharp) > image_error(p.pixels, p.sharp) + 1e-6
            for p, image in pairs
        ]
        changes = [image_error(restorer(_as_image(scene)), scene) for scene in sharp_scenes]
        coneless = [(p.pixels, image) for p, image in pairs if p.level == "coneless"]
        poor_pairs = [
            (p, restorer(RetinalImage.from_array(p, datasets.RTX1_SITE_SCALE))) for p in poor
        ]
        rows.append(
            {
                "method": name,
                "patches made worse, %": 100 * np.mean(worse),
                "change to sharp scenes": np.mean(changes),
                "coneless left alone, of 60": sum(np.array_equal(*pair) for pair in coneless),
                "coneless given a ring": sum(gains_a_ring(*pair) for pair in coneless),
                "poor rtx1 shots given a ring, of 2": sum(
                    gains_a_ring(*pair) for pair in poor_pairs
                ),
            }
        )
    return ResultTable(
        "Harm",
        "The same patches and 60 with no cones; their 180 sharp scenes, restored as they are (the "
        "change is an image error); and the real poor rtx1 site. A ring is Yellott's, as the "
        "product's own spacing measure finds it.",
        pd.DataFrame(rows).round(3),
    )


def _real_images_table(data_dir: Path) -> ResultTable:
    sites = datasets.rtx1_sites(data_dir)
    images = {
        "flood field": (datasets.flood_field(data_dir), datasets.FLOOD_SCALE),
        "flood crop": (datasets.flood_noisy_crop(data_dir), datasets.FLOOD_SCALE),
        "rtx1 good": (sites["good-1"], datasets.RTX1_SITE_SCALE),
        "rtx1 poor": (sites["poor-1"], datasets.RTX1_SITE_SCALE),
    }
    columns: dict[str, list[str]] = {"method": list(restorers())}
    for label, (pixels, scale) in images.items():
        image = RetinalImage.from_array(pixels, scale)
        before = measure(image, image.sensor)
        after = (
            measure(image, resample(r(image), image.sensor.shape)) for r in restorers().values()
        )
        columns[label] = [
            f"{one.contrast / before.contrast:.2f} / {one.sharpness / before.sharpness:.2f}"
            for one in after
        ]
    return ResultTable(
        "Contrast / sharpness, restored over original",
        "Real flood-illuminated images. The paper's Table 1 gives 2.95 / 1.97 for its forest and "
        "2.22 / 1.73 for ALM, by measures that it does not define. Noise raises both ratios, so "
        "they do not rank the methods.",
        pd.DataFrame(columns),
    )


def _strehl_table(patches: Sequence[FloodlikePatch]) -> ResultTable:
    perfect_peak = point_spread({}, EXPORT_UM_PER_PX).max()
    ratios = pd.DataFrame(
        {"true": p.psf.max() / perfect_peak, "estimate": restore(_as_image(p.pixels)).strehl}
        for p in patches
        if p.level != "coneless"
    ).astype(float)
    error = ratios["estimate"] - ratios["true"]
    row = {
        "patches with an estimate, of 180": error.count(),
        "rank correlation": ratios.corr("spearman").iloc[0, 1],
        "mean absolute error": error.abs().mean(),
        "bias": error.mean(),
    }
    return ResultTable(
        "Strehl ratio",
        "`auto` on the same 128 px patches, against the known PSF's peak over a perfect pupil's.",
        pd.DataFrame([row]).round(3),
    )


def _as_image(pixels: np.ndarray) -> RetinalImage:
    return RetinalImage.from_array(pixels, EXPORT_SCALE)


def _wiener(image: RetinalImage, psf: np.ndarray) -> np.ndarray:
    psfs, log_damping = psf[None, None], _LOG_DAMPING[None, None]
    sensor = wiener_by_region(image.sensor, psfs, log_damping, np.ones((1, 1)))
    return with_sensor_change(image, sensor)


@cache
def _average_psf() -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.mean(
        [sensor_psf(random_aberrations(rng, rng.uniform(0.03, 0.18))) for _ in range(300)], 0
    )


def _at_sensor_pitch(psf: np.ndarray) -> np.ndarray:
    """An odd-sized PSF at an export's pitch, as the sensor's pixels see it."""
    padded = np.pad(psf, PSF_PX - len(psf) // 2)
    binned = (padded[1:, 1:] + padded[:-1, 1:] + padded[1:, :-1] + padded[:-1, :-1]) / 4
    return resample(binned, (PSF_PX, PSF_PX))
