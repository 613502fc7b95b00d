"""Scoring found cones against marked ones."""

from dataclasses import dataclass

import numpy as np

from aocore.cones.matching import match_cones, nearest_neighbour_px
from aocore.cones.metrics import strictly_inside

BORDER_PX = 8


@dataclass
class ConeScore:
    """Pooled over images: one-to-one matches within half the marks' median nearest distance."""

    matched: int = 0
    found: int = 0
    marked: int = 0

    def add(self, found_xy: np.ndarray, marks_xy: np.ndarray, shape: tuple[int, ...]) -> None:
        """Cones in the border are left out, on both sides, before they are matched."""
        tolerance_px = float(np.median(nearest_neighbour_px(marks_xy))) / 2
        edge = BORDER_PX - 0.5
        box = (edge, edge, shape[1] - 1 - edge, shape[0] - 1 - edge)
        found_xy, marks_xy = (xy[strictly_inside(xy, box)] for xy in (found_xy, marks_xy))
        self.matched += int((match_cones(found_xy, marks_xy, tolerance_px) >= 0).sum())
        self.found += len(found_xy)
        self.marked += len(marks_xy)

    @property
    def f1(self) -> float:
        return 2 * self.matched / (self.found + self.marked)
