"""The viewer's Streamlit side: describing panes to the browser, and hearing what the user does."""

import hmac
import secrets
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import shapely
import streamlit as st

from aocore.palette import YELLOW
from aocore.ui.common.component_script import component_script
from aocore.ui.common.viewer.tiles import LEVELS, SOURCES, TILE_PX, Layer, ViewerImage
from aocore.visit.shapes import Shape, pieces, polygon, ring

_FOLDER = Path(__file__).parent
_VIEWERS_KEPT = 4
_SECRET = secrets.token_bytes()


@dataclass(frozen=True)
class Marker:
    """A box of `size_px` image pixels around a point or, with no size, a ring."""

    x: float
    y: float
    label: str = ""
    colour: str = YELLOW
    size_px: float | None = None


@dataclass(frozen=True)
class Outline:
    """The edge of an area. One with an `id` can be dragged, if the viewer has `on_move`."""

    shape: Shape
    label: str = ""
    colour: str = YELLOW
    id: str | None = None
    dashed: bool = False


@dataclass(frozen=True)
class Pane:
    """Panes share one frame of pixels, and move together.

    An `underlay` lies under the picture, in the same pixels. The user blends or flickers the two.
    """

    picture: ViewerImage
    title: str = ""
    layers: Sequence[Layer] = ()
    markers: Sequence[Marker] = ()
    outlines: Sequence[Outline] = ()
    underlay: ViewerImage | None = None
    underlay_title: str = ""
    px_per_deg: float | None = None  # With it, the ruler also gives degrees.
    scale_is_assumed: bool = False  # Then lengths are in degrees alone, or not given at all.
    is_simulated: bool = False


@dataclass(frozen=True)
class Click:
    x: float
    y: float


def viewer(
    panes: Sequence[Pane],
    *,
    key: str,
    height: int = 520,
    grows: bool = False,
    show: Sequence[str] = ("Quality",),
    focus: tuple[float, float, float] | None = None,
    figure: bool = True,
    on_draw: Callable[[Shape], object] | None = None,
    on_move: Callable[[str, tuple[float, float]], object] | None = None,
) -> Click | None:
    """Show the panes, and return the click that caused this run, if one did.

    `show` names the layers that are on at first. The view stays as the user left it, until
    `focus` (x, y and width in shared pixels) or the first picture's shape changes.

    With `grows` the `height` is that on a screen 768 px high, and a higher one adds to it.
    With `figure` the view can be saved for a paper.
    With `on_draw` the user can draw a box, a polygon or a ring, and it is called with the shape.
    With `on_move` they can drag an outline, and it is called with its id and the shift.
    """
    sources: list[ViewerImage | Layer] = []
    session = st.session_state.setdefault("viewer session", secrets.token_hex())

    def address(source: ViewerImage | Layer, *details: object) -> str:
        name = repr((session, key, source.key, details))
        token = hmac.new(_SECRET, name.encode(), "sha256").hexdigest()[:32]
        SOURCES[token] = source
        sources.append(source)
        return f"/viewer/tiles/{token}/{{z}}/{{x}}/{{y}}"

    def describe(pane: Pane) -> dict[str, Any]:
        return {
            "title": pane.title,
            "url": address(pane.picture, pane.picture.grey_range),
            "shape": [int(size) for size in pane.picture.shape],
            "umPerPx": None if pane.scale_is_assumed else float(pane.picture.um_per_px),
            "pxPerDeg": pane.px_per_deg and float(pane.px_per_deg),
            "markers": [
                {**asdict(m), "x": float(m.x), "y": float(m.y), "size_px": float(m.size_px or 0)}
                for m in pane.markers
            ],
            "outlines": [_describe_outline(outline) for outline in pane.outlines],
            "underlay": pane.underlay and address(pane.underlay, pane.underlay.grey_range),
            "underlayTitle": pane.underlay_title,
            "layers": [
                {
                    "name": layer.name,
                    "url": address(layer, layer.name),
                    "legend": layer.legend,
                    "isFill": layer.is_fill,
                    "lowestLevel": layer.lowest_level,
                }
                for layer in pane.layers
            ],
        }

    data = {
        "key": key,
        "panes": [describe(pane) for pane in panes],
        "height": height,
        "grows": grows,
        "show": list(show),
        "focus": focus and [float(value) for value in focus],
        "canSave": figure,
        "canDraw": on_draw is not None,
        "canMove": on_move is not None,
        "tilePx": TILE_PX,
        "levels": [LEVELS[0], LEVELS[-1]],
    }
    _keep_alive(key, sources)
    mount = st.components.v2.component(
        "viewer",
        js=component_script(_FOLDER / "viewer.js", _FOLDER / "tools.js"),
        css=(_FOLDER / "viewer.css").read_text(encoding="utf-8"),
    )
    event = mount(key=key, data=data, on_event_change=lambda: None).event or {}
    if figure:
        from aocore.ui.context.figure_view import offer_figure  # It imports this package.

        offer_figure(key, panes, event.get("figure"))
    if on_draw and "drawn" in event:
        on_draw(_drawn_shape(**event["drawn"]))
    if on_move and "moved" in event:
        on_move(event["moved"]["id"], (event["moved"]["x"], event["moved"]["y"]))
    return Click(**event["click"]) if "click" in event else None


def _describe_outline(outline: Outline) -> dict[str, Any]:
    polygons = [
        [shapely.get_coordinates(edge).round(1).tolist() for edge in shapely.get_rings(piece)]
        for piece in pieces(outline.shape)
    ]
    return {name: value for name, value in vars(outline).items() if name != "shape"} | {
        "polygons": polygons
    }


def _drawn_shape(points: list[list[float]], radii: list[float] | None = None) -> Shape:
    return ring(points[0], min(radii), max(radii)) if radii else polygon(points)


def _keep_alive(key: str, sources: list[ViewerImage | Layer]) -> None:
    kept = st.session_state.setdefault("viewer sources", {})
    kept.pop(key, None)
    kept[key] = sources
    if len(kept) > _VIEWERS_KEPT:
        del kept[next(iter(kept))]
