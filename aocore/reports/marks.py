"""What is drawn over a picture of the retina, in figures and in the report alike."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import shapely

from aocore.visit.shapes import Shape, pieces


@dataclass(frozen=True)
class Mark:
    """The edge of an area, in the image's pixels. It is never filled, so it hides nothing."""

    shape: Shape
    colour: str
    label: str = ""
    dashed: bool = False

    @property
    def edges(self) -> list[np.ndarray]:
        """Closed lines (n, 2): one round each piece, and one round each hole."""
        rings = shapely.get_rings(pieces(self.shape))
        return [shapely.get_coordinates(ring) for ring in rings]

    @property
    def label_xy(self) -> np.ndarray:
        """The middle of the top of the largest piece."""
        left, top, right, _ = max(pieces(self.shape), key=lambda piece: piece.area).bounds
        return np.array([(left + right) / 2, top])


@dataclass(frozen=True)
class ScaleBar:
    length_px: float
    label: str

    @classmethod
    def for_picture(cls, width_px: float, um_per_px: float) -> Self:
        """Choose the longest round length that takes no more than a quarter of the width."""
        length_um = round_down(width_px * um_per_px / 4)
        label = f"{length_um / 1000:g} mm" if length_um >= 1000 else f"{length_um:g} µm"
        return cls(length_um / um_per_px, label)

    @classmethod
    def in_degrees(cls, width_px: float, px_per_deg: float) -> Self:
        """Choose a bar for an eye whose length, and so whose scale in µm, is not known."""
        length_deg = round_down(width_px / px_per_deg / 4)
        return cls(length_deg * px_per_deg, f"{length_deg:g}°")


def round_down(value: float) -> float:
    """Return the largest of 1, 2 or 5 times a power of ten that is not above a value."""
    decade = 10.0 ** np.floor(np.log10(value))
    return float(decade * max(step for step in (1, 2, 5) if step * decade <= value * (1 + 1e-9)))
