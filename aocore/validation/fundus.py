"""Recovering known warps between a real flood-illuminated field and a coarse picture of it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import ndimage

from aocore.fundus.fitting import PictureFit, fit_picture
from aocore.fundus.vessels import ReducedImage
from aocore.montage.layout import shrink
from aocore.registration import rotate
from aocore.validation.datasets import flood_field
from aocore.validation.table import ResultTable

FIELD_UM_PER_PX = 1.55
LANDMARK_ERROR_UM = 40.0
_PICTURE_SIDE_PX = 200
_PICTURE_UM_PER_PX = 11.3  # 30° over 768 pixels
_PICTURE_BLUR_UM = 10.0
_TRIALS = 30
_STEP_PX = 4


@dataclass(frozen=True, eq=False)
class WarpedPicture:
    """`to_field` is the truth: it takes the picture's pixels to the field's."""

    pixels: np.ndarray
    to_field: Callable[[np.ndarray], np.ndarray]


def validate(data_dir: Path) -> list[ResultTable]:
    field = flood_field(data_dir).astype(np.float32)
    cases: dict[str, dict] = {
        "Turned, scaled and sheared": {},
        "Also mirrored": {"mirrored": True},
        "Also bent by 20 µm, as by a lens": {"bend_um": 20},
        "Also under mottling of its own, as strong as the retina's": {"mottling": 1.0},
        "Other retina (the field, transposed)": {"unrelated": True},
    }
    rows = [{"Picture": name, **_trials(field, **options)} for name, options in cases.items()]
    return [
        ResultTable(
            "Fitting a fundus picture",
            f"A real flood-illuminated field of 1.4 mm, against a copy reduced to "
            f"{_PICTURE_UM_PER_PX} µm a pixel, blurred (SD {_PICTURE_BLUR_UM:g} µm), with noise "
            f"and uneven light. Each of {_TRIALS} trials draws a warp, and three to five landmarks "
            f"that are each {LANDMARK_ERROR_UM:g} µm off. The error is the RMS over the whole "
            "field. No real pair of an infrared picture and an rtx1 montage was available.",
            pd.DataFrame(rows).round(1),
        )
    ]


def warped_picture(
    field: np.ndarray,
    rng: np.random.Generator,
    mirrored: bool = False,
    bend_um: float = 0.0,
    mottling: float = 0.0,
) -> WarpedPicture:
    """Imitate an infrared picture of a field, through a random warp."""
    angle_deg, strain = rng.uniform(-12, 12), np.eye(2) + rng.uniform(-0.03, 0.03, (2, 2))
    linear = strain * (-1 if mirrored else 1, 1) * _PICTURE_UM_PER_PX / FIELD_UM_PER_PX
    centre_xy, half_px = _PICTURE_SIDE_PX / 2 + rng.uniform(-15, 15, 2), len(field) / 2
    bend_px = bend_um / FIELD_UM_PER_PX * rng.choice([-1, 1], 2)

    def to_field(picture_xy: np.ndarray) -> np.ndarray:
        offsets = rotate(picture_xy - centre_xy, angle_deg) @ linear
        return half_px + offsets + bend_px * (offsets[..., ::-1] / half_px) ** 2

    x, y = np.moveaxis(to_field(_picture_grid_xy()), -1, 0)
    blurred = ndimage.gaussian_filter(field, _PICTURE_BLUR_UM / FIELD_UM_PER_PX)
    pixels = ndimage.map_coordinates(blurred, [y, x], order=1, cval=blurred.mean())
    clouds = ndimage.gaussian_filter(rng.standard_normal(pixels.shape), 2)
    detail_sd = np.std(pixels - ndimage.gaussian_filter(pixels, 6))
    pixels += detail_sd * (
        0.3 * rng.standard_normal(pixels.shape) + mottling * clouds / clouds.std()
    )
    return WarpedPicture(pixels * np.linspace(0.7, 1.3, _PICTURE_SIDE_PX), to_field)


def fit_from_rough_landmarks(
    field: np.ndarray, picture: WarpedPicture, rng: np.random.Generator
) -> tuple[PictureFit, float]:
    """Fit from landmarks that are each 40 µm off, and return the fit with its RMS error in µm."""
    picture_xy = _picture_grid_xy().reshape(-1, 2)
    field_xy = picture.to_field(picture_xy)
    inside = ((field_xy >= 0) & (field_xy < len(field))).all(axis=1)
    picture_xy, field_xy = picture_xy[inside], field_xy[inside]
    count = rng.integers(3, 6)
    around_deg = rng.uniform(0, 360) + np.arange(count) * 360 / count
    wanted_xy = [len(field) / 2 + rotate(np.array([len(field) / 3, 0]), a) for a in around_deg]
    chosen = [np.linalg.norm(field_xy - xy, axis=1).argmin() for xy in wanted_xy]
    slip_xy = np.array([LANDMARK_ERROR_UM / FIELD_UM_PER_PX, 0])
    slips_xy = [rotate(slip_xy, angle_deg) for angle_deg in rng.uniform(0, 360, count)]
    montage = ReducedImage(shrink(field, _STEP_PX), _STEP_PX)
    fit = fit_picture(
        montage, FIELD_UM_PER_PX, picture.pixels, field_xy[chosen] + slips_xy, picture_xy[chosen]
    )
    misses_px = np.linalg.norm(fit.warp.to_montage(picture_xy) - field_xy, axis=1)
    return fit, FIELD_UM_PER_PX * float(np.sqrt(np.mean(misses_px**2)))


def _trials(field: np.ndarray, unrelated: bool = False, **options: float) -> dict[str, float]:
    errors_um, residuals_um = [], []
    for seed in range(_TRIALS):
        rng = np.random.default_rng(seed)
        picture = warped_picture(field.T if unrelated else field, rng, **options)  # type: ignore[arg-type]
        fit, error_um = fit_from_rough_landmarks(field, picture, rng)
        errors_um.append(np.nan if unrelated else error_um)
        residuals_um.append(fit.vessel_residual_um)
    errors, residuals = pd.Series(errors_um), pd.Series(residuals_um, dtype=float)
    return {
        "Matched on the vessels": residuals.count(),
        "Median error (µm)": errors.median(),
        "Worst error (µm)": errors.max(),
        "Median residual shown (µm)": residuals.dropna().median(),
    }


def _picture_grid_xy() -> np.ndarray:
    return np.stack(np.meshgrid(*[np.arange(float(_PICTURE_SIDE_PX))] * 2), axis=-1)
