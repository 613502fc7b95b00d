"""Stitching files into one picture, with no store."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from aocore.batch.inputs import refuse_inputs_among, require_one_sitting, result_names
from aocore.errors import InputError
from aocore.geometry import Scale, window_grid
from aocore.io.images import tiff_bytes
from aocore.io.intake import ImageFile, read_image_file
from aocore.io.result_folder import check_writable, write_results
from aocore.io.results import known_um_per_px, with_ascii_units
from aocore.io.scales import GivenScale
from aocore.io.spreadsheets import csv_bytes
from aocore.kinds import ImageKind
from aocore.montage.layout import Layout, PositionSource
from aocore.montage.lighting import evenly_lit_montage
from aocore.montage.ranking import ranked
from aocore.montage.stitching import check_tile_count, stitch
from aocore.optics.magnification import nominal_px_per_deg
from aocore.quality.survey import run_grading_network
from aocore.quality.windows import measure_windows
from aocore.registration import Texture, image_texture
from aocore.visit.protocol import Orientation

MONTAGE_FILE = "montage.tif"
EVEN_MONTAGE_FILE = "montage-even.tif"
TILES_FILE = "tiles.csv"
_FILES = (TILES_FILE, MONTAGE_FILE, EVEN_MONTAGE_FILE)
_COLUMNS = [
    *("image", "x_px", "y_px", "rotation_deg", "matched", "status", "message"),
    *("group", "note", "sha256"),
]
# Above a 20,000 px square, yet within a PC's memory.
_MOST_MONTAGE_PIXELS = 600_000_000

OnProgress = Callable[[float, str], None]


@dataclass(frozen=True, eq=False)
class Montage:
    """Tiles that were stitched into one picture.

    Attributes
    ----------
    tiles : pandas.DataFrame
        A row for each input, with its place or why it has none, as in tiles.csv.
    scale : Scale
        The size of a pixel, which is the tiles' own.
    """

    tiles: pd.DataFrame
    scale: Scale
    _layout: Layout = field(repr=False)
    _rasters: list[np.ndarray] = field(repr=False)

    @cached_property
    def pixels(self) -> np.ndarray:
        """The tiles' true pixels, the best tile on top; zero where nothing was imaged."""
        self._check_size()
        dtype = np.result_type(*self._rasters).type
        return self._layout.compose(self._rasters.__getitem__, dtype=dtype)

    @cached_property
    def even_pixels(self) -> np.ndarray:
        """The same with the light evened out, to look at and not to measure."""
        self._check_size()
        return evenly_lit_montage(self._layout, self._rasters)

    def _check_size(self) -> None:
        rows, columns = self._layout.shape
        if rows * columns > _MOST_MONTAGE_PIXELS:
            raise InputError(
                f"The montage would be {columns} x {rows} pixels, which is too large to write. "
                f"See {TILES_FILE} for tiles that lie far from the rest."
            )


@dataclass(frozen=True, eq=False)
class _Tile:
    pixels: np.ndarray  # zero where nothing was imaged
    texture: Texture
    scale: Scale
    windows: pd.DataFrame
    nominal_xy: np.ndarray | None


def stitch_files(
    files: list[Path],
    out: Path,
    given: GivenScale,
    orientation: Orientation,
    neutral_names: bool = False,
    on_progress: OnProgress = lambda share, text: None,
) -> pd.DataFrame:
    """Write the montage and its table of tiles, and return the table."""
    require_one_sitting(files)
    refuse_inputs_among(files, out, _FILES)
    check_writable(out, _FILES)
    readers = {
        name: partial(read_image_file, file, given=given)
        for name, file in zip(result_names(files, neutral_names), files, strict=True)
    }
    montage = stitch_tiles(readers, orientation, on_progress)
    write_results(out, {TILES_FILE: csv_bytes(with_ascii_units(montage.tiles))}, replacing=_FILES)
    um_per_px = known_um_per_px(montage.scale)
    write_results(out, {MONTAGE_FILE: tiff_bytes(montage.pixels, um_per_px)})
    write_results(out, {EVEN_MONTAGE_FILE: tiff_bytes(montage.even_pixels, um_per_px)})
    return montage.tiles


def stitch_tiles(
    readers: Mapping[str, Callable[[], ImageFile]],
    orientation: Orientation,
    on_progress: OnProgress = lambda share, text: None,
) -> Montage:
    """Read and stitch tiles, by name. A bad file gets an error row and stops nothing."""
    check_tile_count(len(readers))
    rows: dict[str, dict[str, object]] = {}
    tiles: dict[str, _Tile] = {}
    prepared = Parallel(-1, prefer="threads", return_as="generator")(
        delayed(_prepare)(read, orientation) for read in readers.values()
    )
    for name, (row, tile) in zip(readers, prepared, strict=True):
        on_progress(0.8 * len(rows) / len(readers), "Reading and grading")
        rows[name] = {"image": name, "matched": 0, "status": "ok"} | row
        if tile:
            tiles[name] = tile
    if not tiles:
        name, row = next(iter(rows.items()))
        raise InputError(f"No tile can be used. {name}: {row['message']}")
    [(scale, _)] = Counter(tile.scale for tile in tiles.values()).most_common(1)
    for name in [name for name, tile in tiles.items() if tile.scale != scale]:
        rows[name] |= {"status": "error", "message": "Its scale differs from the other tiles'."}
        del tiles[name]

    on_progress(0.8, "Stitching")
    used = tiles.values()
    layout = stitch([tile.texture for tile in used], [tile.nominal_xy for tile in used]).layout
    for name, placed in zip(tiles, layout.tiles, strict=True):
        matched = placed.placement is PositionSource.MATCHED
        rows[name] |= asdict(placed.pose) | {"matched": int(matched), "group": placed.group}
        rows[name]["message"] = "" if matched else placed.placement_text
    table = pd.DataFrame(rows.values(), columns=_COLUMNS).round(3).astype({"group": "Int64"})
    layout = ranked(layout, [tile.windows for tile in used], scale.window_px)
    return Montage(table, scale, layout, [tile.pixels for tile in used])


def _prepare(
    read: Callable[[], ImageFile], orientation: Orientation
) -> tuple[dict[str, object], _Tile | None]:
    """Return what a file adds to its row, and the tile unless it is left out."""
    try:
        file = read()
        image, kind = file.image, file.kind
    except InputError as error:
        return {"status": "error", "message": str(error)}, None
    row: dict[str, object] = {"note": " ".join(file.notes), "sha256": file.sha256}
    if kind is ImageKind.VESSELS:
        return row | {"message": "an image of the vessels, not of cones; left out"}, None
    pixels = image.pixels
    if pixels.min() >= 0 and pixels.max() < 2**16 and (pixels == np.rint(pixels)).all():
        # Zero is kept for what no tile covers.
        pixels = np.maximum(pixels, 1).astype(np.min_scalar_type(int(pixels.max())))
    centres_xy = window_grid(file.shape, image.scale.window_px)
    windows = measure_windows(run_grading_network(image), centres_xy)
    nominal_xy = None
    if shot := file.shot:
        centre_deg = orientation.in_fundus_view(shot.fixation_deg, shot.eye)
        nominal_xy = centre_deg * nominal_px_per_deg(image.scale)
    return row, _Tile(
        pixels * image.covered, image_texture(image), image.scale, windows, nominal_xy
    )
