"""What a viewer can show, and the route that serves it as lossless tiles."""

import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self
from weakref import WeakValueDictionary

import numpy as np
from PIL import Image
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from xstatic.pkg import leaflet

from aocore.errors import AocoreError
from aocore.services.auth.access import Permission

TILE_PX = 512
# At level z, one image pixel is 2**z screen pixels wide.
LEVELS = range(-8, 5)
_SHOWN_PERCENTILES = (0.05, 99.95)


def fingerprint(*arrays: np.ndarray) -> str:
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(array.tobytes())
    return digest.hexdigest()


def grey_range_of(pixels: np.ndarray) -> tuple[float, float]:
    """The values to show as black and white. A few very bright spots do not dim the rest."""
    sample = pixels[:: max(1, len(pixels) // 300), :: max(1, pixels.shape[1] // 300)]
    low, high = np.nanpercentile(sample, _SHOWN_PERCENTILES)
    return float(low), float(high)


@dataclass(frozen=True, eq=False)
class ViewerImage:
    """Grey pixels that are read on demand. `key` changes whenever they do.

    `read(x, y, width, height, step)` gives that part at one pixel in `step`; NaN is empty.
    """

    key: str
    shape: tuple[int, ...]
    read: Callable[[int, int, int, int, int], np.ndarray]
    um_per_px: float
    grey_range: tuple[float, float]
    permission: Permission = Permission.VIEW_RESULTS

    @classmethod
    def of(
        cls,
        pixels: np.ndarray,
        um_per_px: float,
        key: str | None = None,
        grey_range: tuple[float, float] | None = None,
    ) -> Self:
        def read(x: int, y: int, width: int, height: int, step: int) -> np.ndarray:
            part = pixels[y : y + height, x : x + width].astype(np.float32)
            return np.asarray(Image.fromarray(part).reduce(step))

        grey_range = grey_range or grey_range_of(pixels)
        return cls(key or fingerprint(pixels), pixels.shape, read, um_per_px, grey_range)

    def tile(self, x: float, y: float, zoom: float) -> Image.Image:
        """The tile whose top-left corner is (x, y). The browser enlarges beyond true pixels."""
        tile = Image.new("LA", (TILE_PX, TILE_PX))
        step = max(1, round(1 / zoom))
        width, height = np.minimum(TILE_PX * step, (self.shape[1] - x, self.shape[0] - y))
        if min(width, height) > 0:
            values = self.read(int(x), int(y), int(width), int(height), step)
            low, high = self.grey_range
            grey = np.nan_to_num((values - low) * (255 / (high - low or 1)))
            bands = np.dstack([np.clip(grey + 0.5, 0, 255), 255 * np.isfinite(values)])
            tile.paste(Image.fromarray(bands.astype(np.uint8)))
        return tile


@dataclass(frozen=True, eq=False)
class Layer:
    """Colour over a picture. `tile(x, y, zoom)` draws it; one fill shows at a time."""

    name: str
    key: str
    tile: Callable[[float, float, float], Image.Image]
    legend: tuple[tuple[str, str], ...]
    is_fill: bool
    lowest_level: int = LEVELS[0]


# A source lives as long as the browser session that shows it.
SOURCES: WeakValueDictionary[str, ViewerImage | Layer] = WeakValueDictionary()


def _tile(request: Request) -> Response:
    token, level, column, row = request.path_params.values()
    try:
        request.state.actor.require(Permission.VIEW_RESULTS)
        source = SOURCES.get(token)
        if source is None or level not in map(str, LEVELS) or max(column, row) > 10_000:
            return Response(status_code=404)
        if isinstance(source, ViewerImage):
            request.state.actor.require(source.permission)
        zoom = 2.0 ** int(level)
        tile = source.tile(column * TILE_PX / zoom, row * TILE_PX / zoom, zoom)
    except AocoreError as error:
        return PlainTextResponse(str(error), 403)
    png = io.BytesIO()
    tile.save(png, "PNG", compress_level=1)
    return Response(png.getvalue(), media_type="image/png")


ROUTES = [
    Route("/viewer/tiles/{token}/{level}/{column:int}/{row:int}", _tile),
    Mount("/viewer/leaflet", StaticFiles(directory=leaflet.BASE_DIR)),
]
