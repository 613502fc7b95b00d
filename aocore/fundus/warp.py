"""A smooth map between a montage's pixels and a fundus picture's."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

AFFINE_TERMS, ALL_TERMS = 3, 6
_INVERSION_ROUNDS = 8


@dataclass(frozen=True, eq=False)
class Warp:
    """A quadratic in (u, v), which run from -1 to 1 over the box in which it was fitted.

    `coefficients` (6, 2) turn 1, u, v, u², uv and v² into the picture's x and y. Beyond the box the
    last three stay as at its edge, since a parabola would run away there.
    """

    centre_xy: np.ndarray
    reach_xy: np.ndarray
    coefficients: np.ndarray

    def terms(self, montage_xy: ArrayLike) -> np.ndarray:
        u, v = np.moveaxis((np.asarray(montage_xy) - self.centre_xy) / self.reach_xy, -1, 0)
        held_u, held_v = np.clip(u, -1, 1), np.clip(v, -1, 1)
        return np.stack([np.ones_like(u), u, v, held_u**2, held_u * held_v, held_v**2], axis=-1)

    def to_picture(self, montage_xy: ArrayLike) -> np.ndarray:
        return self.terms(montage_xy) @ self.coefficients

    def to_montage(self, picture_xy: ArrayLike) -> np.ndarray:
        montage_xy = np.broadcast_to(self.centre_xy, np.shape(picture_xy))
        inverse = np.linalg.inv(self.linear)
        for _ in range(_INVERSION_ROUNDS):
            montage_xy = montage_xy + (picture_xy - self.to_picture(montage_xy)) @ inverse
        return montage_xy

    @property
    def linear(self) -> np.ndarray:
        """Rows: how far in the picture one montage pixel to the right goes, and one down."""
        return self.coefficients[1:AFFINE_TERMS] / self.reach_xy[:, None]

    @property
    def magnification(self) -> float:
        """Picture pixels to one montage pixel."""
        return float(np.sqrt(abs(np.linalg.det(self.linear))))

    def in_box(self, low_xy: np.ndarray, high_xy: np.ndarray) -> Warp:
        """Express an affine warp over another box."""
        centre_xy, reach_xy = (low_xy + high_xy) / 2, np.maximum((high_xy - low_xy) / 2, 1)
        return affine_warp(self.linear, centre_xy, self.to_picture(centre_xy), reach_xy)


def affine_warp(
    linear: np.ndarray, montage_xy: np.ndarray, picture_xy: np.ndarray, reach_xy: ArrayLike = (1, 1)
) -> Warp:
    """Make the warp with this `Warp.linear` that takes one montage point to one picture point."""
    reach = np.asarray(reach_xy, float)
    bends = np.zeros((ALL_TERMS - AFFINE_TERMS, 2))
    slopes = linear * reach[:, None]
    return Warp(montage_xy, reach, np.vstack([picture_xy, slopes, bends]))
