"""Sampson's 50 µm windows of a visit, which grading studies and windows.csv are made of."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sqlalchemy import select

from aocore.image import RetinalImage, resample
from aocore.quality.lape import window_lape
from aocore.registration import centre_of
from aocore.restoration.measures import measure
from aocore.services.analyse.analyses import load_restored, visit_model
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, reads
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.visit_state import VisitState
from aocore.store.tables import Image, ImageKind
from aocore.store.visit_tables import BOX, ProtocolWindow
from aocore.visit.protocol import locus_at
from aocore.visit.sampling import locus_labels, protocol_windows

_FROM_PIXELS = ["lape", "contrast_before", "contrast_after", "sharpness_before", "sharpness_after"]
_COLUMNS = [column.name for column in ProtocolWindow.__table__.columns if column.name != "id"]
_TEXT = [c.name for c in ProtocolWindow.__table__.columns if c.type.python_type is str]
# Decoding and transforms release the interpreter's lock; more threads would only cost memory.
_THREADS = 3


@dataclass(frozen=True, eq=False)
class DecodedImage:
    """The pixels that a tile's preview, LAPE, contrast and sharpness are taken from."""

    original: RetinalImage
    restored_sensor: np.ndarray

    @classmethod
    def load(cls, actor: Actor, image_id: int) -> Self:
        original = load_original(actor, image_id)
        # Restoration is stored at the sensor's pitch, so this saves enlarging and reducing it.
        at_sensor = replace(original, pixels=original.sensor, covered=original.sensor_covered)
        restored = load_restored(actor, image_id, at_sensor)
        return cls(original, resample(restored, original.sensor.shape))


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item]
) -> Iterable[Result]:
    in_parallel = Parallel(_THREADS, prefer="threads", return_as="generator")
    return in_parallel(delayed(function)(item) for item in items)


def window_centres_of(windows: pd.DataFrame) -> np.ndarray:
    corners, sizes = windows[["left_px", "top_px"]], windows[["size_px"]]
    return corners.to_numpy(float) + (sizes.to_numpy(float) - 1) / 2


@reads(Permission.VIEW_RESULTS)
def stored_windows(call: Call, visit_id: int) -> pd.DataFrame:
    query = select(ProtocolWindow).filter_by(visit_id=visit_id).order_by(ProtocolWindow.id)
    types = dict.fromkeys(_COLUMNS, float) | dict.fromkeys(_TEXT, "str")
    return pd.read_sql(query, call.db.connection(), dtype=types)


def window_rows(
    actor: Actor,
    state: VisitState,
    known: pd.DataFrame,
    read_pixels: bool,
    decoded: Mapping[int, DecodedImage],
) -> list[dict[str, Any]]:
    """Measure a visit's windows, and return them as rows to store.

    LAPE, contrast and sharpness need the pixels, which are slow to load. They are kept from the
    `known` windows that have not moved, and for the others left empty unless `read_pixels`.
    Images that are already `decoded` are not read again.
    """
    model = visit_model(actor, state.visit.id)

    def measure_image(image_id: int, centres_xy: np.ndarray) -> pd.DataFrame:
        windows = edited_image(actor, state, image_id).windows(centres_xy, model)
        return windows.assign(image_id=image_id, model=model.name, model_sha256=model.sha256)

    parts = [
        measure_image(image_id, centre_of(crop.shape)).assign(**crop_labels(crop.image))
        for image_id, crop in state.images.items()
        if crop.image.kind == ImageKind.WINDOW
    ]
    if state.anatomy:
        on_tiles = protocol_windows(
            state.layout,
            state.anatomy.window_centres,
            lambda tile, centres_xy: measure_image(state.tile_ids[tile], centres_xy),
        )
        parts.insert(0, on_tiles)
    if not parts:
        return []
    measured_columns = [column for column in _COLUMNS if column not in _FROM_PIXELS]
    windows = pd.concat(parts, ignore_index=True).reindex(columns=measured_columns)
    known = known[[*BOX, *_FROM_PIXELS]].dropna(subset=BOX).drop_duplicates(BOX)
    windows = windows.astype(dict.fromkeys(BOX, float)).merge(known, on=BOX, how="left")
    if read_pixels:
        groups = {int(n): group for n, group in lacking_pixel_measures(windows).groupby("image_id")}

        def measure_group(image_id: int) -> pd.DataFrame:
            pixels = decoded.get(image_id) or DecodedImage.load(actor, image_id)
            return _measure_pixels(pixels, groups[image_id])

        for measured in in_threads(measure_group, groups):
            windows.loc[measured.index, _FROM_PIXELS] = measured
    windows = windows.assign(visit_id=state.visit.id, cones_edited=windows["cones_edited"].eq(True))
    cells = windows.astype(object)
    return cells.where(cells.notna() & (cells != ""), None).to_dict("records")


def lacking_pixel_measures(windows: pd.DataFrame) -> pd.DataFrame:
    return windows[windows["image_id"].notna() & windows["lape"].isna()]


def crop_labels(image: Image) -> dict[str, object]:
    """Return the place of a file that is one window.

    Its position is its place on the retina, not a camera's label that orientation could mirror.
    """
    if image.fixation_deg is None:
        return {"eccentricity_deg": np.nan}
    locus = locus_at(np.array(image.fixation_deg))
    return locus_labels(locus) if locus else {"eccentricity_deg": np.hypot(*image.fixation_deg)}


def _measure_pixels(pixels: DecodedImage, windows: pd.DataFrame) -> pd.DataFrame:
    image, centres_xy = pixels.original, window_centres_of(windows)
    before = measure(image, image.sensor, centres_xy)
    after = measure(image, pixels.restored_sensor, centres_xy)
    values = (
        window_lape(image, centres_xy),
        before.window_contrast,
        after.window_contrast,
        before.window_sharpness,
        after.window_sharpness,
    )
    return pd.DataFrame(np.column_stack(values), windows.index, _FROM_PIXELS, dtype=float)
