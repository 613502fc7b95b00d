"""Stitching files into a result folder, with no store."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from aocore.errors import InputError
from aocore.geometry import Scale, window_grid
from aocore.io.folders import find_images
from aocore.io.images import tiff_bytes
from aocore.io.loading import load_image
from aocore.io.names import ShotName, public_stem, shot_of
from aocore.io.results import unique_names, write_files
from aocore.io.spreadsheets import csv_bytes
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
_COLUMNS = ["image", "x_px", "y_px", "rotation_deg", "matched", "status", "message", "group"]
# Above a 20,000 px square, yet within a PC's memory.
_MOST_MONTAGE_PIXELS = 600_000_000


@dataclass(frozen=True, eq=False)
class _Loaded:
    pixels: np.ndarray  # zero where nothing was imaged
    texture: Texture
    scale: Scale
    windows: pd.DataFrame
    nominal_xy: np.ndarray | None


def stitch_files(
    paths: Iterable[Path],
    out: Path,
    um_per_px: float | None = None,
    on_progress: Callable[[float, str], None] = lambda share, text: None,
    orientation: Orientation | None = None,
) -> pd.DataFrame:
    """Write the montage and its table of tiles. A bad file gets an error row and stops nothing."""
    if um_per_px is not None:
        Scale(um_per_px)
    earlier_results = {(out / name).resolve() for name in (MONTAGE_FILE, EVEN_MONTAGE_FILE)}
    files = [file for file in find_images(paths) if file.resolve() not in earlier_results]
    check_tile_count(len(files))
    shots = [shot_of(file) for file in files]
    _require_one_eye([shot for shot in shots if shot])
    names = unique_names(public_stem(file.name) for file in files)
    rows = {name: {"image": name, "matched": 0, "status": "ok"} for name in names}

    loaded: dict[str, _Loaded] = {}
    results = Parallel(-1, prefer="threads", return_as="generator")(
        delayed(_load)(file, shot, um_per_px, orientation or Orientation())
        for file, shot in zip(files, shots, strict=True)
    )
    for done, (name, result) in enumerate(zip(names, results, strict=True)):
        on_progress(0.8 * done / len(files), "Reading and grading")
        if isinstance(result, _Loaded):
            loaded[name] = result
        elif result is None:
            rows[name]["message"] = "an image of the vessels, not of cones; left out"
        else:
            rows[name] |= {"status": "error", "message": str(result)}
    if not loaded:
        raise InputError(f"No tile can be used. {names[0]}: {rows[names[0]]['message']}")
    [(usual_scale, _)] = Counter(tile.scale for tile in loaded.values()).most_common(1)
    for name in [name for name, tile in loaded.items() if tile.scale != usual_scale]:
        rows[name] |= {"status": "error", "message": "Its scale differs from the other tiles'."}
        del loaded[name]

    on_progress(0.8, "Stitching")
    tiles = list(loaded.values())
    layout = stitch([tile.texture for tile in tiles], [tile.nominal_xy for tile in tiles]).layout
    for name, placed in zip(loaded, layout.tiles, strict=True):
        matched = placed.placement is PositionSource.MATCHED
        rows[name] |= asdict(placed.pose) | {"matched": int(matched), "group": placed.group}
        rows[name]["message"] = "" if matched else placed.placement_text
    table = pd.DataFrame(rows.values(), columns=_COLUMNS).round(3).astype({"group": "Int64"})
    write_files(out, {TILES_FILE: csv_bytes(table)})
    write_files(out, _pictures(layout, tiles))
    return table


def _require_one_eye(shots: Sequence[ShotName]) -> None:
    patients = [shot.patient for shot in shots if shot.patient]
    if len({shot.eye for shot in shots}) > 1:
        raise InputError("These tiles are of both eyes. Give one eye's, such as the files OD_*.")
    if any(
        len(set(filter(None, known))) > 1
        for known in ([p.name_key for p in patients], [p.patient_id.casefold() for p in patients])
    ):
        raise InputError("These tiles are of more than one patient. Give one patient's.")


def _load(
    file: Path, shot: ShotName | None, um_per_px: float | None, orientation: Orientation
) -> _Loaded | InputError | None:
    if shot and shot.is_vessel_image:
        return None
    try:
        image = load_image(file, um_per_px=um_per_px).image
    except InputError as error:
        return error
    centres_xy = window_grid(image.pixels.shape, image.scale.window_px)
    pixels = image.pixels
    if pixels.min() >= 0 and pixels.max() < 2**16 and (pixels == np.rint(pixels)).all():
        # Zero is kept for what no tile covers.
        pixels = np.maximum(pixels, 1).astype(np.min_scalar_type(int(pixels.max())))
    return _Loaded(
        pixels * image.covered,
        image_texture(image),
        image.scale,
        measure_windows(run_grading_network(image), centres_xy),
        orientation.in_fundus_view(shot.fixation_deg, shot.eye) * nominal_px_per_deg(image.scale)
        if shot
        else None,
    )


def _pictures(layout: Layout, tiles: Sequence[_Loaded]) -> dict[str, bytes]:
    rows, columns = layout.shape
    if rows * columns > _MOST_MONTAGE_PIXELS:
        raise InputError(
            f"The montage would be {columns} x {rows} pixels, which is too large to write. "
            f"See {TILES_FILE} for tiles that lie far from the rest."
        )
    graded = ranked(layout, [tile.windows for tile in tiles], tiles[0].scale.window_px)
    rasters = [tile.pixels for tile in tiles]
    true_pixels = graded.compose(rasters.__getitem__, dtype=np.result_type(*rasters).type)
    return {
        MONTAGE_FILE: tiff_bytes(true_pixels),
        EVEN_MONTAGE_FILE: tiff_bytes(evenly_lit_montage(graded, rasters)),
    }
