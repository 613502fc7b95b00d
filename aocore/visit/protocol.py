"""Protocols: regions placed from the fovea. Also how the camera's labels map to the retina.

A retinal position is (temporal, superior) in degrees, the same for either eye ("OD" or "OS").
"""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import shapely

from aocore.geometry import WINDOW_UM
from aocore.optics.magnification import NOMINAL_AXIAL_LENGTH_MM, um_per_deg
from aocore.visit.shapes import Shape, centre_of_area, square

# Sampson does not give the corner windows' offsets; this one is ours.
CORNER_OFFSET_UM = 25.0
FURTHEST_LOCUS_DEG = 10
# A shot is 4 degrees wide, so targets this far apart leave no gap between shots.
_TARGET_STEP_DEG = 2.0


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


class PlaceUnit(StrEnum):
    DEGREES = "degrees"
    MM = "mm"


@dataclass(frozen=True)
class ProtocolRegion:
    """A region of every eye. `shape` is (temporal, superior) in `unit`, from `origin_deg`."""

    name: str
    shape: Shape
    unit: PlaceUnit
    origin_deg: tuple[float, float] = (0.0, 0.0)

    def in_degrees(self, eye_um_per_deg: float) -> Shape:
        """Return the region in degrees from the fovea, in an eye of this magnification."""
        deg_per_unit = 1000 / eye_um_per_deg if self.unit is PlaceUnit.MM else 1.0
        return shapely.transform(self.shape, lambda xy: xy * deg_per_unit + self.origin_deg)


@dataclass(frozen=True)
class Target:
    """A spot that the camera must image for a protocol."""

    name: str
    label: str
    temporal_deg: float
    superior_deg: float

    @property
    def retinal_deg(self) -> np.ndarray:
        return np.array([self.temporal_deg, self.superior_deg])

    @property
    def eccentricity_deg(self) -> float:
        return float(np.hypot(self.temporal_deg, self.superior_deg))


@dataclass(frozen=True)
class Protocol:
    name: str
    regions: tuple[ProtocolRegion, ...]

    @property
    def is_built_in(self) -> bool:
        return self.name == SAMPSON.name

    def label_of(self, region_name: str) -> str:
        """Return a region's name in words: "4T" is "4° temporal"."""
        locus = LOCUS_BY_NAME.get(region_name) if self.is_built_in else None
        return locus.label if locus else region_name

    def targets(self) -> list[Target]:
        """Return the spots to image in an eye of 24 mm: one in a small region, more in a large."""
        targets = []
        for region in self.regions:
            spots = _spots_in(region.in_degrees(um_per_deg(NOMINAL_AXIAL_LENGTH_MM)))
            for number, spot in enumerate(spots, 1):
                part = f" ({number})" if len(spots) > 1 else ""
                temporal_deg, superior_deg = (spot.round(3) + 0.0).tolist()  # Never -0.0.
                label = self.label_of(region.name) + part
                targets.append(Target(region.name + part, label, temporal_deg, superior_deg))
        return targets


def _spots_in(shape_deg: Shape) -> list[np.ndarray]:
    """Cut a shape along a grid, and return a point inside each part."""
    low, high = np.reshape(shape_deg.bounds, (2, 2))
    x, y = (
        np.linspace(start, stop, int(np.ceil((stop - start) / _TARGET_STEP_DEG)) + 1)
        for start, stop in zip(low, high, strict=True)
    )
    cells = shapely.box(x[:-1], y[:-1, None], x[1:], y[1:, None]).ravel()
    parts = [part for part in shapely.intersection(shape_deg, cells) if part.area > 0]
    return [centre_of_area(part.point_on_surface()) for part in parts]


# The four corner windows of a locus fill a square, and the middle one lies within it.
_LOCUS_SQUARE_MM = square((0, 0), (WINDOW_UM + 2 * CORNER_OFFSET_UM) / 1000)
SAMPSON = Protocol(
    "Sampson's 41 loci",
    tuple(
        ProtocolRegion(locus.name, _LOCUS_SQUARE_MM, PlaceUnit.MM, tuple(locus.retinal_deg))
        for locus in LOCI
    ),
)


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


def locus_at(retinal_deg: np.ndarray, within_deg: float = 0.25) -> Locus | None:
    """The locus at a retinal position, if there is one."""
    near = (c for c in LOCI if np.hypot(*(c.retinal_deg - retinal_deg)) <= within_deg)
    return next(near, None)
