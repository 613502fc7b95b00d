"""Reading what is stored about an eye's change over its visits."""

import datetime as dt

import numpy as np
import pandas as pd
from sqlalchemy import select

from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads
from aocore.services.visits.eye_updates import measured_visits
from aocore.services.visits.eyes import Eye, eye_of
from aocore.services.visits.visit_summaries import NOT_CURRENT, with_labels
from aocore.store.region_queries import progression_rows, regions_with_shapes
from aocore.store.tables import Subject, Visit
from aocore.store.visit_tables import MontageTile
from aocore.visit.change import RATE_COLUMNS, change_map, compare_visits
from aocore.visit.progression import FollowUp
from aocore.visit.retina_map import RetinaMap


@reads(Permission.VIEW_RESULTS)
def visits_with_a_montage(call: Call, also: int = 0) -> pd.DataFrame:
    """Return the `code`, `eye` and `date` of each subject's visits, by id, oldest first.

    The visit `also` is listed even if it has no montage, or no subject.
    """
    query = (
        select(Visit.id, Subject.code, Visit.eye, Visit.date)
        .outerjoin(Subject)
        .where(
            Visit.id.in_(select(MontageTile.visit_id)) & Visit.subject_id.is_not(None)
            | (Visit.id == also)
        )
        .order_by(Subject.id, Visit.eye, Visit.date)
    )
    return pd.read_sql(query, call.db.connection(), index_col="id")


@reads(Permission.VIEW_RESULTS)
def follow_up(
    call: Call, visit_id: int, until: dt.date | None = None, eye: Eye | None = None
) -> FollowUp:
    """Return the measurements and rates of a visit's eye: the numbers that the exports give.

    With `until`, later visits are left out, and the rates are fitted without them.
    """
    eye = eye or eye_of(call, visit_id)
    dates = {n: eye.states[n].visit.date for n in eye.to_baseline}
    dates = {n: date for n, date in dates.items() if date <= (until or dt.date.max)}
    if len(dates) < 2:
        dates = {}
    if any(eye.states[n].lag for n in dates):
        raise InputError(NOT_CURRENT)
    rows = with_labels(regions_with_shapes(call.db, dates))
    rows = rows.assign(date=rows["visit_id"].map(dates)).sort_values("date", kind="stable")
    if not dates or len(dates) == len(eye.to_baseline):
        return FollowUp(rows, progression_rows(call.db, dates)[RATE_COLUMNS])
    comparison = compare_visits(measured_visits(call.db, eye, list(dates)))
    return FollowUp(rows, pd.DataFrame(comparison.rates, columns=RATE_COLUMNS))


@reads(Permission.VIEW_RESULTS)
def change_between(
    call: Call, eye: Eye, earlier_id: int, later_id: int
) -> tuple[RetinaMap, np.ndarray]:
    """Return the earlier visit's map, and the change in cones around each of its cells."""
    visits = measured_visits(call.db, eye, [earlier_id, later_id])
    if len(visits) < 2:
        raise InputError(NOT_CURRENT)
    return visits[0].retina, change_map(*visits)
