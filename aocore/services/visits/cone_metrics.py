"""Every cone metric of a visit's protocol windows, after a clinician's edits."""

from collections.abc import Callable, Collection

import pandas as pd

from aocore.errors import InputError
from aocore.quality.details import window_details
from aocore.services.analyse.images import load_original
from aocore.services.auth.access import Actor, Permission, runs
from aocore.services.visits.edited_images import edited_image
from aocore.services.visits.protocol_windows import stored_windows, window_centres_of
from aocore.services.visits.visit_state import visit_state
from aocore.services.visits.visit_summaries import NOT_CURRENT
from aocore.store.visit_tables import BOX

_PLACE = ["visit_id", "locus", "position", *BOX]
_COLUMNS = ["subject", *_PLACE, "metric", "value", "unit"]


@runs(Permission.EXPORT)
def cone_metrics(actor: Actor, visit_id: int) -> pd.DataFrame:
    """Return a row for each metric and unit of each window that has a density."""
    state = visit_state(actor, visit_id)
    if not state.is_current:
        raise InputError(NOT_CURRENT)
    windows = stored_windows(actor, visit_id).dropna(subset="cone_count")
    windows[["x_px", "y_px"]] = window_centres_of(windows)
    rows = []
    for image_id, its_windows in windows.groupby("image_id"):
        image, network_output = (
            load_original(actor, int(image_id)),
            edited_image(actor, state, int(image_id)).output,
        )
        for _, window in its_windows.iterrows():
            place = window[_PLACE].tolist()
            rows += [
                (state.code, *place, *row)
                for row in window_details(image, network_output, window).values
            ]
    actor.record("exported cone metrics", f"visit {visit_id}")
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dict.fromkeys(["visit_id", *BOX], int))


@runs(Permission.EXPORT)
def cohort_cone_metrics(
    actor: Actor, visit_ids: Collection[int], on_progress: Callable[[float, str], None]
) -> pd.DataFrame:
    tables = []
    for done, visit_id in enumerate(visit_ids):
        on_progress(done / len(visit_ids), "Measuring cones")
        tables.append(cone_metrics(actor, int(visit_id)))
    return pd.concat(tables or [pd.DataFrame(columns=_COLUMNS)])
