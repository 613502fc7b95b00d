"""Sampson's sampling protocol, and how the camera's labels and an image's axes map to the retina.

A retinal position is (temporal, superior) in degrees, the same for either eye ("OD" or "OS").
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np

# Sampson does not give the corner windows' offsets; this one is ours.
CORNER_OFFSET_UM = 25.0
FURTHEST_LOCUS_DEG = 10


class Meridian(StrEnum):
    NASAL = "nasal"
    TEMPORAL = "temporal"
    SUPERIOR = "superior"
    INFERIOR = "inferior"

    @property
    def direction(self) -> tuple[int, int]:
        return {"nasal": (-1, 0), "temporal": (1, 0), "superior": (0, 1), "inferior": (0, -1)}[self]


class Position(StrEnum):
    """A window within its locus, as seen in the montage."""

    MID = "Mid"
    TOP_LEFT = "TL"
    TOP_RIGHT = "TR"
    BOTTOM_LEFT = "BL"
    BOTTOM_RIGHT = "BR"

    @property
    def offset_um(self) -> np.ndarray:
        """From the locus to the window's centre, as image (x, y)."""
        steps = {"Mid": (0, 0), "TL": (-1, -1), "TR": (1, -1), "BL": (-1, 1), "BR": (1, 1)}
        return CORNER_OFFSET_UM * np.array(steps[self])


@dataclass(frozen=True)
class Locus:
    meridian: Meridian | None
    eccentricity_deg: int

    @property
    def name(self) -> str:
        """The fovea is "0"; the others are like "2N" or "10I"."""
        return f"{self.eccentricity_deg}{self.meridian[0].upper() if self.meridian else ''}"

    @property
    def label(self) -> str:
        return f"{self.eccentricity_deg}° {self.meridian}" if self.meridian else "Fovea"

    @property
    def retinal_deg(self) -> np.ndarray:
        direction = self.meridian.direction if self.meridian else (0, 0)
        return self.eccentricity_deg * np.array(direction, float)


LOCI = (
    Locus(None, 0),
    *(Locus(m, degrees) for m in Meridian for degrees in range(1, FURTHEST_LOCUS_DEG + 1)),
)
LOCUS_BY_NAME = {locus.name: locus for locus in LOCI}
WINDOWS = tuple((locus, position) for locus in LOCI for position in Position)


@dataclass(frozen=True)
class Orientation:
    """What the camera's position labels mean. A site confirms it once: the optic disc is nasal."""

    x_names_retina: bool = True
    plus_y_is_superior: bool = True
    confirmed: bool = False

    def retinal_deg(self, fixation_deg: tuple[float, float] | np.ndarray) -> np.ndarray:
        """The retinal position aimed at by a label's (X, Y), with X positive for T."""
        signs = np.where([self.x_names_retina, self.plus_y_is_superior], 1.0, -1.0)
        return signs * fixation_deg

    def fixation_deg(self, retinal_deg: tuple[float, float] | np.ndarray) -> np.ndarray:
        """The label that aims at a retinal position. A mirror is its own inverse."""
        return self.retinal_deg(retinal_deg)

    def in_fundus_view(self, fixation_deg: tuple[float, float], eye: str) -> np.ndarray:
        """How many degrees right of and below the fovea a label aims."""
        return self.retinal_deg(fixation_deg) * fundus_axes(eye)


def fundus_axes(eye: str) -> np.ndarray:
    """Signs that turn (temporal, superior) into image (x, y), and back, in a fundus view.

    Superior is up, and the optic disc lies to the right in a right eye.
    """
    return np.array([{"OD": -1.0, "OS": 1.0}[eye], -1.0])


def window_centres(
    fovea_xy: np.ndarray, axes: np.ndarray, px_per_deg: float, um_per_px: float
) -> np.ndarray:
    """Centres (205, 2) of `WINDOWS` in a montage whose axes have the given signs."""
    return fovea_xy + np.array(
        [
            locus.retinal_deg * axes * px_per_deg + position.offset_um / um_per_px
            for locus, position in WINDOWS
        ]
    )


def locus_at(retinal_deg: np.ndarray, within_deg: float = 0.25) -> Locus | None:
    """The locus at a retinal position, if there is one."""
    near = (c for c in LOCI if np.hypot(*(c.retinal_deg - retinal_deg)) <= within_deg)
    return next(near, None)
