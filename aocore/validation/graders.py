"""How the graders do on real images, and on simulated ones whose truth is known."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.analysis import analyse
from aocore.geometry import Scale
from aocore.image import RetinalImage
from aocore.quality.categories import Category
from aocore.quality.model import PAPER_FOREST_CUTOFFS, PAPER_LINEAR_CUTOFFS, shipped_model
from aocore.settings import AnalysisSettings, Grader, RestoreMethod
from aocore.validation import datasets
from aocore.validation.table import ResultTable

# Each change, and what takes a map of its grades back to the original's.
_CHANGES: dict[str, tuple[Callable, Callable]] = {
    "gain x 0.01": (lambda a: a * 0.01, np.asarray),
    "offset + 20,000": (lambda a: a + 20_000, np.asarray),
    "8 bits": (lambda a: np.rint((a - a.min()) / np.ptp(a) * 255), np.asarray),
    "flipped left to right": (np.fliplr, np.fliplr),
    "flipped top to bottom": (np.flipud, np.flipud),
    "a quarter turn": (np.rot90, lambda a: np.rot90(a, -1)),
}


def validate(data_dir: Path) -> list[ResultTable]:
    return [
        *window_tables(data_dir),
        rtx1_table(data_dir),
        lape_table(),
        invariance_table(data_dir),
    ]


def grade(pixels: np.ndarray, scale: Scale, grader: Grader = Grader.CNN) -> pd.DataFrame:
    settings = AnalysisSettings(RestoreMethod.NONE, grader)
    return analyse(RetinalImage.from_array(pixels, scale), settings).windows


def window_tables(data_dir: Path, graders: tuple[Grader, ...] = tuple(Grader)) -> list[ResultTable]:
    windows, truth = datasets.floodlike_windows(data_dir)
    scores, matrices = [], []
    for grader in graders:
        given = np.array([grade(w, datasets.EXPORT_SCALE, grader)["category"][0] for w in windows])
        wrongly_passed = given[truth == Category.UNRESOLVED] == Category.RESOLVED
        scores.append((grader.value, 100 * np.mean(given == truth), 100 * wrongly_passed.mean()))
        for true in Category:
            matrices.append(
                (grader.value, true.value, *(np.sum(given[truth == true] == c) for c in Category))
            )
    data = (
        f"{len(windows):,} windows of real mosaics under a simulated flood camera, with categories "
        "that follow from how each was made. They are easier than clinical windows, so these "
        "figures cannot be compared with Sampson's."
    )
    return [
        ResultTable(
            "Grader accuracy",
            data,
            pd.DataFrame(scores, columns=["grader", "accuracy, %", "2 called 3, %"]),
        ),
        ResultTable(
            "Grader confusion matrices",
            "The same windows.",
            pd.DataFrame(
                matrices, columns=["grader", "true category", "called 1", "called 2", "called 3"]
            ),
        ),
    ]


def rtx1_table(data_dir: Path) -> ResultTable:
    rows = []
    for name, pixels in datasets.rtx1_sites(data_dir).items():
        graded = {grader: grade(pixels, datasets.RTX1_SITE_SCALE, grader) for grader in Grader}
        default = graded[Grader.CNN]
        rows.append(
            {"image": name}
            | {g.value: int((w["category"] == Category.RESOLVED).sum()) for g, w in graded.items()}
            | {
                "mean LAPE": default["lape"].mean(),
                "cones per mm²": default["density_per_mm2"].mean(),
            }
        )
    data = (
        "Real rtx1 images: a good and a poor site, twice each. Under each grader, how many of the "
        "nine windows are category 3."
    )
    return ResultTable("Grades of real rtx1 sites", data, pd.DataFrame(rows))


def lape_table() -> ResultTable:
    lape = shipped_model().lape
    passing = np.flatnonzero(np.array(lape.forest_categories) < Category.RESOLVED)[-1]
    rows = [
        ("linear", "ours", *lape.linear_cutoffs),
        ("linear", "Sampson's", *PAPER_LINEAR_CUTOFFS),
        ("forest", "ours", lape.forest_cutoffs[0], lape.forest_cutoffs[passing]),
        ("forest", "Sampson's", *PAPER_FOREST_CUTOFFS),
    ]
    return ResultTable(
        "LAPE cut-offs",
        "Ours are fitted on simulated windows. Sampson's would pass much of the poor rtx1 site.",
        pd.DataFrame(rows, columns=["classifier", "fit", "category 1 below", "category 3 above"]),
    )


def invariance_table(data_dir: Path) -> ResultTable:
    # A side of 56 half-windows, so that the grid of windows is its own mirror image.
    pixels = datasets.flood_field(data_dir)[:896, :896].astype(np.float32)

    def categories(changed: np.ndarray) -> np.ndarray:
        return grade(changed, datasets.FLOOD_SCALE)["category"].to_numpy().reshape(55, 55)

    original = categories(pixels)
    rows = [
        (name, 100 * np.mean(undo(categories(change(pixels))) == original))
        for name, (change, undo) in _CHANGES.items()
    ]
    return ResultTable(
        "Stability of grades",
        f"The default grader on the {original.size:,} windows of a real flood-illuminated field.",
        pd.DataFrame(rows, columns=["change", "grades unchanged, %"]),
    )
