"""Whether the simulator covers real images, and what only its truth can test."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cones.spacing import radial_power
from aocore.image import resample
from aocore.quality.categories import Cause
from aocore.quality.lape import stretched_lape
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import measure_windows
from aocore.simulation.camera import photograph
from aocore.simulation.variety import random_camera, random_patch
from aocore.training.shots import Shot, graded_crops, random_shots, rtx1_like_shots
from aocore.validation import datasets
from aocore.validation.table import ResultTable

_BAND_EDGES_PER_PX = (0.02, 0.06, 0.1, 0.14, 0.18, 0.25)
# Cause: the kind of retina, the range of µm RMS, and the range of noise if it is raised.
_SINGLE_FAULTS = {
    Cause.BLUR: ("healthy", (0.2, 0.5), None),
    Cause.NOISE: ("healthy", (0.03, 0.1), (0.2, 0.8)),
    Cause.VESSEL: ("vessel", (0.03, 0.1), None),
    Cause.NO_CONES: ("lesion", (0.03, 0.1), None),
}


def validate(data_dir: Path) -> list[ResultTable]:
    rng = np.random.default_rng(2027)
    shots = list(random_shots(rng, 1500))
    windows = pd.concat(map(_graded, shots))
    return [
        spectrum_table(data_dir, shots),
        _lape_table(rng),
        _calibration_table(windows),
        cause_table(rng),
        _cause_matrix(
            "Causes, with faults mixed",
            "Simulated: the category 2 windows of the whole training range. Blur, noise and lost "
            "cones often come together there, and the true cause is whichever is worst.",
            windows[~windows["resolved"]],
        ),
    ]


def spectrum_table(data_dir: Path, shots: list[Shot]) -> ResultTable:
    field = datasets.flood_field(data_dir).astype(np.float32)
    real = {f"rtx1 {name}": pixels for name, pixels in datasets.rtx1_sites(data_dir).items()}
    for name, (row, column) in {
        "mosaic": (400, 400),
        "blur": (800, 450),
        "vessel": (100, 100),
    }.items():
        real[f"flood {name}"] = resample(field[row : row + 64, column : column + 64], (128, 128))
    simulated = np.array([_band_power(shot.pixels) for shot in shots])
    bands = [f"{a} to {b}" for a, b in itertools.pairwise(_BAND_EDGES_PER_PX)]
    rows = [
        (name, *np.rint(100 * (simulated < _band_power(p)).mean(axis=0)))
        for name, p in real.items()
    ]
    return ResultTable(
        "Real spectra among simulated ones",
        "The percentile of each real patch's relative power, by band in cycles per export pixel, "
        f"among {len(shots):,} simulated training shots. Between 0 and 100 it is covered.",
        pd.DataFrame(rows, columns=["real patch", *bands]),
    )


def cause_table(rng: np.random.Generator, patches: int = 250) -> ResultTable:
    tables = []
    for cause, (kind, rms_um, noise) in _SINGLE_FAULTS.items():
        for _ in range(patches):
            patch = random_patch(rng, kind=kind)
            camera = random_camera(rng, rng.uniform(*rms_um), noise and rng.uniform(*noise))
            windows = _graded(Shot(patch, camera, photograph(patch.scene.pixels, camera, rng)))
            tables.append(windows[~windows["resolved"]].assign(true_cause=cause.value))
    return _cause_matrix(
        "Causes, one fault at a time",
        f"Simulated: the category 2 windows of {patches} shots for each fault: 0.2 to 0.5 µm RMS, "
        "noise of 0.2 to 0.8 cone peaks, a vessel, or a patch of lost cones.",
        pd.concat(tables),
    )


def _graded(shot: Shot) -> pd.DataFrame:
    centres_xy, resolved, cause = shot.corner_windows()
    true_cause = np.array([c.value for c in Cause])[cause]
    windows = measure_windows(run_grading_network(shot.image), centres_xy)
    return windows.assign(resolved=resolved, true_cause=true_cause)


def _cause_matrix(title: str, data: str, windows: pd.DataFrame) -> ResultTable:
    stated = windows[windows["cause"] != ""].reset_index()
    matrix = pd.crosstab(stated["true_cause"], stated["cause"], margins=True, margins_name="all")
    right = (stated["cause"] == stated["true_cause"]) * 100
    matrix["right, %"] = [*right.groupby(stated["true_cause"]).mean(), right.mean()]
    data += " Rows are true causes; columns are those stated, where the grader also says 2."
    return ResultTable(title, data, matrix.reset_index(names="true cause"))


def _calibration_table(windows: pd.DataFrame) -> ResultTable:
    bins = pd.cut(windows["probability"], [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1], include_lowest=True)
    frame = windows.groupby(bins, observed=True).agg(
        **{
            "windows": ("resolved", "size"),
            "mean probability given": ("probability", "mean"),
            "share truly category 3": ("resolved", "mean"),
        }
    )
    return ResultTable(
        "Calibration",
        "Simulated: fresh windows of the whole training range, grouped by the probability given.",
        frame,
    )


def _lape_table(rng: np.random.Generator) -> ResultTable:
    crops, categories = graded_crops(rtx1_like_shots(rng, 200), rng)
    frame = pd.DataFrame({"category": categories, "median LAPE": stretched_lape(crops)})
    return ResultTable(
        "LAPE of the windows that the LAPE classifiers learn from",
        "Simulated, to be set beside the real sites' LAPE under graders.",
        frame.groupby("category", as_index=False).median(),
    )


def _band_power(pixels: np.ndarray) -> np.ndarray:
    per_px, power = radial_power(pixels / pixels.std())
    return np.histogram(per_px, _BAND_EDGES_PER_PX, weights=power)[0]
