"""quality.png: each window's category, and beside it the cause of each missing density."""

from io import BytesIO

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw, ImageFont

from aocore.geometry import Scale, ScaleSource
from aocore.image import RetinalImage
from aocore.palette import CATEGORY_COLOURS, rgb
from aocore.quality.categories import Category
from aocore.quality.status import CAUSES

_PANEL_PX = 750
_MARGIN_PX = 16
_LINE_PX = 26
_FONT_PX = 17
_TINT_OPACITY = 0.45
# Tint 0 is plain grey. With 25 greys a tint, a pixel is one byte, which is quick to compress.
_GREYS = 25
_LEGEND: dict[object, tuple[str, str]] = {
    **{c: (f"Category {c.value}, {c.label}", CATEGORY_COLOURS[c]) for c in Category},
    **{c: (c.label, c.colour) for c in CAUSES},
}
_TINTS = {key: index for index, key in enumerate(_LEGEND, 1)}
_BAR_LENGTHS_UM = (10, 20, 50, 100, 200, 500, 1000, 2000)


def quality_png(image: RetinalImage, windows: pd.DataFrame) -> bytes:
    """Two tinted copies of the image, each with a legend, and a scale bar."""
    rows, columns = image.pixels.shape
    zoom = _PANEL_PX / max(rows, columns)
    greys = _overview(image, (max(1, round(columns * zoom)), max(1, round(rows * zoom))))
    nearest = _nearest_window(windows, greys.shape, zoom)
    top = _MARGIN_PX + _LINE_PX
    legend_top = top + len(greys) + _MARGIN_PX
    size = (2 * _PANEL_PX + 3 * _MARGIN_PX, legend_top + len(CAUSES) * _LINE_PX + _MARGIN_PX)
    lettering = Image.new("L", size, 255)
    draw = ImageDraw.Draw(lettering)
    draw.font = ImageFont.load_default(_FONT_PX)
    blocks = []
    for left, title, column, keys in (
        (_MARGIN_PX, "What a person can see", "category", Category),
        (_PANEL_PX + 2 * _MARGIN_PX, "Why there is no density", "status", CAUSES),
    ):
        draw.text((left, _MARGIN_PX), title, 0)
        tints = windows[column].map({key.value: _TINTS[key] for key in keys}).fillna(0)
        blocks.append((left, top, tints.to_numpy(np.uint8)[nearest] * _GREYS + greys))
        for line, key in enumerate(keys):
            y = legend_top + line * _LINE_PX
            share = (windows[column] == key.value).mean()
            draw.text((left + 30, y), f"{_LEGEND[key][0]}: {share:.0%} of windows", 0)
            blocks.append((left, y, np.full((20, 22), _TINTS[key] * _GREYS + _GREYS // 2)))
    _draw_scale_bar(draw, (_MARGIN_PX + _PANEL_PX, legend_top), image.scale, zoom)

    canvas = (np.asarray(lettering, np.uint16) * _GREYS // 256).astype(np.uint8)
    for x, y, block in blocks:
        canvas[y : y + block.shape[0], x : x + block.shape[1]] = block
    picture = Image.fromarray(canvas)
    picture.putpalette(_palette().tobytes())
    picture.save(stream := BytesIO(), "PNG", compress_level=1)
    return stream.getvalue()


def _overview(image: RetinalImage, size: tuple[int, int]) -> np.ndarray:
    pixels = np.asarray(Image.fromarray(image.pixels).resize(size, Image.Resampling.BOX))
    low, high = np.percentile(image.sensor[::3, ::3], [0.5, 99.5])
    levels = (pixels - np.float32(low)) * np.float32(_GREYS / ((high - low) or 1))
    return np.clip(levels, 0, _GREYS - 1).astype(np.uint8)


def _nearest_window(windows: pd.DataFrame, shape: tuple[int, ...], zoom: float) -> np.ndarray:
    """For each pixel of a panel, the row of the grid's nearest window."""
    y, x = (np.unique(windows[axis]) for axis in ("y_px", "x_px"))
    row, column = (
        np.searchsorted((centres[1:] + centres[:-1]) / 2, (np.arange(size) + 0.5) / zoom - 0.5)
        for centres, size in zip((y, x), shape, strict=True)
    )
    return row[:, None] * len(x) + column


def _draw_scale_bar(
    draw: ImageDraw.ImageDraw, right_top: tuple[int, int], scale: Scale, zoom: float
) -> None:
    px_per_um = zoom / scale.um_per_px
    fitting = (um for um in _BAR_LENGTHS_UM if um * px_per_um <= _PANEL_PX / 4)
    length_um = max(fitting, default=_BAR_LENGTHS_UM[0])
    right, top = right_top
    draw.rectangle((right - round(length_um * px_per_um), top, right - 1, top + 6), 0)
    assumed = " in a 24 mm eye" if scale.source is ScaleSource.ASSUMED else ""
    draw.text((right, top + 12), f"{length_um} microns{assumed}", 0, anchor="ra")


def _palette() -> np.ndarray:
    grey = np.linspace(0, 255, _GREYS)[:, None].repeat(3, axis=1)
    colours = [colour for _, colour in _LEGEND.values()]
    tinted = [(1 - _TINT_OPACITY) * grey + _TINT_OPACITY * np.array(rgb(c)) for c in colours]
    return np.concatenate([grey, *tinted]).round().astype(np.uint8)
