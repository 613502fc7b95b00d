"""Ready-made simulated tiles."""

from dataclasses import dataclass

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, RTX1_EXPORT_PX, RTX1_PX_PER_DEG
from aocore.simulation.camera import Camera, photograph, random_psf, to_grey_levels
from aocore.simulation.retina import Lesion, grow_eye
from aocore.simulation.scene import Scene, View, render


@dataclass(frozen=True, eq=False)
class SimulatedTile:
    pixels: np.ndarray  # uint16, as an export
    scene: Scene


def simulated_tile(
    rng: np.random.Generator,
    centre_deg: tuple[float, float] = (4.5, 0.0),
    size_px: int = RTX1_EXPORT_PX,
    rms_um: float = 0.07,
    noise: float = 0.025,
    lesions: tuple[Lesion, ...] = (),
) -> SimulatedTile:
    """One shot of a 24 mm eye, `centre_deg` right of and below its fovea.

    The defaults make a good shot; 0.35 µm RMS or a noise of 0.4 makes a clearly poor one.
    """
    x_um, y_um = np.multiply(centre_deg, RTX1_PX_PER_DEG * EXPORT_UM_PER_PX)
    half_um = size_px * EXPORT_UM_PER_PX / 2
    eye = grow_eye(rng, (x_um - half_um, y_um - half_um, x_um + half_um, y_um + half_um), lesions)
    scene = render(eye, View((x_um, y_um), (size_px, size_px)))
    pixels = photograph(scene.pixels, Camera(random_psf(rng, rms_um), noise), rng)
    return SimulatedTile(to_grey_levels(pixels, np.uint16), scene)
