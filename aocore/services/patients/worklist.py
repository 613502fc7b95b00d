"""Every patient at a glance, with what each one needs from a person."""

from enum import StrEnum

import pandas as pd
from sqlalchemy import ColumnElement, case, exists, select

from aocore.services.auth.access import Call, Permission, reads
from aocore.store.freshness import VISIT_LAG, Lag
from aocore.store.region_queries import visits_with_loss
from aocore.store.tables import Image, Subject, Visit
from aocore.store.visit_tables import StoredMontage
from aocore.visit.fovea import FoveaSource


class Need(StrEnum):
    """What a visit needs, the most pressing first."""

    PATIENT = "Say whose images these are"
    IMPORT = "Import unfinished"
    MEASURING = "Measuring failed"
    WORSE = "Worse, beyond noise"
    IMAGE = "An image could not be analysed"
    AXIAL_LENGTH = "Enter the axial length"
    FOVEA = "Confirm the fovea"


def _has_image(*conditions: ColumnElement[bool]) -> ColumnElement[bool]:
    return exists().where(Image.visit_id == Visit.id, *conditions)


_HOLDS = {
    Need.PATIENT: Visit.subject_id.is_(None),
    Need.IMPORT: VISIT_LAG.is_(Lag.IMPORT_UNFINISHED.value),
    Need.MEASURING: VISIT_LAG.is_(Lag.MEASURING_FAILED.value),
    Need.WORSE: Visit.id.in_(visits_with_loss()),
    Need.IMAGE: _has_image(Image.error.is_not(None)),
    Need.AXIAL_LENGTH: Visit.axial_length_mm.is_(None) & _has_image(Image.um_per_px.is_(None)),
    Need.FOVEA: StoredMontage.fovea_source.in_([FoveaSource.FIXATION, FoveaSource.PROPOSED]),
}


@reads(Permission.VIEW_RESULTS)
def worklist(call: Call) -> pd.DataFrame:
    """List each subject, and each sitting that has none, the one seen last first.

    `visit_id`, `date` and `group` are of the latest visit, and `visits` counts days. `need` is the
    most pressing over all their visits, and `need_visit_id` the latest visit that has it.
    """
    urgency = case(*((_HOLDS[need], rank) for rank, need in enumerate(Need)))
    query = (
        select(Visit.id.label("visit_id"), Visit.subject_id, Visit.date, Visit.group)
        .add_columns(urgency.label("urgency"))
        .outerjoin(StoredMontage, StoredMontage.visit_id == Visit.id)
        .order_by(Visit.date.desc(), Visit.id.desc())
    )
    whole_numbers = dict.fromkeys(("visit_id", "subject_id", "urgency"), "Int64")
    visits = pd.read_sql(query, call.db.connection(), dtype=whole_numbers)
    # A sitting without a subject stands alone, under a number that no subject has.
    visits["row"] = visits.subject_id.fillna(-visits.visit_id)
    rows = visits.drop_duplicates("row").set_index("row").drop(columns="urgency")
    pressing = visits.dropna(subset="urgency").sort_values("urgency", kind="stable")
    pressing = pressing.drop_duplicates("row").set_index("row")
    rows = rows.assign(
        visits=visits.groupby("row").date.nunique(),
        need=pressing.urgency.map(dict(enumerate(Need))),
        need_visit_id=pressing.visit_id,
    )
    without_visits = sorted(set(call.db.scalars(select(Subject.id))) - set(rows.index))
    rows = rows.reindex([*rows.index, *without_visits])
    rows.loc[without_visits, "subject_id"] = without_visits
    return rows.fillna({"visits": 0}).astype({"visits": int}).reset_index(drop=True)
