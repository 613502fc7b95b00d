"""The viewer's layers. Each is drawn tile by tile, so a whole montage costs no more than a tile.

Tables give `x_px` and `y_px` in the pixels of the pane that shows them.
"""

from collections.abc import Callable
from functools import cache

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw
from scipy.spatial import KDTree

from aocore import palette
from aocore.cones.metrics import bound_cells
from aocore.quality.categories import Category
from aocore.quality.status import CAUSES, WindowStatus, window_status
from aocore.ui.common.viewer.tiles import TILE_PX, Layer, fingerprint

_FILL_ALPHA = 90
_RAMP_ALPHA = 170
_CELL_EDGE = (255, 255, 255, 170)
_FILL_GRID_PX = TILE_PX // 4
# Wider than any cone's cell, so that cells at a tile's edge have all their neighbours.
_NEIGHBOUR_MARGIN_PX = 80
_SIDE_COLOURS = {5: palette.SKY, 6: palette.GREEN, 7: palette.ORANGE}
_NO_CONES = (WindowStatus.NO_CONES.colour, WindowStatus.NO_CONES.label)


def quality(windows: pd.DataFrame, window_px: int) -> Layer:
    legend = [(palette.CATEGORY_COLOURS[c], f"{c.value}: {c.label}") for c in reversed(Category)]
    colours = _colours(windows["category"], palette.CATEGORY_COLOURS)
    return _fill("Quality", windows, window_px, colours, legend)


def cause(windows: pd.DataFrame, window_px: int) -> Layer:
    """Tint each window that has no density by the reason. Measured ones stay clear."""
    status = window_status(windows)
    shown = [*CAUSES, *(s for s in [WindowStatus.GRADED_POOR] if (status == s).any())]
    colours = _colours(status, {s.value: s.colour for s in shown})
    legend = [("", "Why there is no density:"), *((s.colour, s.label) for s in shown)]
    return _fill("Cause", windows, window_px, colours, legend)


def density(
    windows: pd.DataFrame, window_px: int, limits: tuple[float, float] | None = None
) -> Layer:
    """Density where there is one, and with it the sharp windows in which no cones were seen.

    Panes side by side need the same `limits`, in the unit of `density_of`.
    """
    values, unit = density_of(windows)
    known = np.isfinite(values)
    colours = _colours(window_status(windows), {WindowStatus.NO_CONES.value: _NO_CONES[0]})
    legend = [("", "No window here has a density.")]
    if known.any():
        low, high = limits or np.percentile(values[known], (2, 98))
        # A narrow range would stretch counting noise over the whole ramp.
        spare = max(0.0, 0.4 * high - (high - low)) / 2
        low, high = low - spare, high + spare + 1
        ramp, legend = _ramp(values, low, high, f"{unit}:")
        colours[known] = ramp[known]
    return _fill("Density", windows, window_px, colours, [*legend, _NO_CONES])


def before_and_after(windows: pd.DataFrame, window_px: int, measure: str) -> list[Layer]:
    """Contrast or sharpness in the original and in the restored image, on one ramp."""
    both = windows[[f"{measure}_before", f"{measure}_after"]].to_numpy(float)
    high = np.nanpercentile(both, 98) if np.isfinite(both).any() else 1.0
    name = measure.capitalize()
    return [
        _fill(name, windows, window_px, *_ramp(values, 0, high, f"{name}:")) for values in both.T
    ]


def density_of(windows: pd.DataFrame) -> tuple[np.ndarray, str]:
    """Densities and their unit: per mm² where the eye's scale is known, else per square degree."""
    if windows["density_per_mm2"].notna().any() or windows["density_per_deg2"].isna().all():
        return windows["density_per_mm2"].to_numpy(float, na_value=np.nan), "cones/mm²"
    return windows["density_per_deg2"].to_numpy(float, na_value=np.nan), "cones/deg²"


def cones(cones: pd.DataFrame) -> Layer:
    """The cones that count. Detections in windows without a density are not shown as cones."""
    points = _points(cones[cones["measurable"].astype(bool)])

    def draw(canvas: ImageDraw.ImageDraw, on_tile: np.ndarray, zoom: float) -> None:
        radius = 1.2 * zoom**0.7
        for x, y in on_tile[_near_tile(on_tile, radius)]:
            canvas.circle((x, y), radius, fill=palette.CONE_MARK_COLOUR)

    legend = [(palette.CONE_MARK_COLOUR, "counted cone")]
    return _drawing("Cones", fingerprint(points), points, draw, legend)


def voronoi(cones: pd.DataFrame) -> Layer:
    """The cells of the counted cones, by number of sides."""
    points, counted = _points(cones), cones["measurable"].to_numpy(bool)

    def draw(canvas: ImageDraw.ImageDraw, on_tile: np.ndarray, zoom: float) -> None:
        margin = _NEIGHBOUR_MARGIN_PX * zoom
        near = _near_tile(on_tile, margin)
        nearby, is_counted = on_tile[near], counted[near]
        cells = bound_cells(nearby, (-margin, -margin, TILE_PX + margin, TILE_PX + margin))
        for index, corners in cells.items():
            if is_counted[index] and np.abs(corners - nearby[index]).max() < margin / 3:
                colour = palette.rgb(_SIDE_COLOURS[min(max(len(corners), 5), 7)])
                canvas.polygon(corners.ravel().tolist(), (*colour, _FILL_ALPHA), _CELL_EDGE)

    labels = ("5 sides or fewer", "6 sides", "7 or more")
    legend = list(zip(_SIDE_COLOURS.values(), labels, strict=True))
    return _drawing("Voronoi", fingerprint(points, counted), points, draw, legend)


def all_layers(windows: pd.DataFrame, found_cones: pd.DataFrame, window_px: int) -> list[Layer]:
    fills = [layer(windows, window_px) for layer in (quality, cause, density)]
    return [*fills, cones(found_cones), voronoi(found_cones)]


def _points(table: pd.DataFrame) -> np.ndarray:
    return table[["x_px", "y_px"]].to_numpy(float)


def _near_tile(on_tile: np.ndarray, margin: float) -> np.ndarray:
    return (np.abs(on_tile - TILE_PX / 2) < TILE_PX / 2 + margin).all(axis=1)


def _colours(values: pd.Series, colour_of: dict) -> np.ndarray:
    colours = np.zeros((len(values), 4), np.uint8)
    for value, colour in colour_of.items():
        colours[values.isin([value]).to_numpy()] = (*palette.rgb(colour), _FILL_ALPHA)
    return colours


def _ramp(
    values: np.ndarray, low: float, high: float, title: str
) -> tuple[np.ndarray, list[tuple[str, str]]]:
    known = np.isfinite(values)
    colours = np.zeros((len(values), 4), np.uint8)
    colours[known, :3] = palette.density_colours(values[known], low, high)
    colours[known, 3] = _RAMP_ALPHA
    stops = np.linspace(low, high, len(palette.DENSITY_RAMP))
    labels = [f"{float(f'{stop:.3g}'):,g}" for stop in stops]
    return colours, [("", title), *zip(palette.DENSITY_RAMP, labels, strict=True)]


def _fill(
    name: str,
    windows: pd.DataFrame,
    window_px: int,
    colours: np.ndarray,
    legend: list[tuple[str, str]],
) -> Layer:
    """Windows overlap, so each spot takes the colour of the nearest one that covers it."""
    centres = _points(windows)
    tree = cache(lambda: KDTree(centres))
    clear_last = np.vstack([colours, np.zeros(4, np.uint8)])

    def tile(x: float, y: float, zoom: float) -> Image.Image:
        steps = (np.arange(_FILL_GRID_PX) + 0.5) * TILE_PX / _FILL_GRID_PX / zoom - 0.5
        spots = np.stack(np.meshgrid(x + steps, y + steps), axis=-1)
        _, nearest = tree().query(spots, distance_upper_bound=window_px / np.sqrt(2))
        offsets = np.vstack([centres, [np.inf, np.inf]])[nearest] - spots
        nearest[np.abs(offsets).max(axis=-1) > window_px / 2] = len(centres)
        small = Image.fromarray(clear_last[nearest])
        return small.resize((TILE_PX, TILE_PX), Image.Resampling.NEAREST)

    return Layer(name, fingerprint(centres, colours), tile, tuple(legend), is_fill=True)


def _drawing(
    name: str,
    key: str,
    points: np.ndarray,
    draw: Callable[[ImageDraw.ImageDraw, np.ndarray, float], None],
    legend: list[tuple[str, str]],
) -> Layer:
    def tile(x: float, y: float, zoom: float) -> Image.Image:
        image = Image.new("RGBA", (TILE_PX, TILE_PX))
        draw(ImageDraw.Draw(image), (points + 0.5 - (x, y)) * zoom, zoom)
        return image

    # Further out, the marks would hide the cones.
    return Layer(name, key, tile, tuple(legend), is_fill=False, lowest_level=0)
