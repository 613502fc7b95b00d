"""Measuring a visit's protocol windows, and saving them with the change that moved them."""

from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from sqlalchemy import delete, insert, select

from aocore.quality.lape import window_lape
from aocore.registration import centre_of
from aocore.restoration.measures import measure
from aocore.services.analyse.analyses import active_model, load_restored, load_survey
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Call, Permission, reads
from aocore.services.visits.visit_state import VisitState, visit_state, write_state
from aocore.store.tables import ImageKind
from aocore.store.visit_tables import BOX, ProtocolWindow
from aocore.visit.edits import measure_edited
from aocore.visit.protocol import locus_at
from aocore.visit.sampling import Sampler, locus_labels, withhold_foveal

_FROM_PIXELS = ["lape", "contrast_before", "contrast_after", "sharpness_before", "sharpness_after"]
_COLUMNS = [column.name for column in ProtocolWindow.__table__.columns if column.name != "id"]
_TEXT = ["locus", "meridian", "position", "cause", "model", "model_sha256", "missing_reason"]
# Decoding and transforms release the interpreter's lock; more threads would only cost memory.
_THREADS = 3


def in_threads(function: Callable[[int], Any], image_ids: Iterable[int]) -> Iterable[Any]:
    in_parallel = Parallel(_THREADS, prefer="threads", return_as="generator")
    return in_parallel(delayed(function)(image_id) for image_id in image_ids)


def window_centres_of(windows: pd.DataFrame) -> np.ndarray:
    corners, sizes = windows[["left_px", "top_px"]], windows[["size_px"]]
    return corners.to_numpy(float) + (sizes.to_numpy(float) - 1) / 2


@reads(Permission.VIEW_RESULTS)
def stored_windows(call: Call, visit_id: int) -> pd.DataFrame:
    query = select(ProtocolWindow).filter_by(visit_id=visit_id).order_by(ProtocolWindow.id)
    types = dict.fromkeys(_COLUMNS, float) | dict.fromkeys(_TEXT, "str")
    return pd.read_sql(query, call.db.connection(), dtype=types)


def sampler_of(actor: Actor, state: VisitState) -> Sampler:
    measure_image = _measurer(actor, state)
    return Sampler(state.layout, lambda tile, xy: measure_image(state.tile_ids[tile], xy))


def revise_visit(
    actor: Actor,
    visit_id: int,
    change: Callable[[VisitState], VisitState],
    audit: str | None = None,
    *,
    same_pixels: bool = True,
    files: Collection[bytes] = (),
) -> None:
    """Save a change together with the windows that follow from it.

    Measuring takes too long for a transaction, so if the visit changed meanwhile it starts again.
    With `same_pixels`, a window that has not moved keeps its LAPE, contrast and sharpness.
    """
    while True:
        before = visit_state(actor, visit_id)
        after = change(before)
        known = stored_windows(actor, visit_id)
        rows = _rows(actor, after, known if same_pixels else known[:0])
        with actor.store.write() as db:
            if visit_state(actor, visit_id).key == before.key:
                for data in files:
                    actor.store.put_file(data)
                write_state(db, after)
                db.execute(delete(ProtocolWindow).filter_by(visit_id=visit_id))
                if rows:
                    db.execute(insert(ProtocolWindow).execution_options(render_nulls=True), rows)
                if audit:
                    actor.record(audit, f"visit {visit_id}")
                return


def _measurer(actor: Actor, state: VisitState) -> Callable[[int, np.ndarray], pd.DataFrame]:
    model = active_model(actor)
    survey_of = cache(partial(load_survey, actor))

    def measure_image(image_id: int, centres_xy: np.ndarray) -> pd.DataFrame:
        network_output, edits = survey_of(image_id), state.edits_of(image_id)
        windows = measure_edited(network_output, edits, centres_xy, model)
        return windows.assign(image_id=image_id, model=model.name, model_sha256=model.sha256)

    return measure_image


def _rows(actor: Actor, state: VisitState, known: pd.DataFrame) -> list[dict[str, Any]]:
    parts = _cropped_windows(actor, state)
    if state.anatomy:
        parts.insert(0, sampler_of(actor, state).protocol_windows(state.anatomy.window_centres))
    if not parts:
        return []
    windows = pd.concat(parts, ignore_index=True).astype(dict.fromkeys(BOX, float))
    known = known[[*BOX, *_FROM_PIXELS]].dropna(subset=BOX).drop_duplicates(BOX)
    windows = windows.merge(known, on=BOX, how="left")
    unmeasured = windows[windows["lape"].isna()].groupby("image_id")
    groups = {int(image_id): group for image_id, group in unmeasured}
    for measured in in_threads(lambda n: _measure_pixels(actor, n, groups[n]), groups):
        windows.loc[measured.index, _FROM_PIXELS] = measured
    windows = windows.assign(visit_id=state.visit.id, cones_edited=windows["cones_edited"].eq(True))
    cells = windows.reindex(columns=_COLUMNS).astype(object)
    return cells.where(cells.notna() & (cells != ""), None).to_dict("records")


def _cropped_windows(actor: Actor, state: VisitState) -> list[pd.DataFrame]:
    """Files that are one window each. A file's position, if it has one, is its place on the
    retina, and not a label of the camera's that the site's orientation could mirror."""
    measure_image, parts = _measurer(actor, state), []
    for image_id, crop in state.images.items():
        if crop.image.kind == ImageKind.WINDOW:
            labels: dict[str, object] = {"eccentricity_deg": np.nan}
            if (label := crop.image.fixation_deg) is not None:
                place_deg = np.array(label)
                locus = locus_at(place_deg)
                labels = (
                    locus_labels(locus) if locus else {"eccentricity_deg": np.hypot(*place_deg)}
                )
            window = measure_image(image_id, centre_of(crop.shape)).assign(**labels)
            parts.append(withhold_foveal(window))
    return parts


def _measure_pixels(actor: Actor, image_id: int, windows: pd.DataFrame) -> pd.DataFrame:
    image, centres_xy = load_original(actor, image_id), window_centres_of(windows)
    before = measure(image, image.sensor, centres_xy)
    after = measure(image, replace(image, pixels=load_restored(actor, image_id)).sensor, centres_xy)
    values = (
        window_lape(image, centres_xy),
        before.window_contrast,
        after.window_contrast,
        before.window_sharpness,
        after.window_sharpness,
    )
    return pd.DataFrame(np.column_stack(values), windows.index, _FROM_PIXELS, dtype=float)
