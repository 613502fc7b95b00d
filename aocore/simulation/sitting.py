"""A series of shots of one eye, with the errors of a real patient's gaze."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, RTX1_PX_PER_DEG
from aocore.simulation.camera import Camera, photograph, random_psf, to_grey_levels
from aocore.simulation.mosaic import Bounds
from aocore.simulation.retina import Retina
from aocore.simulation.scene import View, render

UM_PER_DEG = EXPORT_UM_PER_PX * RTX1_PX_PER_DEG

Aim = tuple[float, float]
# The centre and its eight neighbours, then the meridians outwards, then one repeat.
TWENTY_AIMS: tuple[Aim, ...] = (
    *((x, y) for x in (0.0, 2.5, -2.5) for y in (0.0, 2.5, -2.5)),
    *((x, 0.0) for x in (5.0, -5.0, 7.5, -7.5, 10.0, -10.0)),
    *((0.0, y) for y in (5.0, -5.0, 7.5, -7.5)),
    (2.5, 0.0),
)


@dataclass(frozen=True)
class ShotPlan:
    """Aims and the offset are degrees right of and below the fovea, in the picture's axes."""

    aims_deg: Sequence[Aim] = TWENTY_AIMS
    offset_deg: Aim = (0.0, 0.0)  # of a patient who fixates off the fovea
    gaze_sd_deg: float = 0.2
    roll_sd_deg: float = 0.7
    blur_rms_um: tuple[float, float] = (0.05, 0.13)
    noise: float = 0.03
    size_px: int = RTX1_EXPORT_PX

    @property
    def bounds_um(self) -> Bounds:
        """The retina that its shots can reach."""
        centres = np.add(self.aims_deg, self.offset_deg)
        reach_deg = 0.53 * self.size_px / RTX1_PX_PER_DEG + 3 * self.gaze_sd_deg
        left, top = (centres.min(axis=0) - reach_deg) * UM_PER_DEG
        right, bottom = (centres.max(axis=0) + reach_deg) * UM_PER_DEG
        return left, top, right, bottom


@dataclass(frozen=True, eq=False)
class SimulatedShot:
    aim_deg: Aim
    view: View
    pixels: np.ndarray  # uint8, as an export


def shoot(retina: Retina, plan: ShotPlan, rng: np.random.Generator) -> Iterator[SimulatedShot]:
    """Each cone's brightness drifts a little between shots, and much between sittings."""
    today = retina.reflectance * rng.lognormal(0, 0.25, len(retina.reflectance))
    for aim_deg in plan.aims_deg:
        gaze_deg = plan.gaze_sd_deg * np.clip(rng.standard_normal(2), -3, 3)
        x_um, y_um = (np.add(aim_deg, plan.offset_deg) + gaze_deg) * UM_PER_DEG
        shape = (plan.size_px, plan.size_px)
        view = View((x_um, y_um), shape, rotation_deg=rng.normal(0, plan.roll_sd_deg))
        now = replace(retina, reflectance=today * rng.uniform(0.8, 1.2, len(today)))
        camera = Camera(random_psf(rng, rng.uniform(*plan.blur_rms_um)), plan.noise)
        pixels = photograph(render(now, view).pixels, camera, rng)
        yield SimulatedShot(aim_deg, view, to_grey_levels(pixels))


def lose_cones(
    retina: Retina, centre_deg: Aim, radius_deg: float, share: float, rng: np.random.Generator
) -> Retina:
    """The same retina, less a share of the single cones within a disc."""
    distance_deg = np.hypot(*(retina.cones_um / UM_PER_DEG - centre_deg).T)
    kept = (distance_deg > radius_deg) | (rng.random(len(distance_deg)) >= share)
    each_cone = ("cones_um", "reflectance", "spot_sigma_um", "spot_angle_rad", "spot_lobes")
    return replace(retina, **{name: getattr(retina, name)[kept] for name in each_cone})
