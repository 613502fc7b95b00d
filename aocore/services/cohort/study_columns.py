"""A study's own columns: who may use each, and the mark that lets one leave in an export."""

from collections.abc import Collection

import pandas as pd
from sqlalchemy import select

from aocore.cohort.selection import StudyColumn
from aocore.errors import InputError
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.services.intake.sheet_saving import TRIAL_HEADINGS
from aocore.store.cohort_queries import typed_frame
from aocore.store.own_column_tables import OwnColumn, SubjectValue, VisitValue
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import Identity, Subject, Visit
from aocore.wording import counted, listed

TRIAL_ID, VISIT_LABEL = "trial_id", "label"
_JOIN_COLUMNS = {
    TRIAL_ID: (Subject.trial_id, "trial_id"),
    VISIT_LABEL: (Visit.label, "visit_label"),
}
_FREE_SETTING = "trial columns free of identity"
_OWN_PREFIX = "own "
_DATE = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{2,4}|(?<!\d)(?:19|20)\d\d[01]\d[0-3]\d(?!\d)"
_SHORTEST_NAME = 3


@reads(Permission.VIEW_RESULTS)
def study_columns(call: Call) -> list[StudyColumn]:
    """List the trial ID and the visit label, if any are stored, and then the other columns."""
    headings = get_setting(call.db, TRIAL_HEADINGS, {})
    free = get_setting(call.db, _FREE_SETTING, [])
    join_columns = [
        StudyColumn(key, headings.get(key, usual_heading), False, key in free)
        for key, (column, usual_heading) in _JOIN_COLUMNS.items()
        if call.db.scalar(select(column).where(column.is_not(None)).limit(1))
    ]
    return join_columns + [
        StudyColumn(f"{_OWN_PREFIX}{row.id}", row.name, row.is_number, row.free_of_identity)
        for row in call.db.scalars(select(OwnColumn).order_by(OwnColumn.id))
    ]


@reads(Permission.VIEW_RESULTS)
def usable_columns(call: Call) -> list[StudyColumn]:
    """List the columns whose values this person may see. An unmarked one may name a patient."""
    may_see_all = call.can(Permission.VIEW_IDENTITY)
    return [
        column
        for column in study_columns(call)
        if may_see_all or column.free_of_identity or column.key in _JOIN_COLUMNS
    ]


def with_study_columns(call: Call, visits: pd.DataFrame) -> pd.DataFrame:
    """Add the usable columns to a table of visits. A visit's value goes before its subject's."""
    own = [column for column in usable_columns(call) if column.key not in _JOIN_COLUMNS]
    if not own:
        return visits
    of_visits, of_subjects = (
        typed_frame(call.db, select(owner.label("owner"), table.column_id, table.value))
        .pivot(index="owner", columns="column_id", values="value")
        .reindex(index=visits[owner.name], columns=[_own_id(column) for column in own])
        .set_axis(visits.index)
        for table, owner in (
            (VisitValue, VisitValue.visit_id),
            (SubjectValue, SubjectValue.subject_id),
        )
    )
    values = of_visits.astype(object).fillna(of_subjects)
    added = {c.key: values[_own_id(c)].astype(float if c.is_number else "str") for c in own}
    return pd.concat([visits, pd.DataFrame(added)], axis=1)


@reads(Permission.VIEW_IDENTITY)
def signs_of_identity(call: Call, values: pd.Series) -> str:
    """Say how many of a column's values hold a date, a patient's name or a patient ID."""
    people = typed_frame(
        call.db, select(Identity.patient_id, Identity.last_name, Identity.first_name)
    )
    texts = values.dropna().astype("str").drop_duplicates().str.casefold().str.removesuffix(".0")
    names = pd.concat([people.last_name, people.first_name]).dropna().str.casefold()
    names = names.str.findall(rf"\w{{{_SHORTEST_NAME},}}").explode().dropna()
    words = texts.str.findall(r"\w+").explode()
    counts = {
        "a patient's name": words.isin(names).groupby(level=0).any().sum(),
        "a patient ID": texts.isin(people.patient_id.str.casefold()).sum(),
        "a date": texts.str.contains(_DATE).sum(),
    }
    return listed([f"{what} in {counted(n, 'value')}" for what, n in counts.items() if n])


@writes(Permission.VIEW_IDENTITY, "marked columns for export")
def mark_columns(call: Call, keys: Collection[str], *, free_of_identity: bool) -> None:
    """Mark columns as free of identity, or take that back. One must be allowed to read them."""
    columns = {column.key: column for column in study_columns(call)}
    free_join_columns = set(get_setting(call.db, _FREE_SETTING, []))
    for key in keys:
        if key not in columns:
            raise InputError("That column is no longer here.")
        if key not in _JOIN_COLUMNS:
            call.get(OwnColumn, _own_id(columns[key])).free_of_identity = free_of_identity
        elif free_of_identity:
            free_join_columns.add(key)
        else:
            free_join_columns.discard(key)
        state = "free of identity" if free_of_identity else "held back"
        call.about(f"{columns[key].heading}: {state}")
    put_setting(call.db, _FREE_SETTING, sorted(free_join_columns))


def _own_id(column: StudyColumn) -> int:
    return int(column.key.removeprefix(_OWN_PREFIX))
