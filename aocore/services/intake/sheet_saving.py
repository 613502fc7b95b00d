"""Storing the values of a subject sheet that differ from those in the store."""

from collections.abc import Mapping
from typing import Any

from sqlalchemy import select

from aocore.io.cells import cell_text
from aocore.services.auth.access import Actor
from aocore.services.intake.directory import Directory, VisitKey
from aocore.services.intake.sheet_matching import SheetMatch, Target
from aocore.services.intake.subject_sheet import LABEL, TRIAL_ID, Field, SubjectSheet, Value
from aocore.services.patients import study_data, subjects
from aocore.store.own_column_tables import OwnColumn, SubjectValue, VisitValue
from aocore.store.site import get_setting, put_setting
from aocore.store.tables import Subject, Visit

# The headings under which trial IDs and visit labels last came in, for exports to use again.
TRIAL_HEADINGS = "trial headings"

Changes = dict[Target, dict[Field, Value]]


def find_changes(actor: Actor, match: SheetMatch, directory: Directory) -> tuple[Changes, int]:
    """Return the values that differ from the store's, and how many of them replace one."""
    own: dict[tuple[Any, str], str] = {}
    with actor.store.read() as db:
        of_subjects = select(SubjectValue.subject_id, OwnColumn.name, SubjectValue.value)
        for subject_id, name, text in db.execute(of_subjects.join(OwnColumn)):
            own[subject_id, name.casefold()] = text
        of_visits = select(VisitValue.visit_id, OwnColumn.name, VisitValue.value)
        for visit_id, name, text in db.execute(of_visits.join(OwnColumn)):
            own[directory.key_by_id.get(visit_id), name.casefold()] = text

    def stored_text(target: Target, field: Field) -> str | None:
        if field.is_own:
            return own.get((target, field.name.casefold()))
        if isinstance(target, int):
            return directory.trial_ids.get(target)
        value = getattr(directory.stored.get(target), field.name, None)
        return None if value is None else cell_text(value)

    changes: Changes = {}
    replaced = 0
    for target, values in match.values.items():
        for field, value in values.items():
            before, after = stored_text(target, field), cell_text(value)
            # A group keeps its first spelling.
            is_same_group = field == Field("group") and str(before).casefold() == after.casefold()
            if before != after and not (before and is_same_group):
                changes.setdefault(target, {})[field] = value
                replaced += before is not None
    return changes, replaced


def save_changes(actor: Actor, changes: Changes, directory: Directory) -> None:
    for target, values in changes.items():
        with actor.store.write():
            if isinstance(target, VisitKey):
                save_visit_values(actor, directory.stored[target].id, values)
                continue
            if TRIAL_ID in values:
                study_data.set_trial_id(actor, target, str(values[TRIAL_ID]))
            if own := _own(values):
                study_data.set_own_values(actor, Subject, target, own)


def save_visit_values(actor: Actor, visit_id: int, values: Mapping[Field, Value]) -> None:
    if factors := {f.name: value for f, value in values.items() if not f.is_own and f != LABEL}:
        subjects.set_factors(actor, visit_id, factors)
    if LABEL in values:
        study_data.set_label(actor, visit_id, str(values[LABEL]))
    if own := _own(values):
        study_data.set_own_values(actor, Visit, visit_id, own)


def save_trial_headings(actor: Actor, sheet: SubjectSheet) -> None:
    columns = (column for column in sheet.columns if column.field in (TRIAL_ID, LABEL))
    if headings := {column.field.name: sheet.table.headings[column.column] for column in columns}:
        with actor.store.write() as db:
            put_setting(db, TRIAL_HEADINGS, get_setting(db, TRIAL_HEADINGS, {}) | headings)


def _own(values: Mapping[Field, Value]) -> dict[str, Value]:
    return {field.name: value for field, value in values.items() if field.is_own}
