"""How well cones are found and counted."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cones.metrics import mosaic_metrics
from aocore.geometry import EXPORT_UM_PER_PX, window_grid
from aocore.image import RetinalImage
from aocore.quality.categories import Category
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import count_cones, measure_windows
from aocore.restoration import restore
from aocore.settings import RestoreMethod
from aocore.simulation.camera import photograph
from aocore.simulation.variety import random_camera, random_patch
from aocore.validation import datasets
from aocore.validation.datasets import EXPORT_SCALE, MarkedImage
from aocore.validation.scores import ConeScore
from aocore.validation.table import ResultTable

# Metricks column: our field, the power of length in its unit, and the factor to that unit from µm.
_METRICKS_COLUMNS = {
    "Number_Unbound_Cells": ("cone_count", 0, 1),
    "Number_Bounded_Cells": ("bound_count", 0, 1),
    "Total_Area": ("window_area", 2, 1),
    "Total_Bound_Area": ("bound_area", 2, 1),
    "Density_Bound": ("bound_density", -2, 1e6),
    "NN_Distance_Corrected": ("nearest_distance", 1, 1),
    "IC_Distance_Corrected": ("intercell_distance", 1, 1),
    "Furthest_Distance_Corrected": ("furthest_distance", 1, 1),
    "Mean_Voronoi_Area": ("voronoi_area", 2, 1),
    "Percent_Six_Sided_Voronoi": ("six_sided_share", 0, 100),
    "Voronoi_Area_RI": ("area_regularity", 0, 1),
    "Voronoi_Sides_RI": ("sides_regularity", 0, 1),
    "NN_RI": ("nearest_regularity", 0, 1),
    "IC_RI": ("intercell_regularity", 0, 1),
    "Density_Uncorrected": ("unbound_density", -2, 1e6),
    "NN_Distance_Uncorrected": ("unbound_nearest_distance", 1, 1),
    "Furthest_Distance_Uncorrected": ("unbound_furthest_distance", 1, 1),
}


def validate(data_dir: Path) -> list[ResultTable]:
    patches = datasets.floodlike_patches(data_dir)
    by_level = {level: [p for p in patches if p.level == level] for level in datasets.BLUR_LEVELS}
    sets: dict[str, Sequence[MarkedImage]] = {"confocal": datasets.confocal_patches(data_dir)}
    sets.update(by_level)
    coneless = [p.pixels for p in patches if p.level == "coneless"]
    return [
        ResultTable(
            "Finding and counting cones",
            "Real confocal mosaics with their published, expert-corrected marks, as they are and "
            "under a simulated flood camera's mild, moderate and strong blur. F1 leaves out an "
            "8 px border. Density errors are those of the windows that get a density. The confocal "
            "marks include cones that the image's edge cuts, which we count only if their centre "
            "is inside.",
            pd.DataFrame({"images": name, **score_marked(images)} for name, images in sets.items()),
        ),
        ResultTable(
            "Counting after restoration",
            "The same patches, graded and counted on the restored image instead.",
            pd.DataFrame(
                {"images": name, **score_marked([_restored(p) for p in images])}
                for name, images in by_level.items()
            ),
        ),
        ResultTable(
            "Images with no cones",
            "Textures with no mosaic, under the same simulated camera.",
            pd.DataFrame(
                [{"patches": len(coneless), "with any measurable cone": count_measurable(coneless)}]
            ),
        ),
        lost_cones_table(np.random.default_rng(0)),
        ResultTable(
            "Agreement with Metricks",
            "17 metrics of five real cone lists, against the Metricks tool's own results.",
            pd.DataFrame([{"largest relative difference": metricks_difference(data_dir)}]),
        ),
    ]


def score_marked(images: Sequence[MarkedImage]) -> dict[str, float]:
    score, tables = ConeScore(), []
    for marked in images:
        cones_xy, windows = _measure(marked.pixels, marked.marks_xy)
        score.add(cones_xy, marked.marks_xy, marked.pixels.shape)
        tables.append(windows)
    windows = pd.concat(tables)
    error_percent = 100 * (windows["cone_count"] / windows["true_count"] - 1).dropna()
    return {
        "cone F1": score.f1,
        "category 3, %": 100 * (windows["category"] == Category.RESOLVED).mean(),
        "with a density, %": 100 * len(error_percent) / len(windows),
        "median density error, %": error_percent.abs().median(),
        "mean density bias, %": error_percent.mean(),
    }


def count_measurable(images: Sequence[np.ndarray]) -> int:
    return sum(_measure(pixels, np.empty((0, 2)))[1]["cone_count"].sum() > 0 for pixels in images)


def lost_cones_table(rng: np.random.Generator, patches: int = 60) -> ResultTable:
    rows = []
    for lost_share in (0, 0.1, 0.2, 0.3, 0.4, 0.5):
        shots = []
        for _ in range(patches):
            scene = random_patch(rng, 192, "healthy", lost_share=lost_share).scene
            pixels = photograph(scene.pixels, random_camera(rng, rng.uniform(0.03, 0.1)), rng)
            shots.append(MarkedImage(pixels, scene.cones_xy))
        as_taken, restored = (
            pd.concat(_measure(shot.pixels, shot.marks_xy)[1] for shot in images)
            for images in (shots, map(_restored, shots))
        )
        errors = (
            100 * (counted["cone_count"].sum() / counted["true_count"].sum() - 1)
            for counted in (windows.dropna(subset="cone_count") for windows in (as_taken, restored))
        )
        rows.append((round(100 * lost_share), 100 * as_taken["cone_count"].notna().mean(), *errors))
    return ResultTable(
        "Mosaics with cones lost at random",
        f"Simulated: {patches} retinas a row, of every look and pitch, at 0.03 to 0.10 µm RMS.",
        pd.DataFrame(
            rows,
            columns=[
                "cones lost, %",
                "with a density, %",
                "pooled density error, %",
                "if restored first, %",
            ],
        ),
    )


def metricks_difference(data_dir: Path) -> float:
    differences = []
    for _, expected in pd.read_csv(data_dir / "reference" / "metricks_expected.csv").iterrows():
        marks_xy = np.loadtxt(data_dir / "confocal" / expected["file"], delimiter=",")
        metrics = mosaic_metrics(marks_xy, (0, 0, 150, 150))
        differences += [
            getattr(metrics, field) * EXPORT_UM_PER_PX**power * factor / expected[column] - 1
            for column, (field, power, factor) in _METRICKS_COLUMNS.items()
        ]
    return float(np.abs(differences).max())


def _measure(pixels: np.ndarray, true_xy: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    network_output = run_grading_network(RetinalImage.from_array(pixels, EXPORT_SCALE))
    centres_xy = window_grid(pixels.shape, EXPORT_SCALE.window_px)
    true_count = count_cones(true_xy, centres_xy, EXPORT_SCALE.window_px)
    return network_output.cones_xy, measure_windows(network_output, centres_xy).assign(
        true_count=true_count
    )


def _restored(marked: MarkedImage) -> MarkedImage:
    image = RetinalImage.from_array(marked.pixels, EXPORT_SCALE)
    return MarkedImage(restore(image, RestoreMethod.AUTO).pixels, marked.marks_xy)
