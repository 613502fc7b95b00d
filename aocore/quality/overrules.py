"""What a person has said of part of an image, in place of the model."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from aocore.geometry import PixelMask, box_polygon, window_sums
from aocore.quality.status import WindowStatus

# Neighbouring windows share half their area; a new axial length leaves three quarters or more.
_SAME_WINDOW_SHARE = 0.6


@dataclass(frozen=True, eq=False)
class Overrule:
    """A `category` of 1 or 2 withholds the density. A `cause` replaces the model's wherever there
    is no density. `checked` says that the marks were verified by eye, so that they count."""

    polygon_xy: np.ndarray
    category: int | None = None
    cause: WindowStatus | None = None
    checked: bool = False

    @classmethod
    def of_box(
        cls, left_px: float, top_px: float, width_px: float, height_px: float, **said: Any
    ) -> Self:
        return cls(box_polygon(left_px, top_px, width_px, height_px), **said)

    @cached_property
    def mask(self) -> PixelMask:
        return PixelMask.of_polygon(self.polygon_xy)

    def applies_to(self, centres_xy: np.ndarray, window_px: int) -> np.ndarray:
        """Say for each window whether most of it lies in this area."""
        from_corner_xy = centres_xy - (self.mask.left_px, self.mask.top_px)
        shared_px = window_sums(self.mask.inside, from_corner_xy, window_px)
        return shared_px >= _SAME_WINDOW_SHARE * window_px**2


class Rulings:
    """The last word on each of some windows or pixels; 0 stands for none."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.category = np.zeros(shape, np.uint8)
        self.cause_code = np.zeros(shape, np.uint8)
        self.checked = np.zeros(shape, bool)

    def add(self, overrule: Overrule, where: np.ndarray) -> None:
        if overrule.category is not None:
            self.category[where] = overrule.category
        if overrule.cause is not None:
            self.cause_code[where] = WindowStatus(overrule.cause).code
        if overrule.checked:
            self.checked[where] = True

    def allow_density(self, countable: np.ndarray) -> np.ndarray:
        """Say where there is a density, given where the model would give one."""
        return (countable | self.checked) & (self.category != 1) & (self.category != 2)
