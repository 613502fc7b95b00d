"""The report's pictures: the montage with its outlines, and close-ups that show single cones."""

import base64
from collections.abc import Sequence
from io import BytesIO
from string import ascii_uppercase
from typing import Any

import numpy as np
from PIL import Image

from aocore import palette
from aocore.reports.close_ups import CLOSE_UP_UM, CloseUp
from aocore.reports.marks import Mark, ScaleBar
from aocore.visit.overview import Overview
from aocore.visit.protocol import Meridian
from aocore.visit.shapes import square

_WIDEST_MONTAGE_PX = 2000
_LINE_SHARE = 1 / 320  # of the montage's longer side


def montage_picture(overview: Overview, marks: Sequence[Mark]) -> dict[str, Any]:
    """Describe the montage for the template. Places are shares of its width and height."""
    rows, columns = overview.layout.shape
    step_px = 2 ** ((max(rows, columns) - 1) // _WIDEST_MONTAGE_PX).bit_length()
    levels = overview.picture(step_px=step_px)
    size = step_px * np.array(levels.shape[::-1])
    anatomy = overview.anatomy

    def place(point_xy: np.ndarray) -> list[float]:
        return ((point_xy + 0.5) / size).tolist()

    return {
        "svg": _svg(levels, step_px, marks),
        "aspect": size[0] / size[1],
        "labels": [{"text": m.label, "at": place(m.label_xy)} for m in marks if m.label],
        "fovea": place(anatomy.fovea_xy) if anatomy else None,
        "sides": [
            {
                "text": side.capitalize(),
                "towards": np.multiply(side.direction, anatomy.axes).tolist(),
            }
            for side in Meridian
            if anatomy
        ],
        "bar": _scale_bar(overview, size[0]),
    }


def close_up_marks(overview: Overview, close_ups: Sequence[CloseUp]) -> list[Mark]:
    side_px = CLOSE_UP_UM / overview.scale.um_per_px
    return [
        Mark(square(close_up.centre_xy, side_px), palette.LANDMARK_COLOUR, letter)
        for letter, close_up in zip(ascii_uppercase, close_ups, strict=False)
    ]


def close_up_pictures(overview: Overview, close_ups: Sequence[CloseUp]) -> list[dict[str, Any]]:
    """Cut close-ups in the montage's own grey scale: stretching one would turn noise into grain."""
    side_px = round(CLOSE_UP_UM / overview.scale.um_per_px)
    pictures = []
    for letter, close_up in zip(ascii_uppercase, close_ups, strict=False):
        left, top = np.rint(close_up.centre_xy - side_px / 2).tolist()
        levels = overview.picture(False, (left, top), (side_px, side_px))
        bar = _scale_bar(overview, side_px)
        pictures.append(
            {"letter": letter, "svg": _svg(levels, 1, ()), "caption": close_up.caption, "bar": bar}
        )
    return pictures


def _scale_bar(overview: Overview, width_px: float) -> dict[str, Any]:
    scale = overview.scale
    if scale.px_per_mm is None and scale.px_per_deg:
        bar = ScaleBar.in_degrees(width_px, scale.px_per_deg)
    else:
        bar = ScaleBar.for_picture(width_px, scale.um_per_px)
    return {"share": bar.length_px / width_px, "text": bar.label}


def _svg(levels: np.ndarray, step_px: int, marks: Sequence[Mark]) -> str:
    """Wrap grey levels, losslessly, with the marks' edges as lines. It holds no user's text."""
    opacity = np.where(levels > 0, 255, 0).astype(np.uint8)
    Image.fromarray(np.dstack([levels, opacity])).save(png := BytesIO(), "PNG", compress_level=1)
    height, width = step_px * np.array(levels.shape)
    line_px = _LINE_SHARE * max(height, width)
    lines = [_svg_line(edge, mark, line_px) for mark in marks for edge in mark.edges]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">'
        f'<image width="{width}" height="{height}" '
        f'href="data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"/>'
        f"{''.join(lines)}</svg>"
    )


def _svg_line(edge: np.ndarray, mark: Mark, line_px: float) -> str:
    points = " ".join(f"{x:.1f},{y:.1f}" for x, y in edge + 0.5)
    # What was measured is drawn thinner than what the reader is meant to see first.
    width_px = line_px * (0.7 if mark.colour == palette.REGION_COLOUR else 1.5)
    dashes = f"{7 * line_px:.1f} {3 * line_px:.1f}" if mark.dashed else "none"
    line = f'<polygon points="{points}" fill="none" stroke-linejoin="round"'
    # A dark line under the coloured one lets it show on bright retina, and in a grey print.
    return (
        f'{line} stroke="black" stroke-opacity="0.6" stroke-width="{1.8 * width_px:.2f}"/>'
        f'{line} stroke="{mark.colour}" stroke-width="{width_px:.2f}" stroke-dasharray="{dashes}"/>'
    )
