"""Measuring windows of a montage on its tiles, never on its composed pixels (Chew 2017)."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from aocore.montage.layout import Layout, PositionSource
from aocore.quality.categories import Category
from aocore.quality.windows import UNRESOLVED_RADIUS_DEG, Missing, withhold_density
from aocore.visit.protocol import WINDOWS, Locus, window_centres

NOT_IMAGED = "not imaged"
_PLACED = (PositionSource.MATCHED, PositionSource.NUDGED, PositionSource.NOMINAL)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Where the retina lies in a montage. `axes` turn (temporal, superior) into (x, y)."""

    fovea_xy: np.ndarray
    axes: np.ndarray
    px_per_deg: float
    um_per_px: float

    def to_frame(self, retinal_deg: np.ndarray) -> np.ndarray:
        return self.fovea_xy + retinal_deg * self.axes * self.px_per_deg

    def to_retina(self, frame_xy: np.ndarray) -> np.ndarray:
        return (frame_xy - self.fovea_xy) * self.axes / self.px_per_deg

    def eccentricity_deg(self, frame_xy: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.to_retina(frame_xy), axis=-1)

    @property
    def window_centres(self) -> np.ndarray:
        return window_centres(self.fovea_xy, self.axes, self.px_per_deg, self.um_per_px)


@dataclass(frozen=True)
class Sampler:
    """`measure(tile, centres_xy)` gives `measure_windows` rows for centres in the tile."""

    layout: Layout
    measure: Callable[[int, np.ndarray], pd.DataFrame]
    placements: Collection[PositionSource] = _PLACED

    def on_every_tile(self, frame_xy: np.ndarray) -> pd.DataFrame:
        """A row for each `window` and each `tile` that holds its centre, the best tile first."""
        parts = []
        for rank, number in enumerate(self.layout.best_first):
            tile = self.layout.tiles[number]
            held = np.flatnonzero(tile.holds(frame_xy))
            if held.size and tile.placement in self.placements:
                rows = self.measure(number, tile.to_image(frame_xy[held]))
                resolved = rows["category"] == Category.RESOLVED
                parts.append(
                    rows.assign(
                        window=held,
                        tile=number,
                        _truncated=rows["category"] == Category.TRUNCATED,
                        _unsure=list(PositionSource).index(tile.placement),
                        _doubt=(1 - rows["probability"]).where(resolved, 1),
                        _rank=rank,
                    )
                )
        if not parts:
            return self.measure(0, np.empty((0, 2))).assign(window=0, tile=0)
        keys = ["_truncated", "_unsure", "_doubt", "_rank"]
        return pd.concat(parts).sort_values(["window", *keys], ignore_index=True).drop(columns=keys)

    def on_best_tile(self, frame_xy: np.ndarray) -> pd.DataFrame:
        """One row for each centre, in order. It is empty but for the reason where no tile lies."""
        best = self.on_every_tile(frame_xy).drop_duplicates("window").set_index("window")
        best = best.reindex(range(len(frame_xy)))
        return best.fillna({"missing_reason": NOT_IMAGED, "cause": ""})

    def protocol_windows(self, centres_xy: np.ndarray) -> pd.DataFrame:
        """The 205 windows, labelled, given their centres in the order of `WINDOWS`."""
        labels = pd.DataFrame([locus_labels(locus) | {"position": p.value} for locus, p in WINDOWS])
        return withhold_foveal(labels.join(self.on_best_tile(centres_xy)))


def locus_labels(locus: Locus) -> dict[str, object]:
    return {
        "locus": locus.name,
        "meridian": locus.meridian and locus.meridian.value,
        "eccentricity_deg": float(locus.eccentricity_deg),
    }


def withhold_foveal(windows: pd.DataFrame) -> pd.DataFrame:
    """A protocol window's eccentricity is its locus's, so those at 2 degrees keep all five."""
    foveal = windows["eccentricity_deg"] < UNRESOLVED_RADIUS_DEG
    return withhold_density(windows, foveal, Missing.FOVEAL)
