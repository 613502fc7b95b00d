"""Scoring found cones against marked ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.cones.matching import match_cones, nearest_neighbour_px
from aocore.cones.metrics import strictly_inside
from aocore.quality.status import WindowStatus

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


def count_scores(windows: pd.DataFrame) -> dict[str, float]:
    """Score a table of windows that has their `true_count`, all in percent.

    A measured window is wrong if its count is off by over 15% and by over 3 cones.
    """
    measured = windows[windows["density_per_mm2"] > 0]
    count, true = measured["cone_count"], measured["true_count"]
    low, high = (
        count * measured[f"density_{end}_per_mm2"] / measured["density_per_mm2"]
        for end in ("low", "high")
    )
    miss = abs(count - true)
    shares = {
        "measured": len(measured) / len(windows),
        "wrong": ((miss > 0.15 * true) & (miss > 3)).mean(),
        "bias": count.sum() / true.sum() - 1 if true.sum() else np.nan,
        "intervals that hold": true.between(low, high).mean(),
        "median half-width": ((high - low) / 2 / count).median(),
        "no cones seen": (windows["cause"] == WindowStatus.NO_CONES).mean(),
    }
    return {f"{name}, %": 100 * share for name, share in shares.items()}
