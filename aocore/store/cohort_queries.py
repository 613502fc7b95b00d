"""The whole store as tables, for statistics and exports. None of them touches an identity."""

import json
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from sqlalchemy import ColumnElement, Select, func, select
from sqlalchemy.orm import Session

from aocore.store.freshness import VISIT_LAG, Lag
from aocore.store.sign_off_tables import SignOff
from aocore.store.site import SIMULATED, get_setting
from aocore.store.tables import Image, ImageKind, StoredAnalysis, Subject, Visit
from aocore.store.visit_tables import MontageTile, ProtocolWindow, StoredMontage, WindowEdit

_DTYPES = {"INTEGER": "Int64", "FLOAT": "float", "DOUBLE": "float", "BOOLEAN": "boolean"}
_DTYPES |= {"DATE": "datetime64[s]", "JSON": "object"}
_VISIT_COLUMNS = (
    *("eye", "label", "group", "age", "axial_length_mm", "spherical_equivalent_d"),
    *("acuity_letters", "bcea63_deg2"),
)
_HASH_DIGITS = 8


def visits(db: Session) -> pd.DataFrame:
    """Return every visit with its factors and model. An unassigned sitting has no `subject`."""
    # A visit that is up to date has one model, so any of its analyses names it.
    an_analysis = select(StoredAnalysis).join(Image).where(Image.visit_id == Visit.id).limit(1)
    model = an_analysis.with_only_columns(_model_label()).scalar_subquery()
    query = (
        select(Visit.id.label("visit_id"), Subject.code.label("subject"), Subject.trial_id)
        .add_columns(*Visit.__table__.c[_VISIT_COLUMNS], Visit.date.label("visit_date"))
        .add_columns(Visit.subject_id, StoredMontage.fovea_source, model.label("model"))
        .add_columns(VISIT_LAG.label("lag"))
        .add_columns(Visit.id.in_(select(SignOff.visit_id)).label("signed_off"))
        .add_columns(Visit.id.in_(_simulated_visits()).label("simulated"))
        .select_from(Visit)
        .outerjoin(Subject)
        .outerjoin(StoredMontage)
        .order_by(Subject.id.nulls_last(), Visit.date, Visit.eye, Visit.id)
    )
    table = typed_frame(db, query)
    days = table.visit_date - table.groupby("subject").visit_date.transform("min")
    # Waiting for the eye's other visits outdates a visit's regions, but not its windows.
    has_current_windows = table.lag.isna() | (table.lag == Lag.COMPARING.value)
    return table.drop(columns="lag").assign(
        pending=table.lag.notna(),
        has_current_windows=has_current_windows,
        days_since_first_visit=days.dt.days.astype("Int64"),
        first_visit=table.subject.notna() & ~table.duplicated(["subject", "eye"]),
        simulated=table.simulated | get_setting(db, SIMULATED, False),
        model=table.model.where(has_current_windows),
    )


def images(db: Session, visits: pd.DataFrame) -> pd.DataFrame:
    """Return these visits' images. An analysis's columns are empty while it is not current."""
    own = (Image.visit_id, Image.sha256, Image.kind, Image.temporal_deg, Image.superior_deg)
    results = [c for c in StoredAnalysis.__table__.columns if c.name not in ("image_id", "model")]
    query = (
        select(Image.id.label("image_id"), *own, Image.focus, Image.error, *results)
        .add_columns(MontageTile.placement)
        .outerjoin(MontageTile, MontageTile.image_id == Image.id)
        .outerjoin(StoredAnalysis, (StoredAnalysis.image_id == Image.id) & ~StoredAnalysis.stale)
        .where(Image.visit_id.in_(each_of(visits.visit_id)))
        .order_by(Image.id)
    )
    return typed_frame(db, query)


def image_counts(db: Session) -> pd.Series:
    """Count each visit's images, by visit id."""
    counts = select(Image.visit_id, func.count().label("images")).group_by(Image.visit_id)
    return typed_frame(db, counts.where(Image.visit_id.is_not(None))).set_index("visit_id").images


def repeated_shots(db: Session, visits: pd.DataFrame, measure: str) -> pd.DataFrame:
    """Return the tiles that share their visit and aim with another, in the order of taking."""
    aim = (Image.visit_id, Image.temporal_deg, Image.superior_deg)
    tiles = (Image.kind == ImageKind.TILE, Image.visit_id.in_(of_current(visits)))
    shots = select(
        *aim, Image.id, Image.taken_at, func.count().over(partition_by=aim).label("shots")
    )
    counted = shots.where(*tiles, Image.temporal_deg.is_not(None)).subquery()
    query = (
        select(*counted.c["visit_id", "temporal_deg", "superior_deg", "taken_at"])
        .add_columns(getattr(StoredAnalysis, measure).label("value"))
        .join_from(counted, StoredAnalysis, StoredAnalysis.image_id == counted.c.id)
        .where(counted.c.shots > 1)
        .order_by(counted.c.taken_at, counted.c.id)
    )
    return typed_frame(db, query)


def protocol_windows(
    db: Session, visits: pd.DataFrame, *which: ColumnElement[bool]
) -> pd.DataFrame:
    """Return every column of these visits' windows, unless those are out of date."""
    columns = [c for c in ProtocolWindow.__table__.c if c.name not in ("model", "model_sha256")]
    current = each_of(visits.visit_id[visits.has_current_windows])
    return typed_frame(db, select(*columns).where(ProtocolWindow.visit_id.in_(current), *which))


def graded_window_columns(db: Session, visits: pd.DataFrame, *names: str) -> pd.DataFrame:
    """Return `visit_id` and a few columns of the imaged windows, with text as categories.

    A visit's values arrive as one JSON array a column. For a million windows that takes a third of
    the time of fetching them as rows.
    """
    columns = ProtocolWindow.__table__.c[names]
    query = (
        select(ProtocolWindow.visit_id, func.count(), *map(func.json_group_array, columns))
        .where(ProtocolWindow.visit_id.in_(of_current(visits)), ProtocolWindow.category > 0)
        .group_by(ProtocolWindow.visit_id)
    )
    rows = db.connection().execute(query).cursor.fetchall()
    visit_ids, counts = (np.array([row[index] for row in rows], int) for index in (0, 1))
    table: dict[str, object] = {"visit_id": np.repeat(visit_ids, counts)}
    for index, column in enumerate(columns, 2):
        parse = _numbers_of if str(column.type) in _DTYPES else _categories_of
        table[column.name] = parse([row[index] for row in rows])
    return pd.DataFrame(table)


def analysis_counts(db: Session, visits: pd.DataFrame) -> pd.DataFrame:
    """Count these visits' `images` by version, network, model, scale_source and restore."""
    provenance = StoredAnalysis.provenance
    network = func.json_extract(provenance, '$.model_sha256."survey.onnx"')
    kinds = (
        func.json_extract(provenance, "$.version").label("version"),
        func.substr(network, 1, _HASH_DIGITS).label("network"),
        _model_label().label("model"),
        StoredAnalysis.scale_source,
        StoredAnalysis.restore,
    )
    query = (
        select(*kinds, func.count().label("images"))
        .join_from(StoredAnalysis, Image)
        .where(Image.visit_id.in_(of_current(visits)))
        .group_by(provenance, StoredAnalysis.scale_source)
    )
    return typed_frame(db, query)


def edited_visit_count(db: Session, visits: pd.DataFrame) -> int:
    """Count those of these visits in which a person's correction stands."""
    undone = select(WindowEdit.undoes_id).where(WindowEdit.undoes_id.is_not(None))
    query = (
        select(func.count(Image.visit_id.distinct()))
        .join_from(WindowEdit, Image)
        .where(Image.visit_id.in_(of_current(visits)))
        .where(WindowEdit.undoes_id.is_(None), WindowEdit.id.not_in(undone))
    )
    return db.execute(query).scalar_one()


def of_current(visits: pd.DataFrame) -> Select:
    """Select the ids of those of these visits that are up to date."""
    return each_of(visits.visit_id[~visits.pending])


def each_of(ids: Iterable[int]) -> Select:
    """Bind ids as one value, since SQLite limits the number of parameters."""
    return select(func.json_each(json.dumps(list(map(int, ids)))).table_valued("value"))


def typed_frame(db: Session, query: Select) -> pd.DataFrame:
    """Run a query. Columns take their type from the schema, so an empty one is like any other."""
    dtypes = {c.name: _DTYPES.get(str(c.type), "str") for c in query.selected_columns}
    # The driver's own rows are several times quicker to fetch than SQLAlchemy's.
    rows = db.connection().execute(query).cursor.fetchall()
    return pd.DataFrame(rows, columns=list(dtypes)).astype(dtypes)


def _numbers_of(json_arrays: list[str]) -> np.ndarray:
    """Join JSON arrays of numbers. Arrow parses them in a third of the time that `json` takes."""
    listed = pa.array([text[1:-1].replace("null", "nan") for text in json_arrays], pa.string())
    return compute.split_pattern(listed, ",").flatten().cast(pa.float64()).to_numpy()


def _categories_of(json_arrays: list[str]) -> pd.Categorical:
    """Join JSON arrays of text. Most visits have the same one, so each is parsed only once."""
    parsed = {text: json.loads(text) for text in set(json_arrays)}
    categories = sorted(set().union(*parsed.values()) - {None})
    code_of = {None: -1} | {name: code for code, name in enumerate(categories)}
    codes = {text: np.array([code_of[name] for name in names]) for text, names in parsed.items()}
    joined = np.concatenate([np.empty(0, int), *map(codes.__getitem__, json_arrays)])
    return pd.Categorical.from_codes(joined, categories)


def _model_label() -> ColumnElement[str]:
    """Name an analysis's grading model as "shipped (1a2b3c4d)": releases reuse the name."""
    sha256 = func.json_extract(StoredAnalysis.provenance, "$.grading_model_sha256")
    return func.printf(f"%s (%.{_HASH_DIGITS}s)", StoredAnalysis.model, sha256)


def _simulated_visits() -> Select:
    return select(Image.visit_id).where(Image.simulated, Image.visit_id.is_not(None))
