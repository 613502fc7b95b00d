"""A study's own data: each subject's trial ID, each visit's label, and any other column."""

from collections.abc import Mapping

from sqlalchemy import func, select

from aocore.errors import InputError
from aocore.io.cells import cell_text
from aocore.services.auth.access import Call, Permission, reads, writes
from aocore.store.own_column_tables import OwnColumn, SubjectValue, VisitValue
from aocore.store.tables import Subject, Visit


@writes(Permission.EDIT_FACTORS, "set a trial ID")
def set_trial_id(call: Call, subject_id: int, trial_id: str | None) -> None:
    subject = call.get(Subject, subject_id)
    trial_id = (trial_id or "").strip() or None
    same = select(Subject.code).where(func.lower(Subject.trial_id) == func.lower(trial_id))
    if holder := call.db.scalar(same.where(Subject.id != subject_id)):
        raise InputError(f"That trial ID belongs to {holder}.")
    subject.trial_id = trial_id
    call.about(subject.code)  # The trail outlives an erasure, so it holds no ID.


@writes(Permission.EDIT_FACTORS, "labelled a visit")
def set_label(call: Call, visit_id: int, label: str | None) -> None:
    call.get(Visit, visit_id).label = (label or "").strip() or None
    call.about(f"visit {visit_id}")


@writes(Permission.EDIT_FACTORS, "set own columns")
def set_own_values(
    call: Call, owner: type[Subject | Visit], owner_id: int, values: Mapping[str, float | str]
) -> None:
    """Store values by column name. A column counts as numbers until it is given a word."""
    row = call.get(owner, owner_id)
    stored = {column.name.casefold(): column for column in call.db.scalars(select(OwnColumn))}
    for name, value in values.items():
        column = stored.get(name.casefold())
        if column is None:
            column = stored[name.casefold()] = OwnColumn(name=name, is_number=True)
            call.db.add(column)
            call.db.flush()
        column.is_number &= isinstance(value, float)
        cell = {"column_id": column.id, "value": cell_text(value)}
        if isinstance(row, Subject):
            call.db.merge(SubjectValue(subject_id=owner_id, **cell))
        else:
            call.db.merge(VisitValue(visit_id=owner_id, **cell))
    # Their values may name the patient, so the trail holds only which columns changed.
    whose = row.code if isinstance(row, Subject) else f"visit {owner_id}"
    call.about(f"{whose}: {', '.join(values)}")


@reads(Permission.VIEW_RESULTS)
def own_values(call: Call, subject_id: int | None, visit_id: int | None) -> dict[str, str]:
    """Return a visit's values over its subject's, as far as this person may see them."""
    values: dict[str, str] = {}
    for table, is_its in (
        (SubjectValue, SubjectValue.subject_id == subject_id),
        (VisitValue, VisitValue.visit_id == visit_id),
    ):
        query = select(OwnColumn.name, table.value).join(table).where(is_its)
        if not call.can(Permission.VIEW_IDENTITY):
            query = query.where(OwnColumn.free_of_identity)
        values |= {row.name: row.value for row in call.db.execute(query.order_by(OwnColumn.id))}
    return values
