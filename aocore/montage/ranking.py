"""Which tile is the better one where two overlap."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from aocore.montage.layout import Layout

_CELL_WINDOWS = 2
_ROUNDS = 20


def ranked(layout: Layout, windows: Sequence[pd.DataFrame], window_px: int) -> Layout:
    """Give each tile its quality, from its dense windows' probability of category 3.

    Tiles are compared only on the retina that they share. By its usable share, a sharp tile of
    the fovea or of a lesion would lose to any blurred neighbour.
    """
    parts = []
    for number, (tile, own) in enumerate(zip(layout.tiles, windows, strict=True)):
        x, y = (tile.to_frame(own[["x_px", "y_px"]].to_numpy()) // (_CELL_WINDOWS * window_px)).T
        parts.append(pd.DataFrame({"tile": number, "x": x, "y": y, "good": own["probability"]}))
    cells = pd.concat(parts).fillna(0).groupby(["tile", "x", "y"], as_index=False).mean()
    shared = cells[cells.duplicated(["x", "y"], keep=False)]
    tile_of, good = shared["tile"].to_numpy(), shared["good"].to_numpy()
    cell_of = shared.groupby(["x", "y"]).ngroup().to_numpy()

    def means(groups: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
        return np.bincount(groups, values, count) / np.maximum(np.bincount(groups, None, count), 1)

    # Least squares for good = the tile's quality + the spot's, one set of terms at a time.
    qualities = np.zeros(len(layout.tiles))
    for _ in range(_ROUNDS):
        spots = means(cell_of, good - qualities[tile_of])
        qualities = means(tile_of, good - spots[cell_of], len(qualities))
    pairs = zip(layout.tiles, qualities.tolist(), strict=True)
    return Layout(tuple(replace(tile, quality=quality) for tile, quality in pairs))
