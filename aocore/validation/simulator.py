"""Whether the simulator covers real images, and what only its truth can test."""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cones.spacing import radial_power
from aocore.image import resample
from aocore.quality.lape import stretched_lape
from aocore.quality.status import CAUSES, WindowStatus
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import count_cones, measure_windows
from aocore.simulation.camera import photograph
from aocore.simulation.variety import random_camera, random_patch
from aocore.training.shots import (
    EXPORT_SCALE,
    TrainingShot,
    graded_crops,
    random_shots,
    rtx1_like_shots,
)
from aocore.validation import datasets
from aocore.validation.scores import count_scores
from aocore.validation.table import ResultTable

_BAND_EDGES_PER_PX = (0.02, 0.06, 0.1, 0.14, 0.18, 0.25)
# Cause: the kind of retina, the range of µm RMS, and the range of noise if it is raised.
_SINGLE_FAULTS = {
    WindowStatus.BLUR: ("healthy", (0.2, 0.5), None),
    WindowStatus.NOISE: ("healthy", (0.03, 0.1), (0.2, 0.8)),
    WindowStatus.VESSEL: ("vessel", (0.03, 0.1), None),
    WindowStatus.NO_CONES: ("lesion", (0.03, 0.1), None),
    WindowStatus.TOO_FINE: ("foveal", (0.03, 0.1), None),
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
        _count_table(windows),
    ]


def spectrum_table(data_dir: Path, shots: list[TrainingShot]) -> ResultTable:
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


def cause_table(rng: np.random.Generator, patches: int = 150) -> ResultTable:
    shares = {}
    for cause, (kind, rms_um, noise) in _SINGLE_FAULTS.items():
        tables = []
        for _ in range(patches):
            patch = random_patch(rng, kind=kind)
            camera = random_camera(rng, rng.uniform(*rms_um), noise and rng.uniform(*noise))
            pixels = photograph(patch.scene.pixels, camera, rng)
            tables.append(_graded(TrainingShot(patch, camera, pixels)))
        status = pd.concat(tables)["status"]
        shares[cause.value] = 100 * status[status != WindowStatus.MEASURED].value_counts(True)
    frame = pd.DataFrame(shares).reindex([cause.value for cause in CAUSES]).fillna(0).T
    return ResultTable(
        "Causes, one fault at a time",
        f"Simulated: {patches} shots, only 100 µm wide, for each fault: 0.2 to 0.5 µm RMS, noise "
        "of 0.2 to 0.8 cone peaks, a vessel, a patch of lost cones, or cones under 5.6 µm apart. "
        "Each row shares out the windows that got no density, in percent.",
        frame.reset_index(names="true cause"),
    )


def _graded(shot: TrainingShot) -> pd.DataFrame:
    centres_xy, resolved = shot.corner_windows()
    windows = measure_windows(run_grading_network(shot.image), centres_xy)
    true_count = count_cones(shot.patch.scene.cones_xy, centres_xy, EXPORT_SCALE.window_px)
    return windows.assign(resolved=resolved, true_count=true_count, kind=shot.patch.kind)


def _count_table(windows: pd.DataFrame) -> ResultTable:
    groups = [*windows.groupby("kind"), ("all", windows)]
    return ResultTable(
        "Counts and their intervals",
        "Simulated: fresh windows of the whole training range, under cameras of every quality.",
        pd.DataFrame({"retina": kind, **count_scores(group)} for kind, group in groups),
    )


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
