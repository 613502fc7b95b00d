"""Where the retina lies in a montage, and Sampson's 205 windows on its tiles."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import shapely

from aocore.montage.layout import Layout, PositionSource
from aocore.quality.categories import Category
from aocore.quality.status import WindowStatus
from aocore.registration import rotate
from aocore.visit.alignment import Alignment
from aocore.visit.protocol import WINDOWS, Locus, ProtocolRegion
from aocore.visit.shapes import Shape


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Where the retina lies in a montage.

    `axes` turn (temporal, superior) into (x, y). The meridians are then turned by `rotation_deg`,
    so that they run through the same cones as at the eye's other visits.
    """

    fovea_xy: np.ndarray
    axes: np.ndarray
    px_per_deg: float
    um_per_px: float
    rotation_deg: float = 0.0

    def to_frame(self, retinal_deg: np.ndarray) -> np.ndarray:
        return self.fovea_xy + rotate(retinal_deg * self.axes * self.px_per_deg, self.rotation_deg)

    def to_retina(self, frame_xy: np.ndarray) -> np.ndarray:
        return rotate(frame_xy - self.fovea_xy, -self.rotation_deg) * self.axes / self.px_per_deg

    def eccentricity_deg(self, frame_xy: np.ndarray) -> np.ndarray:
        return np.linalg.norm(self.to_retina(frame_xy), axis=-1)

    @property
    def um_per_deg(self) -> float:
        return self.um_per_px * self.px_per_deg

    def place(self, region: ProtocolRegion) -> Shape:
        return shapely.transform(region.in_degrees(self.um_per_deg), self.to_frame)

    def carried(self, alignment: Alignment) -> Anatomy:
        """Return where the same retina lies in another montage."""
        return Anatomy(
            alignment(self.fovea_xy),
            self.axes,
            self.px_per_deg * alignment.magnification,
            self.um_per_px / alignment.magnification,
            self.rotation_deg + alignment.rotation_deg,
        )

    @property
    def window_centres(self) -> np.ndarray:
        """The centres (205, 2) of `WINDOWS`."""
        loci_deg = np.array([locus.retinal_deg for locus, _ in WINDOWS])
        offsets_um = np.array([position.offset_um for _, position in WINDOWS])
        return self.to_frame(loci_deg) + offsets_um / self.um_per_px


def protocol_windows(
    layout: Layout, centres_xy: np.ndarray, measure: Callable[[int, np.ndarray], pd.DataFrame]
) -> pd.DataFrame:
    """Measure the 205 windows, each on the best tile that holds it.

    `measure(tile, centres_xy)` gives `EditedImage.windows` for centres in the tile's own pixels.
    """
    candidates = []
    for rank, number in enumerate(layout.best_first):
        tile = layout.tiles[number]
        held = np.flatnonzero(tile.holds(centres_xy))
        if held.size and tile.placement is not PositionSource.UNKNOWN:
            rows = measure(number, tile.to_image(centres_xy[held]))
            unsureness = list(PositionSource).index(tile.placement)
            candidates.append(rows.set_axis([(n, unsureness, rank) for n in held]))
    windows = pd.DataFrame([locus_labels(locus) | {"position": p.value} for locus, p in WINDOWS])
    not_imaged = WindowStatus.NOT_IMAGED.label.lower()
    if not candidates:
        return windows.assign(missing_reason=not_imaged)
    return windows.join(_best_of(pd.concat(candidates))).fillna({"missing_reason": not_imaged})


def _best_of(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one row a window. Each is labelled (window, its tile's unsureness, its tile's rank)."""
    window, unsureness, rank = np.array(rows.index.tolist()).T
    # The lowest wins, the first deciding: a window stays on the tile that a person edited.
    criteria = (
        rows["overruled_category"].isna() & ~rows["cones_edited"],
        rows["category"] == Category.TRUNCATED,
        unsureness,
        rows["cone_count"].isna(),
        (1 - rows["probability"]).where(rows["category"] == Category.RESOLVED, 1),
        rank,
    )
    best = rows.set_axis(window).iloc[np.lexsort(criteria[::-1])]
    return best[~best.index.duplicated()]


def locus_labels(locus: Locus) -> dict[str, object]:
    return {
        "locus": locus.name,
        "meridian": locus.meridian and locus.meridian.value,
        "eccentricity_deg": float(locus.eccentricity_deg),
    }
