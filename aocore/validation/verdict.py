"""Keep or retake, and the best of a focus series, on simulated tiles and the real rtx1 sites."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from aocore.analysis import analyse
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, RTX1_PX_PER_DEG, Scale
from aocore.image import RetinalImage
from aocore.io.loading import load_image
from aocore.optics.aberrations import random_aberrations, random_optics
from aocore.optics.psf import point_spread
from aocore.quality.verdict import Decision, Verdict, judge_shot
from aocore.simulation.camera import Camera, photograph, random_psf, to_grey_levels
from aocore.simulation.retina import grow_eye
from aocore.simulation.scene import View, render
from aocore.simulation.sitting import UM_PER_DEG, ShotPlan
from aocore.validation.table import ResultTable

_ECCENTRICITIES_DEG = (0, 1, 2, 3, 4, 5, 6, 7, 8, 10)
# Aberration (µm RMS) and noise (of a cone's peak), each drawn from its range.
CONDITIONS = {
    "good": ((0.03, 0.09), (0.015, 0.04)),
    "blurred": ((0.35, 0.5), (0.03, 0.06)),
    "noisy": ((0.08, 0.15), (0.4, 0.6)),
}
FOCUS_STEP_UM = 0.08
_DEFOCUS_NOLL = 4
_FOCUS_STEPS = 5
_PLACES = 25
_SERIES = 30

Centre = tuple[float, float]


def validate(data_dir: Path) -> list[ResultTable]:
    shots = judge_simulated(np.random.default_rng(0), np.resize(_ECCENTRICITIES_DEG, _PLACES))
    series = name_best_focus(
        np.random.default_rng(1), np.resize(_ECCENTRICITIES_DEG, _SERIES), RTX1_EXPORT_PX
    )
    by_condition = shots.groupby("condition", sort=False).agg(
        Tiles=("right", "size"),
        **{"Right verdicts": ("right", "sum"), "Judged by blur": ("by_blur", "sum")},
    )
    real = {path.stem: judge_file(path) for path in sorted((data_dir / "rtx1").glob("*.png"))}
    return [
        ResultTable(
            "Keep or retake",
            f"{len(shots)} simulated tiles with vessels, from the fovea to 10°. Good ones have "
            "under 0.09 µm RMS of aberration; poor ones have over 0.35, or noise of over 0.4 of a "
            "cone's peak.",
            by_condition.rename_axis("Shot").reset_index(),
        ),
        ResultTable(
            "The best of a focus series",
            f"Simulated five-step series of whole tiles, from 0 to 10°, with {FOCUS_STEP_UM} "
            "µm RMS of defocus a step. The best step has the highest true Strehl ratio.",
            pd.DataFrame(
                {
                    "Series": [len(series)],
                    "Best step named": [(series.named == series.best).sum()],
                    "Within one step": [((series.named - series.best).abs() <= 1).sum()],
                }
            ),
        ),
        ResultTable(
            "Verdicts on real rtx1 patches",
            "Two repeats each of a good and a poor site (Gale et al. 2019), 100 µm wide.",
            pd.DataFrame(
                [(name, v.decision.value, v.reason) for name, v in real.items()],
                columns=["Patch", "Verdict", "Reason"],
            ),
        ),
    ]


def judge_file(path: Path) -> Verdict:
    return _judge(load_image(path, um_per_px=EXPORT_UM_PER_PX).image)


def judge_simulated(
    rng: np.random.Generator, eccentricities_deg: Iterable[float], size_px: int = RTX1_EXPORT_PX
) -> pd.DataFrame:
    """Two good and two poor shots of each place."""
    rows = []
    for centre_deg, scene in _scenes(rng, eccentricities_deg, size_px):
        for condition in ("good", "good", "blurred", "noisy"):
            rms_um, noise = (rng.uniform(*span) for span in CONDITIONS[condition])
            verdict = _shoot(scene, Camera(random_psf(rng, rms_um), noise), centre_deg, rng)
            rows.append(
                {
                    "condition": condition,
                    "eccentricity_deg": np.hypot(*centre_deg),
                    "right": (verdict.decision is Decision.KEEP) == (condition == "good"),
                    "by_blur": verdict.usable_share is None,
                    **vars(verdict),
                }
            )
    return pd.DataFrame(rows)


def name_best_focus(
    rng: np.random.Generator, eccentricities_deg: Iterable[float], size_px: int
) -> pd.DataFrame:
    """For each series, the step that is truly sharpest and the one that ranks first."""
    rows = []
    for centre_deg, scene in _scenes(rng, eccentricities_deg, size_px):
        others, optics = random_aberrations(rng, rng.uniform(0.03, 0.09)), random_optics(rng)
        in_focus = rng.integers(_FOCUS_STEPS) + rng.uniform(-0.25, 0.25)
        psfs = [
            point_spread(
                others | {_DEFOCUS_NOLL: FOCUS_STEP_UM * (step - in_focus)},
                EXPORT_UM_PER_PX,
                41,
                optics,
            )
            for step in range(_FOCUS_STEPS)
        ]
        ranks = [_shoot(scene, Camera(psf), centre_deg, rng).rank for psf in psfs]
        best = int(np.argmax([psf.max() for psf in psfs]))
        rows.append((np.hypot(*centre_deg), best, ranks.index(max(ranks))))
    return pd.DataFrame(rows, columns=["eccentricity_deg", "best", "named"])


def _scenes(
    rng: np.random.Generator, eccentricities_deg: Iterable[float], size_px: int
) -> Iterator[tuple[Centre, np.ndarray]]:
    for eccentricity_deg in eccentricities_deg:
        angle = rng.uniform(0, 2 * np.pi)
        x, y = eccentricity_deg * np.cos(angle), eccentricity_deg * np.sin(angle)
        eye = grow_eye(rng, ShotPlan([(x, y)], gaze_sd_deg=0, size_px=size_px).bounds_um)
        yield (x, y), render(eye, View((x * UM_PER_DEG, y * UM_PER_DEG), (size_px, size_px))).pixels


def _shoot(
    scene: np.ndarray, camera: Camera, centre_deg: Centre, rng: np.random.Generator
) -> Verdict:
    pixels = to_grey_levels(photograph(scene, camera, rng))
    scale = Scale(EXPORT_UM_PER_PX, RTX1_PX_PER_DEG)
    return _judge(RetinalImage.from_array(pixels, scale), centre_deg)


def _judge(image: RetinalImage, centre_deg: Centre | None = None) -> Verdict:
    analysis = analyse(image, centre_deg=centre_deg)
    return judge_shot(analysis.windows, analysis.restoration.strehl)
