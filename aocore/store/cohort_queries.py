"""The whole store as tables, for statistics and exports. None of them touches an identity."""

import pandas as pd
from sqlalchemy import BindParameter, Select, bindparam, exists, or_, select
from sqlalchemy.orm import Session

from aocore.store.site import SIMULATED, get_setting
from aocore.store.tables import FAILED_REBUILD, Image, Job, StoredAnalysis, Subject, Visit
from aocore.store.visit_tables import Montage, MontageTile, ProtocolWindow

_DTYPES = {"INTEGER": "Int64", "FLOAT": "float", "DOUBLE": "float", "BOOLEAN": "boolean"}
_DTYPES |= {"DATE": "datetime64[s]", "JSON": "object"}

# A visit's windows lag behind a new image, a corrected axial length or a change of model.
_PENDING = or_(
    Visit.id.in_(
        select(Job.visit_id).where(
            Job.ended_at.is_(None) | FAILED_REBUILD, Job.visit_id.is_not(None)
        )
    ),
    exists().where(
        Image.visit_id == Visit.id, StoredAnalysis.image_id == Image.id, StoredAnalysis.stale
    ),
)


def visits(db: Session) -> pd.DataFrame:
    """Every visit with its factors. An unassigned sitting has no `subject`."""
    own = [c for c in Visit.__table__.columns if c.name not in ("id", "subject_id", "date")]
    simulated = exists().where(Image.visit_id == Visit.id, Image.simulated)
    query = (
        select(Visit.id.label("visit_id"), Subject.code.label("subject"), *own)
        .add_columns(
            Visit.date.label("visit_date"), Montage.fovea_source, _PENDING.label("pending")
        )
        .add_columns(simulated.label("simulated"))
        .outerjoin(Subject)
        .outerjoin(Montage)
        .order_by(Subject.id.nulls_last(), Visit.date, Visit.eye, Visit.id)
    )
    table = typed_frame(db, query)
    days = table.visit_date - table.groupby("subject").visit_date.transform("min")
    return table.assign(
        days_since_first_visit=days.dt.days.astype("Int64"),
        first_visit=table.subject.notna() & ~table.duplicated(["subject", "eye"]),
        simulated=table.simulated | get_setting(db, SIMULATED, False),
    )


def is_pending(db: Session, visit_id: int) -> bool:
    return bool(db.scalar(select(_PENDING).select_from(Visit).where(Visit.id == visit_id)))


def images(db: Session) -> pd.DataFrame:
    """Every image of a visit with its analysis, whose columns are empty while it is not current."""
    own = (Image.visit_id, Image.sha256, Image.kind, Image.temporal_deg, Image.superior_deg)
    results = [c for c in StoredAnalysis.__table__.columns if c.name != "image_id"]
    query = (
        select(Image.id.label("image_id"), *own, Image.focus, Image.error, *results)
        .add_columns(MontageTile.placement)
        .outerjoin(MontageTile, MontageTile.image_id == Image.id)
        .outerjoin(StoredAnalysis, (StoredAnalysis.image_id == Image.id) & ~StoredAnalysis.stale)
        .where(Image.visit_id.is_not(None))
        .order_by(Image.id)
    )
    return typed_frame(db, query)


def protocol_windows(
    db: Session, visits: pd.DataFrame, *columns: str, **equal: object
) -> pd.DataFrame:
    """The windows of those visits that are up to date; all their columns unless some are named."""
    # Written into the statement, since SQLite limits the number of parameters.
    current: list[int] = visits.visit_id[~visits.pending].tolist()
    ids: BindParameter = bindparam("ids", current, literal_execute=True)
    table = ProtocolWindow.__table__
    query = (
        select(*(table.c[columns] if columns else table.c))
        .filter_by(**equal)
        .where(table.c.visit_id.in_(ids))
    )
    return typed_frame(db, query)


def window_models(db: Session) -> dict[str, str]:
    """The name of each model that graded some protocol window, by its hash."""
    query = select(ProtocolWindow.model_sha256, ProtocolWindow.model).distinct()
    return {sha256: str(name) for sha256, name in db.execute(query) if sha256}


def typed_frame(db: Session, query: Select) -> pd.DataFrame:
    """Columns take their type from the schema, so an empty one behaves like any other."""
    dtypes = {c.name: _DTYPES.get(str(c.type), "str") for c in query.selected_columns}
    # The driver's own rows are several times quicker to fetch than SQLAlchemy's.
    rows = db.connection().execute(query).cursor.fetchall()
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)
