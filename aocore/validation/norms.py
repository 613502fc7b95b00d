"""How often simulated healthy eyes, imaged and measured, fall outside the normal range."""

from pathlib import Path

import numpy as np
import pandas as pd

from aocore.cones.normal import LEGRAS_HORIZONTAL_OVER_VERTICAL, LEGRAS_POINTS
from aocore.geometry import EXPORT_UM_PER_PX, RTX1_PX_PER_DEG
from aocore.image import RetinalImage
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, resolve_scale
from aocore.quality.areas import measure_area
from aocore.quality.survey import run_grading_network
from aocore.simulation.camera import Camera, photograph, random_psf
from aocore.simulation.mosaic import pitch_for_density
from aocore.simulation.retina import Appearance, grow_retina
from aocore.simulation.scene import View, render
from aocore.validation.table import ResultTable
from aocore.visit.norms import NORMAL_LIMIT_Z, published_norm
from aocore.visit.protocol import Meridian

_HEALTHY_EYES, _THINNED_EYES = 400, 50
_LOST_SHARE = 0.3
_SIDE_PX = 160
# A simulated mosaic thins towards its own edge, which must stay out of the picture.
_MARGIN_UM = 30.0
_AXIAL_LENGTH_SD_MM = 1.2


def validate(data_dir: Path) -> list[ResultTable]:
    rng = np.random.default_rng(0)
    rows = [
        _summary(name, point.eccentricity_deg, [_z_score(rng, n, lost_share) for _ in range(count)])
        for name, lost_share, count in (
            ("Healthy", 0.0, _HEALTHY_EYES),
            (f"{_LOST_SHARE:.0%} of cones lost", _LOST_SHARE, _THINNED_EYES),
        )
        for n, point in enumerate(LEGRAS_POINTS)
    ]
    return [
        ResultTable(
            "z-scores against the published norm",
            "Simulated eyes, each photographed once over 0.4° on a random meridian, then counted "
            "and scored as a user's would be. Their cones per square degree are drawn from "
            f"Legras's distribution, and their axial lengths have an SD of {_AXIAL_LENGTH_SD_MM} "
            "mm. A right score puts 4.6% of healthy eyes beyond 2. This tests the counting and "
            "the arithmetic; it cannot show that real eyes, counted by aocore, follow that "
            "distribution.",
            pd.DataFrame(rows).round(2),
        )
    ]


def _summary(name: str, eccentricity_deg: float, z_scores: list[float]) -> dict[str, object]:
    scored = pd.Series(z_scores).dropna()
    return {
        "Eyes": name,
        "Degrees": eccentricity_deg,
        "Simulated": len(z_scores),
        "With a density": len(scored),
        "Mean z": scored.mean(),
        "SD of z": scored.std(),
        "Beyond 2 (%)": 100 * (scored.abs() > NORMAL_LIMIT_Z).mean(),
        "Below -2 (%)": 100 * (scored < -NORMAL_LIMIT_Z).mean(),
    }


def _z_score(rng: np.random.Generator, point_number: int, lost_share: float) -> float:
    point, meridian = LEGRAS_POINTS[point_number], list(Meridian)[rng.integers(len(Meridian))]
    ratio = LEGRAS_HORIZONTAL_OVER_VERTICAL
    share = (ratio if meridian.direction[0] else 1) / ((1 + ratio) / 2)
    pitch_um = pitch_for_density(np.array(share * rng.normal(point.mean_per_mm2, point.sd_per_mm2)))
    half_um = _SIDE_PX * EXPORT_UM_PER_PX / 2 + _MARGIN_UM
    retina = grow_retina(
        rng,
        (-half_um, -half_um, half_um, half_um),
        lambda points_um: np.full(len(points_um), pitch_um),
        Appearance(lost_share=lost_share),
    )
    scene = render(retina, View((0, 0), (_SIDE_PX, _SIDE_PX)))
    pixels = photograph(scene.pixels, Camera(random_psf(rng, rng.uniform(0.04, 0.1))), rng)
    # The picture is the same in a long eye, whose retina is stretched; only its µm differ.
    length_mm = rng.normal(NOMINAL_AXIAL_LENGTH_MM, _AXIAL_LENGTH_SD_MM)
    scale = resolve_scale(px_per_deg=RTX1_PX_PER_DEG, axial_length_mm=length_mm)
    area = measure_area(run_grading_network(RetinalImage.from_array(pixels, scale)))
    place_deg = point.eccentricity_deg * np.array(meridian.direction)
    return published_norm().z_score(area.density_per_deg2, place_deg)
