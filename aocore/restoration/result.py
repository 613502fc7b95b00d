"""What restoration returns: the blur it found, and the image with that blur inverted."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from aocore.settings import RestoreMethod

ENOUGH_EVIDENCE = 0.25


@dataclass(frozen=True, eq=False)
class Blur:
    """The estimated blur on a grid of regions that divides the image evenly.

    `psfs` (rows, columns, k, k) have unit sum and the sensor's pitch. The other arrays are
    (rows, columns). `evidence`, 0 to 1, is how far a region's own pixels support its estimate.
    A region that is `held_back` is left as it was, and its PSF means nothing.
    """

    psfs: np.ndarray
    region_strehl: np.ndarray
    evidence: np.ndarray
    held_back: np.ndarray

    @classmethod
    def uniform(cls, psf: np.ndarray, strehl: float) -> Self:
        return cls(
            psf[None, None], np.full((1, 1), strehl), np.ones((1, 1)), np.zeros((1, 1), bool)
        )

    @property
    def borrowed(self) -> np.ndarray:
        """Regions that were restored with their neighbours' blur."""
        return (self.evidence < ENOUGH_EVIDENCE) & ~self.held_back

    @property
    def strehl(self) -> float | None:
        """The median over the regions that have an estimate."""
        known = self.region_strehl[np.isfinite(self.region_strehl) & ~self.held_back]
        return float(np.median(known)) if known.size else None

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(*(arrays[field.name] for field in fields(cls)))


@dataclass(frozen=True, eq=False)
class Restoration:
    """`pixels` are float32 in the input's size and grey scale; `sensor` is their sensor-pitch copy.

    `blur` is None when nothing was estimated. `note` says where and why restoration held back.
    """

    method: RestoreMethod
    pixels: np.ndarray
    sensor: np.ndarray
    blur: Blur | None = None
    note: str = ""
    model_files: tuple[str, ...] = ()

    @property
    def strehl(self) -> float | None:
        return self.blur.strehl if self.blur else None
