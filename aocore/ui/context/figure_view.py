"""Saving what a viewer shows as a figure for a paper."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st
from PIL import Image

from aocore.reports.figure import FIGURE_DPI, Crop, Panel, draw_figure
from aocore.reports.marks import Mark, ScaleBar
from aocore.services.auth.access import Permission
from aocore.services.context.figures import FigureFormat, export_figure
from aocore.ui.common.session import current_actor
from aocore.ui.common.widgets import download, showing_errors
from aocore.visit.shapes import ring, square

if TYPE_CHECKING:  # The viewer imports this module.
    from aocore.ui.common.viewer import Pane, ViewerImage
    from aocore.ui.common.viewer.tiles import Layer

_FORMATS = {
    FigureFormat.PNG: f"PNG, {FIGURE_DPI} dpi",
    FigureFormat.TIFF: "TIFF, calibrated for ImageJ",
}
_STRIP_ROWS = 1024
_POINT_RADIUS_SHARE = 0.008
_UNDERLAY_SHARE = 0.5


@dataclass(frozen=True)
class FigureChoices:
    crop: Crop
    layers: Collection[str] = ()
    with_marks: bool = True
    with_underlay: bool = False


def offer_figure(key: str, panes: Sequence[Pane], asked: Mapping[str, Any] | None) -> None:
    """Offer the download under a viewer, from when its button reports a view until it is closed."""
    state_key, pictures = f"figure of {key}", [pane.picture.key for pane in panes]
    if asked:
        st.session_state[state_key] = pictures, asked
        st.toast("Choose the figure's options under the picture.")
    asked_of, view = st.session_state.get(state_key, (None, None))
    if asked_of != pictures:
        return
    with st.container(border=True), showing_errors():
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("**Figure for a paper**", width="stretch")
            forget = partial(st.session_state.pop, state_key, None)
            st.button("Close", f"close {state_key}", on_click=forget, type="tertiary")
        _show_choices(state_key, panes, view)


def figure_of(panes: Sequence[Pane], choices: FigureChoices) -> Image.Image:
    """Draw the panes as the viewer does, at true pixels."""
    layers = {each.name: each for pane in panes for each in _chosen_layers(pane, choices)}
    key = [entry for layer in layers.values() for entry in layer.legend]
    if any(pane.is_simulated for pane in panes):
        key.append(("", "Simulated data"))
    return draw_figure(choices.crop, [_panel(pane, choices) for pane in panes], key)


def _show_choices(key: str, panes: Sequence[Pane], view: Mapping[str, Any]) -> None:
    actor, first = current_actor(), panes[0]
    actor.require(Permission.EXPORT)
    present = {layer.name for pane in panes for layer in pane.layers}
    layers = [name for name in view["layers"] if name in present]
    with st.container(horizontal=True):
        is_whole = (
            st.radio("Part", ("This view", "The whole picture"), key=f"{key} part") != "This view"
        )
        file_format = st.radio("File", list(_FORMATS), 0, _FORMATS.__getitem__, key=f"{key} file")
        with st.container(width="content", gap=None):
            with_layers = layers and st.checkbox(", ".join(layers), True, f"{key} layers")
            has_marks = any(pane.markers or pane.outlines for pane in panes)
            with_marks = has_marks and st.checkbox("Outlines and labels", True, f"{key} marks")
    crop = _crop(first.picture.shape, None if is_whole else view)
    crop.check_size(len(panes))

    needs_consent = any(_is_identity(pane.picture) for pane in panes)
    shows_identity = (
        needs_consent or any(_is_identity(p.underlay) for p in panes)
    ) and st.checkbox(
        "Include the fundus picture. I have checked that no name shows in this part of it.",
        key=f"{key} identity {crop} {[p.underlay and p.underlay.key for p in panes]}",
    )
    choices = FigureChoices(crop, layers if with_layers else (), with_marks, shows_identity)
    um_per_px = None if first.scale_is_assumed else first.picture.um_per_px / crop.enlargement
    width, height = crop.figure_size
    enlarged = f", each shown {crop.enlargement} times as wide" if crop.enlargement > 1 else ""
    st.caption(
        f"{crop.width_px:,} \N{MULTIPLICATION SIGN} {crop.height_px:,} of the image's own pixels"
        f"{enlarged}: {width * 2.54 / FIGURE_DPI:.1f} \N{MULTIPLICATION SIGN} "
        f"{height * 2.54 / FIGURE_DPI:.1f} cm at {FIGURE_DPI} dpi."
        + ("" if um_per_px else " Its scale in µm is not known, so a TIFF is not calibrated.")
    )
    download(
        "Download the figure",
        lambda: export_figure(
            actor, lambda: figure_of(panes, choices), file_format, um_per_px, shows_identity
        ),
        f"aocore-figure.{file_format}",
        key=f"{key} download",
        type="primary",
        disabled=needs_consent and not shows_identity,
    )


def _is_identity(picture: ViewerImage | None) -> bool:
    return picture is not None and picture.permission is Permission.VIEW_IDENTITY


def _crop(shape: tuple[int, ...], view: Mapping[str, Any] | None) -> Crop:
    """Return the whole pixels of an image that lie in a view; at least one."""
    size = np.array(shape[::-1])
    if view is None:
        return Crop(0, 0, *size.tolist())
    corner = np.array([view["x"], view["y"]])
    low = np.clip(np.rint(corner), 0, size - 1).astype(int)
    high = np.clip(np.rint(corner + np.array([view["width"], view["height"]])), low + 1, size)
    return Crop(*low.tolist(), *(high - low).astype(int).tolist())


def _chosen_layers(pane: Pane, choices: FigureChoices) -> list[Layer]:
    chosen = [layer for layer in pane.layers if layer.name in choices.layers]
    return sorted(chosen, key=lambda layer: not layer.is_fill)


def _panel(pane: Pane, choices: FigureChoices) -> Panel:
    crop = choices.crop
    grey = _grey_levels(pane.picture, crop)
    if pane.underlay and choices.with_underlay:
        under = _grey_levels(pane.underlay, crop)
        blended = Image.blend(grey, under, _UNDERLAY_SHARE)
        grey = Image.composite(blended, under, grey.point(lambda level: 255 * (level > 0)))
    picture = grey.resize(crop.figure_size, Image.Resampling.NEAREST).convert("RGB")
    for layer in _chosen_layers(pane, choices):
        _paste_layer(picture, layer, crop)
    marks = _marks(pane, crop) if choices.with_marks else []
    return Panel(picture, _scale_bar(pane, crop), pane.title, marks)


def _scale_bar(pane: Pane, crop: Crop) -> ScaleBar | None:
    if not pane.scale_is_assumed:
        return ScaleBar.for_picture(crop.width_px, pane.picture.um_per_px)
    return ScaleBar.in_degrees(crop.width_px, pane.px_per_deg) if pane.px_per_deg else None


def _grey_levels(picture: ViewerImage, crop: Crop) -> Image.Image:
    """Read a crop strip by strip, to save memory. Only what was not imaged is pure black."""
    black, white = picture.grey_range
    levels = np.zeros((crop.height_px, crop.width_px), np.uint8)
    for top in range(0, crop.height_px, _STRIP_ROWS):
        rows = min(_STRIP_ROWS, crop.height_px - top)
        values = picture.read(crop.left_px, crop.top_px + top, crop.width_px, rows, 1)
        scaled = np.clip((values - black) * (255 / (white - black or 1)) + 0.5, 1, 255)
        levels[top : top + len(values), : values.shape[1]] = np.nan_to_num(scaled)
    return Image.fromarray(levels)


def _paste_layer(picture: Image.Image, layer: Layer, crop: Crop) -> None:
    from aocore.ui.common.viewer.tiles import TILE_PX

    zoom = crop.enlargement
    for x, y in product(*(range(0, size, TILE_PX) for size in picture.size)):
        tile = layer.tile(crop.left_px + x / zoom, crop.top_px + y / zoom, zoom)
        picture.paste(tile, (x, y), tile)


def _marks(pane: Pane, crop: Crop) -> list[Mark]:
    radius_px = _POINT_RADIUS_SHARE * max(crop.width_px, crop.height_px)
    marks = [Mark(each.shape, each.colour, each.label, each.dashed) for each in pane.outlines]
    for marker in pane.markers:
        centre_xy = marker.x, marker.y
        shape = (
            square(centre_xy, marker.size_px) if marker.size_px else ring(centre_xy, 0, radius_px)
        )
        marks.append(Mark(shape, marker.colour, marker.label))
    return marks
