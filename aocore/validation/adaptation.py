"""Adapting to a simulated site whose graders are stricter and whose images look different."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.geometry import EXPORT_UM_PER_PX, Scale
from aocore.image import RetinalImage
from aocore.quality.categories import Category
from aocore.quality.model import shipped_model
from aocore.settings import Grader
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.variety import random_patch
from aocore.studies.adaptation import adapt
from aocore.studies.evidence import GRADER_LABELS, Evidence
from aocore.training.labels import LEAST_VISIBILITY
from aocore.training.shots import TrainingShot
from aocore.validation.table import ResultTable

_SUBJECTS = 30
_SHOTS_PER_SUBJECT = 25
_SHOT_PX = 130
_SCALE = Scale(EXPORT_UM_PER_PX)
_APPEARANCE = {"dark_ring": 0.2, "mottle": 0.05, "haze_mean": 4.0, "reflectance_spread": 0.2}


@dataclass(frozen=True, eq=False)
class Site:
    """For each window: its worst quadrant's visibility, and its shot's blur."""

    evidence: Evidence
    subjects: np.ndarray
    visibility: np.ndarray
    rms_um: np.ndarray

    def grades(self, least_visibility: float, most_rms_um: float) -> np.ndarray:
        good = (self.visibility >= least_visibility) & (self.rms_um <= most_rms_um)
        return np.where(good, Category.RESOLVED, Category.UNRESOLVED)


STRICTER_RULES = {
    "Visibility of 0.5": (0.5, np.inf),
    "Visibility of 0.6": (0.6, np.inf),
    "Visibility of 0.7": (0.7, np.inf),
    "Little blur too (0.08 µm RMS)": (LEAST_VISIBILITY, 0.08),
}


def adaptation_table() -> ResultTable:
    site = simulated_site(np.random.default_rng(0), _SUBJECTS, _SHOTS_PER_SUBJECT)
    rows = {}
    for rule, limits in STRICTER_RULES.items():
        grades = site.grades(*limits)
        fit = adapt(shipped_model(), site.evidence, grades, site.subjects, np.random.default_rng(0))
        scores = fit.scores.set_index("grader")
        cnn = scores.loc[Grader.CNN]
        rows[rule] = {
            "Category 3": f"{np.mean(grades[fit.held_out] == Category.RESOLVED):.0%}",
            **{
                GRADER_LABELS[Grader(g)]: f"{s.old:.1%} → {s.new:.1%}" for g, s in scores.iterrows()
            },
            "CNN's errors removed": f"{(cnn.new - cnn.old) / (1 - cnn.old):.0%}",
        }
    return ResultTable(
        "Adapting to a stricter site",
        f"Accuracy before and after, on the held-out third of {_SUBJECTS} simulated subjects with "
        f"{len(site.subjects):,} windows in all. The images have evenly bright cones with dark "
        "rings, a gamma of 0.5 and JPEG compression. Grades are simulated from each quadrant's "
        f"visibility; the shipped model asks for {LEAST_VISIBILITY}.",
        pd.DataFrame(rows).T.rename_axis("Category 3 needs").reset_index(),
    )


def simulated_site(rng: np.random.Generator, subjects: int, shots_per_subject: int) -> Site:
    """Four windows from each shot. A subject's shots are alike in blur and noise."""
    size_px = _SCALE.window_px
    centres_xy = size_px * np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) + (size_px - 1) / 2
    evidence, visibility, rms_um = [], [], []
    for usual_rms_um, usual_noise in rng.uniform((0.04, 0.015), (0.13, 0.04), (subjects, 2)):
        for rms_factor, noise_factor in rng.lognormal(0, 0.35, (shots_per_subject, 2)):
            patch = random_patch(rng, _SHOT_PX, None, **_APPEARANCE)
            camera = Camera(
                random_psf(rng, usual_rms_um * rms_factor),
                usual_noise * noise_factor,
                enlargement="bilinear",
                gamma=0.5,
                jpeg_quality=70,
            )
            pixels = photograph(patch.scene.pixels, camera, rng)
            visibility.append(TrainingShot(patch, camera, pixels).least_visibility(centres_xy))
            rms_um.append(usual_rms_um * rms_factor)
            evidence.append(
                Evidence.of(RetinalImage.from_array(pixels, _SCALE), centres_xy, size_px)
            )
    columns = zip(*((e.lape, e.truncated, e.features) for e in evidence), strict=True)
    return Site(
        Evidence(*map(np.concatenate, columns)),
        np.repeat(np.arange(subjects), shots_per_subject * len(centres_xy)),
        np.concatenate(visibility),
        np.repeat(rms_um, len(centres_xy)),
    )
