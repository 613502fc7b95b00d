"""Whether densities and their intervals hold in hard retina, as `aocore analyze` reports them."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX
from aocore.io.images import read_picture, tiff_bytes
from aocore.quality.status import WindowStatus
from aocore.quality.windows import count_cones
from aocore.simulation.retina import Lesion
from aocore.simulation.samples import simulated_tile
from aocore.simulation.sitting import UM_PER_DEG
from aocore.validation import datasets
from aocore.validation.datasets import EXPORT_SCALE
from aocore.validation.scores import count_scores
from aocore.validation.table import ResultTable

# Takes images and their µm per pixel, and returns a table of windows for each.
Analyser = Callable[[Sequence[np.ndarray], float], list[pd.DataFrame]]

_SAME_RETINA_PX = 110
_SITE_SCALES_UM = (0.74, 0.76, 0.775, 0.79, 0.81)
_AXIAL_LENGTHS_MM = (21.5, 23.0, 26.5)
_WHOLE_SHOT_SCORES = ("measured, %", "wrong, %", "bias, %", "intervals that hold, %")
_TILE_PX = 1000
_TILES = 6
_SHOWN = (WindowStatus.NO_CONES, WindowStatus.BLUR, WindowStatus.NOISE, WindowStatus.TOO_FINE)


def validate(data_dir: Path) -> list[ResultTable]:
    return [
        hard_table(data_dir, by_command),
        repeats_table(data_dir, by_command),
        _rtx1_table(data_dir),
        whole_shot_table(np.random.default_rng(0), by_command, _TILES),
    ]


def by_command(images: Sequence[np.ndarray], um_per_px: float, *options: str) -> list[pd.DataFrame]:
    """Save the images, run `aocore analyze` on them, and read each one's windows.csv."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, out = Path(scratch, "images"), Path(scratch, "results")
        folder.mkdir()
        for index, pixels in enumerate(images):
            (folder / f"{index}.tif").write_bytes(tiff_bytes(pixels))
        command = [sys.executable, "-m", "aocore", "analyze", str(folder), "--out", str(out)]
        command += ["--um-per-px", str(um_per_px), *options]
        subprocess.run(command, check=True, capture_output=True)
        return [pd.read_csv(out / str(index) / "windows.csv") for index in range(len(images))]


def hard_table(data_dir: Path, analyser: Analyser) -> ResultTable:
    rows = []
    for family, patches in datasets.hard_patches(data_dir).items():
        tables = analyser([patch.pixels for patch in patches], EXPORT_UM_PER_PX)
        windows = pd.concat(
            map(with_true_count, tables, (patch.marks_xy for patch in patches), strict=False)
        )
        rows.append({"family": family, **count_scores(windows)})
    return ResultTable(
        "Hard mosaics",
        "Real confocal mosaics with published marks, each made hard in one way and passed through "
        "a simulated flood camera; 50 patches of 9 windows a family. A window is measured if it "
        "has a density, and wrong if its count is off by over 15% and over 3 cones. Wrong, bias "
        "and the intervals are of the measured windows.",
        pd.DataFrame(rows).round(1),
    )


def repeats_table(data_dir: Path, analyser: Analyser) -> ResultTable:
    shots = pd.read_csv(data_dir / "repeats" / "shots.csv")
    images = [read_picture(data_dir / "repeats" / file).grey() for file in shots["file"]]
    densities = []
    for shot, windows in zip(shots.itertuples(), analyser(images, EXPORT_UM_PER_PX), strict=True):
        apart_px = np.hypot(windows["x_px"] - shot.x_px, windows["y_px"] - shot.y_px)
        densities.append(windows.loc[apart_px <= _SAME_RETINA_PX, "density_per_mm2"].mean())
    measured = pd.Series(densities).dropna()
    row = {
        "shots": len(shots),
        "with a density": len(measured),
        "spread, %": round(100 * np.log(measured).std(), 1),
        "lowest, per mm²": round(measured.min()),
        "highest, per mm²": round(measured.max()),
    }
    return ResultTable(
        "One healthy eye over four months",
        "Real AOSLO images of the same cones on 21 days, under a simulated flood camera. The "
        f"spread is the SD of the log of the mean density within {_SAME_RETINA_PX} px of a point.",
        pd.DataFrame([row]),
    )


def whole_shot_table(rng: np.random.Generator, analyser: Analyser, tiles: int) -> ResultTable:
    """Score the causes where only the whole shot can tell them apart."""
    lesion_um = np.array([4.5 * UM_PER_DEG + 60, 0])
    lesion = Lesion((lesion_um[0], 0), radius_um=260)
    lesion_xy = (_TILE_PX - 1) / 2 + np.array([60 / EXPORT_UM_PER_PX, 0])
    cases = {
        "inside wide, smooth atrophy": ((4.5, 0), (0.04, 0.1), (lesion,)),
        "healthy, blurred": ((4.5, 0), (0.2, 0.45), ()),
        "healthy, at 1°": ((1.0, 0), (0.04, 0.1), ()),
        "healthy, at 2°": ((2.0, 0), (0.04, 0.1), ()),
    }
    rows = []
    for name, (centre_deg, rms_um, lesions) in cases.items():
        shots = [
            simulated_tile(rng, centre_deg, _TILE_PX, rng.uniform(*rms_um), lesions=lesions)
            for _ in range(tiles)
        ]
        tables = analyser([shot.pixels for shot in shots], EXPORT_UM_PER_PX)
        windows = pd.concat(
            map(with_true_count, tables, (shot.scene.cones_xy for shot in shots), strict=False)
        )
        if lesions:
            from_centre_px = np.hypot(*(windows[["x_px", "y_px"]].to_numpy() - lesion_xy).T)
            windows = windows[from_centre_px * EXPORT_UM_PER_PX < lesion.radius_um]
        scores = count_scores(windows)
        rows.append(
            {"retina": name}
            | {score: scores[score] for score in _WHOLE_SHOT_SCORES}
            | {f"{cause}, %": 100 * (windows["status"] == cause).mean() for cause in _SHOWN}
        )
    return ResultTable(
        "Causes with the whole shot in view",
        f"Simulated: {tiles} tiles of {_TILE_PX} px a row, with vessels. The atrophy is a disc of "
        f"{2 * lesion.radius_um:g} µm beside sharp cones. The blur is 0.2 to 0.45 µm RMS.",
        pd.DataFrame(rows).round(1),
    )


def with_true_count(windows: pd.DataFrame, true_xy: np.ndarray) -> pd.DataFrame:
    centres_xy = windows[["x_px", "y_px"]].to_numpy()
    return windows.assign(true_count=count_cones(true_xy, centres_xy, EXPORT_SCALE.window_px))


def _rtx1_table(data_dir: Path) -> ResultTable:
    sites = datasets.rtx1_sites(data_dir)
    usual_um = datasets.RTX1_SITE_SCALE.um_per_px
    runs: dict[str, tuple[float, list[str]]] = {f"{um:g} µm/px": (um, []) for um in _SITE_SCALES_UM}
    for mm in _AXIAL_LENGTHS_MM:
        runs[f"{usual_um:g} µm/px, {mm:g} mm"] = (usual_um, ["--axial-length", str(mm)])
    rows = []
    for label, (um_per_px, options) in runs.items():
        tables = by_command(list(sites.values()), um_per_px, *options)
        rows.append({"scale": label, **dict(zip(sites, map(_measured, tables), strict=True))})
    return ResultTable(
        "Real rtx1 sites at other scales and axial lengths",
        "A good and a poor site, twice each: the windows with a density, and its mean per mm².",
        pd.DataFrame(rows),
    )


def _measured(windows: pd.DataFrame) -> str:
    densities = windows["density_per_mm2"].dropna()
    mean = f": {densities.mean():,.0f}" if len(densities) else ""
    return f"{len(densities)} of {len(windows)}{mean}"
