"""What a grader is shown: windows at one contrast, and simulated examples to learn from."""

from dataclasses import dataclass

import numpy as np

from aocore.geometry import EXPORT_UM_PER_PX, Scale, crop_windows
from aocore.image import RetinalImage
from aocore.simulation.camera import Camera, photograph, random_psf, truncate
from aocore.simulation.retina import Appearance, Lesion, grow_retina
from aocore.simulation.scene import View, render
from aocore.simulation.vessels import wandering_vessel

# Retina is never drawn darker than this, so that a shadow cannot be taken for missing pixels.
_DARKEST_RETINA = 28


def window_pictures(image: RetinalImage, centres_xy: np.ndarray, size_px: int) -> np.ndarray:
    """Windows (n, size_px, size_px) in 8 bits, each stretched alone; missing pixels are black."""
    pixels, covered = (crop_windows(a, centres_xy, size_px) for a in (image.pixels, image.covered))
    pictures = np.zeros(pixels.shape, np.uint8)
    for picture, values, retina in zip(pictures, pixels, covered, strict=True):
        if retina.any():
            ends = np.percentile(values[retina], [0.2, 99.8])
            picture[retina] = np.interp(values[retina], ends, [_DARKEST_RETINA, 255]).round()
    return pictures


@dataclass(frozen=True)
class Example:
    """A simulated window that shows one reason for a category."""

    category: int
    caption: str
    pitch_um: float = 7.5
    lost_share: float = 0.0
    rms_um: float = 0.04
    noise: float = 0.02
    truncated_share: float = 0.0
    lesion: Lesion | None = None
    vessel_um: float = 0.0

    def draw(self) -> np.ndarray:
        rng = np.random.default_rng(3)
        retina = grow_retina(
            rng,
            (-50, -50, 50, 50),
            lambda points_um: np.full(len(points_um), self.pitch_um),
            Appearance(lost_share=self.lost_share, reflectance_spread=0.2, haze_sd=0.08),
            [self.lesion] if self.lesion else [],
            [wandering_vessel(rng, np.array([12, 12]), 200, self.vessel_um)] * bool(self.vessel_um),
        )
        scale = Scale(EXPORT_UM_PER_PX)
        size_px = scale.window_px
        scene = render(retina, View(shape=(size_px, size_px)))
        pixels = photograph(scene.pixels, Camera(random_psf(rng, self.rms_um), self.noise), rng)
        if self.truncated_share:
            pixels = truncate(pixels, rng, self.truncated_share)
        middle_xy = np.full(2, (size_px - 1) / 2)
        return window_pictures(RetinalImage.from_array(pixels, scale), middle_xy, size_px)[0]


EXAMPLES = (
    Example(1, "Much is missing", truncated_share=0.4),
    Example(1, "A strip is enough", truncated_share=0.1),
    Example(1, "Even if blurred", truncated_share=0.25, rms_um=0.4),
    Example(2, "Blurred", rms_um=0.45, noise=0.015),
    Example(2, "A vessel's shadow", vessel_um=36),
    Example(2, "One quadrant is enough", lesion=Lesion((16, -16), 22)),
    Example(3, "Close together", pitch_um=6.5, rms_um=0.02),
    Example(3, "Sparse, but in all four", pitch_um=9, lost_share=0.3),
    Example(3, "Soft, but countable", pitch_um=9, rms_um=0.08, noise=0.04),
)
