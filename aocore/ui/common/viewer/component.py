"""The viewer's Streamlit side: describing panes to the browser, and hearing its clicks."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from aocore.palette import YELLOW
from aocore.ui.common.viewer.tiles import LEVELS, SOURCES, TILE_PX, Layer, ViewerImage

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
class Pane:
    """Panes share one frame of pixels, and move together."""

    picture: ViewerImage
    title: str = ""
    layers: Sequence[Layer] = ()
    markers: Sequence[Marker] = ()


@dataclass(frozen=True)
class Click:
    x: float
    y: float


def viewer(
    panes: Sequence[Pane],
    *,
    key: str,
    height: int = 520,
    show: Sequence[str] = ("Quality",),
    focus: tuple[float, float, float] | None = None,
) -> Click | None:
    """Show the panes, and return the click that caused this run, if one did.

    `show` names the layers that are on at first. The view stays as the user left it, until
    `focus` (x, y and width in shared pixels) or the first picture's shape changes.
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
            "umPerPx": float(pane.picture.um_per_px),
            "markers": [
                {**asdict(m), "x": float(m.x), "y": float(m.y), "size_px": float(m.size_px or 0)}
                for m in pane.markers
            ],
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
        "show": list(show),
        "focus": focus and [float(value) for value in focus],
        "tilePx": TILE_PX,
        "levels": [LEVELS[0], LEVELS[-1]],
    }
    _keep_alive(key, sources)
    mount = st.components.v2.component(
        "viewer",
        js=(_FOLDER / "viewer.js").read_text(encoding="utf-8"),
        css=(_FOLDER / "viewer.css").read_text(encoding="utf-8"),
    )
    click = mount(key=key, data=data, on_click_change=lambda: None).click
    return Click(**click) if click else None


def _keep_alive(key: str, sources: list[ViewerImage | Layer]) -> None:
    kept = st.session_state.setdefault("viewer sources", {})
    kept.pop(key, None)
    kept[key] = sources
    if len(kept) > _VIEWERS_KEPT:
        del kept[next(iter(kept))]
