"""A view of the retina as a figure for a paper: true pixels, a scale bar and the chosen marks."""

from collections.abc import Sequence
from dataclasses import dataclass
from io import BytesIO

import numpy as np
import shapely
from PIL import Image, ImageDraw, ImageFilter
from shapely.ops import substring

from aocore.errors import InputError
from aocore.reports.marks import Mark, ScaleBar
from aocore.reports.typesetting import lettering

FIGURE_DPI = 300
MOST_FIGURE_PIXELS = 200_000_000
# A journal's narrow column, at 300 dpi.
_NARROWEST_PX = 1000
_WHITE, _BLACK = "#FFFFFF", "#000000"


@dataclass(frozen=True)
class Crop:
    """A box of whole image pixels, each of which becomes `enlargement` figure pixels wide."""

    left_px: int
    top_px: int
    width_px: int
    height_px: int

    @property
    def enlargement(self) -> int:
        """A whole number, so that no pixel is smoothed or stretched."""
        return -(-_NARROWEST_PX // max(self.width_px, self.height_px))

    @property
    def figure_size(self) -> tuple[int, int]:
        return self.width_px * self.enlargement, self.height_px * self.enlargement

    def to_figure(self, image_xy: np.ndarray) -> np.ndarray:
        return (image_xy + 0.5 - (self.left_px, self.top_px)) * self.enlargement - 0.5

    def check_size(self, panels: int) -> None:
        if panels * np.prod(self.figure_size, dtype=float) > MOST_FIGURE_PIXELS:
            raise InputError(
                f"A figure holds at most {MOST_FIGURE_PIXELS // 10**6} million pixels. "
                "Zoom in, and save a part."
            )


@dataclass(frozen=True, eq=False)
class Panel:
    """`picture` is RGB, of the crop's `figure_size`. The bar's length is in image pixels."""

    picture: Image.Image
    scale_bar: ScaleBar | None
    title: str = ""
    marks: Sequence[Mark] = ()


def draw_figure(
    crop: Crop, panels: Sequence[Panel], key: Sequence[tuple[str, str]] = ()
) -> Image.Image:
    """Set panels side by side, above a key of (colour, meaning). A note has no colour."""
    width, height = crop.figure_size
    text_px = max(width, height, len(panels) * width // 2) // 36
    gap_px = text_px // 2
    whole_width = len(panels) * (width + gap_px) - gap_px
    key_strip = _key_strip(key, whole_width, text_px * 3 // 4)
    figure = Image.new("RGB", (whole_width, height + key_strip.height), _WHITE)
    for number, panel in enumerate(panels):
        _draw_marks(panel, crop, text_px)
        _draw_captions(panel, crop, text_px)
        figure.paste(panel.picture, (number * (width + gap_px), 0))
    figure.paste(key_strip, (0, height))
    return figure


def png_for_print(figure: Image.Image) -> bytes:
    figure.save(stream := BytesIO(), "PNG", dpi=(FIGURE_DPI, FIGURE_DPI), compress_level=1)
    return stream.getvalue()


def _draw_marks(panel: Panel, crop: Crop, text_px: int) -> None:
    canvas, line_px = ImageDraw.Draw(panel.picture), max(text_px // 14, 2)
    for mark in panel.marks:
        whole = shapely.MultiLineString([crop.to_figure(edge) for edge in mark.edges])
        for line in shapely.get_parts(shapely.clip_by_rect(whole, -1, -1, *panel.picture.size)):
            for stroke in _dashes(line, 5 * line_px) if mark.dashed else [line]:
                canvas.line(shapely.get_coordinates(stroke).ravel().tolist(), mark.colour, line_px)
    labelled = [mark for mark in panel.marks if mark.label and not mark.shape.is_empty]
    labels = lettering([mark.label for mark in labelled], text_px * 2 // 3, _WHITE)
    for mark, label in zip(labelled, labels, strict=True):
        x, y = crop.to_figure(mark.label_xy)
        _write(panel.picture, label, x - label.width / 2, y - label.height - line_px)


def _dashes(line: shapely.LineString, dash_px: float) -> list[shapely.LineString]:
    starts = np.arange(0, line.length, 2 * dash_px)
    return [substring(line, start, start + dash_px) for start in starts]


def _draw_captions(panel: Panel, crop: Crop, text_px: int) -> None:
    if panel.title:
        [title] = lettering([panel.title], text_px, _WHITE)
        _write(panel.picture, title, text_px, text_px // 2)
    if panel.scale_bar is None:
        return
    length_px, thickness_px = round(panel.scale_bar.length_px * crop.enlargement), text_px // 4
    left, top = text_px, panel.picture.height - text_px
    panel.picture.paste(_BLACK, (left - 1, top - 1, left + length_px + 1, top + thickness_px + 1))
    panel.picture.paste(_WHITE, (left, top, left + length_px, top + thickness_px))
    [label] = lettering([panel.scale_bar.label], text_px, _WHITE)
    _write(panel.picture, label, left + max(length_px - label.width, 0) / 2, top - label.height - 2)


def _write(picture: Image.Image, text: Image.Image, x: float, y: float) -> None:
    """Paste lettering with a dark halo, so that it reads on bright retina too."""
    halo = text.getchannel("A").filter(ImageFilter.BoxBlur(text.height / 16)).point(lambda a: 3 * a)
    picture.paste(_BLACK, (round(x), round(y)), halo)
    picture.paste(text, (round(x), round(y)), text)


def _key_strip(key: Sequence[tuple[str, str]], width_px: int, text_px: int) -> Image.Image:
    labels = lettering([meaning for _, meaning in key], text_px, _BLACK)
    line_px = text_px * 3 // 2
    strip = Image.new("RGB", (width_px, line_px * (len(key) + 1)), _WHITE)
    x, y = 0, text_px // 3
    for (colour, _), label in zip(key, labels, strict=True):
        swatch_px = line_px if colour else 0
        if x and x + swatch_px + label.width > width_px:
            x, y = 0, y + line_px
        if colour:
            strip.paste(colour, (x, y + text_px // 8, x + text_px, y + text_px + text_px // 8))
        strip.paste(label, (x + swatch_px, y), label)
        x += swatch_px + label.width + text_px
    return strip.crop((0, 0, width_px, y + line_px if key else 0))
